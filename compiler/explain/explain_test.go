package explain_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"dagc/compiler"
	"dagc/compiler/explain"
	"dagc/lang/diag"
	"dagc/stdlib"
)

var update = flag.Bool("update", false, "rewrite docs/diagnostics.md")

// compileExample compiles a file, or the statements of a dag.
func compileExample(t *testing.T, text string) diag.List {
	t.Helper()
	if !regexp.MustCompile(`(?m)^\s*dag |^from airflow`).MatchString(text) {
		text = "dag example {\n" + text + "}\n"
	}
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "example.dag"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	result, err := compiler.Compile([]string{directory}, compiler.Options{Actions: stdlib.Actions(), Now: time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)})
	if err != nil {
		t.Fatal(err)
	}
	return result.Diagnostics
}

func formatDiagnostics(problems diag.List) string {
	var out strings.Builder
	_ = diag.WriteText(&out, problems, false)
	return out.String()
}

// unprintableExamples contains a case of each code whose entry can show none.
var unprintableExamples = map[string]string{
	"invisible-character": "owner\u00a0= \"data\"\n",
	"invalid-utf8":        "owner = \"\xe9\"\n",
	"import-cycle":        "import \"example.dag\"\ndag a {}\n",
	"too-deep":            "tags = " + strings.Repeat("[", 300) + strings.Repeat("]", 300),
	"too-many-errors":     strings.Repeat("$ ", 300),
	// The rest take a large file, a fault or JSON.
	"too-many-tasks": "",
	"too-large":      "", "too-much-work": "", "internal-error": "", "bad-program": "",
	// This takes two files.
	"pool-not-imported": "",
	// These are reported by `dagc doctor`.
	"pool-overridden": "",
	"python-syntax":   "", "missing-interpreter": "", "missing-module": "", "missing-program": "", "missing-file": "",
	"missing-connection": "", "missing-variable": "", "missing-secret": "", "missing-pool": "", "connection-failed": "",
}

func TestExamples_ReportTheirCode(t *testing.T) {
	for _, e := range explain.All() {
		wrong, isUnprintable := unprintableExamples[e.Code]
		if isUnprintable && wrong == "" {
			continue
		}
		problems := compileExample(t, wrong+e.Wrong)
		if !slices.ContainsFunc(problems, func(d *diag.Diagnostic) bool { return d.Code == e.Code && d.Severity == e.Severity }) {
			t.Errorf("the wrong example of %s[%s] gives:\n%s", e.Severity, e.Code, formatDiagnostics(problems))
		}
		if problems := compileExample(t, e.Fixed); len(problems) > 0 || e.Fixed == "" && !isUnprintable {
			t.Errorf("the fixed example of %s gives:\n%s", e.Code, formatDiagnostics(problems))
		}
	}
}

// findCodesInSource returns where each code is first given: as the parameter `code`
// of a function, to a variable of that name, or as the Code of a problem.
func findCodesInSource(t *testing.T) map[string]string {
	t.Helper()
	positions := token.NewFileSet()
	var files []*ast.File
	for _, root := range []string{"lang", "compiler", "stdlib", "cmd"} {
		err := filepath.WalkDir("../../"+root, func(path string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				var file *ast.File
				file, err = parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
				files = append(files, file)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	inspect := func(visit func(ast.Node)) {
		for _, file := range files {
			ast.Inspect(file, func(n ast.Node) bool { visit(n); return true })
		}
	}
	// A reporting function takes a code, and right after it a format or a message.
	reporters := map[string][]int{}
	declare := func(name string, f *ast.FuncType) {
		var names []string
		for _, field := range f.Params.List {
			for _, name := range field.Names {
				names = append(names, name.Name)
			}
		}
		if i := slices.Index(names, "code"); i >= 0 && i+1 < len(names) && (names[i+1] == "format" || names[i+1] == "message") {
			reporters[name] = append(reporters[name], i)
		}
	}
	inspect(func(n ast.Node) {
		if f, ok := n.(*ast.FuncDecl); ok {
			declare(f.Name.Name, f.Type)
		} else if assign, ok := n.(*ast.AssignStmt); ok {
			if f, ok := assign.Rhs[0].(*ast.FuncLit); ok {
				declare(getName(assign.Lhs[0]), f.Type)
			}
		}
	})
	locations := map[string]string{}
	codePattern := regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)*$`)
	add := func(e ast.Expr) {
		if literal, ok := e.(*ast.BasicLit); ok {
			if code, _ := strconv.Unquote(literal.Value); codePattern.MatchString(code) {
				locations[code] = positions.Position(e.Pos()).String()
			}
		}
	}
	inspect(func(n ast.Node) {
		switch n := n.(type) {
		case *ast.CallExpr:
			for _, i := range reporters[getName(n.Fun)] {
				if i+1 < len(n.Args) {
					add(n.Args[i])
				}
			}
		case *ast.AssignStmt:
			if name := getName(n.Lhs[0]); name == "code" || name == "Code" {
				add(n.Rhs[0])
			}
		case *ast.CompositeLit:
			for _, element := range n.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok && getName(pair.Key) == "Code" && slices.Contains([]string{"", "Problem", "Diagnostic"}, getName(n.Type)) {
					add(pair.Value)
				}
			}
		}
	})
	return locations
}

func getName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

func TestCatalogue_MatchesSource(t *testing.T) {
	locations := findCodesInSource(t)
	for _, code := range explain.Codes() {
		if locations[code] == "" {
			t.Errorf("nothing reports %s, or it has two entries", code)
		}
		delete(locations, code)
	}
	for code, location := range locations {
		t.Errorf("%s: the code %s needs an entry in compiler/explain/codes", location, code)
	}
}

const introduction = `# Diagnostics

<!-- Generated from compiler/explain/codes by: go test ./compiler/explain -update -->

Every problem that ` + "`dagc check` or `dagc doctor`" + ` reports has a code, and ` + "`dagc explain CODE`" + ` prints its entry.
An error stops the file from compiling. A warning does not, and [a comment can silence it](authoring.md#warnings).
An example without a ` + "`dag`" + ` is the inside of one.
`

func TestDiagnosticsPage_IsCurrent(t *testing.T) {
	var index, body strings.Builder
	topic := ""
	for _, e := range explain.All() {
		if e.Topic != topic {
			topic = e.Topic
			fmt.Fprintf(&index, "\n- **%s:**", topic)
			fmt.Fprintf(&body, "\n## %s\n", topic)
		}
		fmt.Fprintf(&index, " [%s](#%[1]s)", e.Code)
		fmt.Fprintf(&body, "\n### %s\n\n%s\n", e.Code, strings.TrimSpace(e.Summary+" "+e.Detail))
		if e.Wrong != "" {
			fmt.Fprintf(&body, "\n```text\n%s```\n\nFixed:\n\n```dag\n%s```\n", e.Wrong, e.Fixed)
		}
	}
	const path = "../../docs/diagnostics.md"
	expected := introduction + index.String() + "\n" + body.String()
	if *update {
		if err := os.WriteFile(path, []byte(expected), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if actual, err := os.ReadFile(path); string(actual) != expected {
		t.Errorf("docs/diagnostics.md is out of date (%v); run: go test ./compiler/explain -update", err)
	}
}
