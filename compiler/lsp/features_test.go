package lsp

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"
)

func TestHover_DescribesSymbol(t *testing.T) {
	c := startServer(t, "lib.dag", librarySource)
	const schedule = "\n  timezone = \"Europe/Paris\"; start_date = \"2020-01-01\"; catchup = true; timetable = \"data_interval\""
	for input, expected := range map[string]string{
		"timeout = 3‸0":    "`bare-duration`: ",
		`lib.lo‸ad("a")`:   "```dag\nload(table: string, limit: int = 10) -> int\n```\n\nLoads one table.",
		"ext‸ract >> last": "@task extract -> {users: int, orders: int}\n```\n\n- Downstream: `last`",
		`@task t { bash = "😀 {{ params.reg‸ion }}" }`:      `param region: "eu" | "us"`,
		`@task t { bash = "{{ extract.output.us‸ers }}" }`: "users: int",
		"@task t { retry_de‸lay = 1s }":                    "The delay before a retry.\n\nThe default is `5m`.",
		`schedule = "0 6 ‸* * *"` + schedule:               "|---|---|\n| Sat 2026-03-28 06:00:00 CET | 2026-03-27 |\n| Sun 2026-03-29 06:00:00 CEST | 2026-03-28 |\n",
		`sche‸dule = "0 6 * * *"; end_date = "2021-01-01"`: "no run to come",
		`schedule = as‸set("s3://orders") | "@daily"`:      "s3://orders",
	} {
		var hover struct{ Contents struct{ Value string } }
		c.mustCall("textDocument/hover", c.editDocument("a.dag", wrapInSalesDag(input)), &hover)
		if !strings.Contains(hover.Contents.Value, expected) {
			t.Errorf("%s: actual\n%s\nexpected\n%s", input, hover.Contents.Value, expected)
		}
	}
}

func TestDefinition_FindsDeclaration(t *testing.T) {
	c := startServer(t, "lib.dag", librarySource)
	for input, expected := range map[string]string{
		wrapInSalesDag(`lib.lo‸ad("a")`):                                   "lib.dag:2:load",
		wrapInSalesDag(`lib.load(tab‸le = "a")`):                           "lib.dag:2:table",
		wrapInSalesDag(`last >> "load‸-eu"`):                               `a.dag:6:"load-eu"`,
		wrapInSalesDag(`@task t { bash = "{{ extract.output.‸users }}" }`): "a.dag:2:users",
		wrapInSalesDag(`@task t { value = ‸ds }`):                          "",
		`import "li‸b.dag" as l`:                                           "lib.dag:1:",
	} {
		var locations []protocol.Location
		c.mustCall("textDocument/definition", c.editDocument("a.dag", input), &locations)
		assertEqual(t, c.formatLocations(locations), expected)
	}
}

func TestDefinition_ExtractsEmbeddedModule(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", home)
	c := startServer(t)
	var locations []protocol.Location
	c.mustCall("textDocument/definition", c.editDocument("a.dag", `import "std/sl‸ack" as s`), &locations)
	text, err := os.ReadFile(locations[0].URI.FsPath())
	c.requireNoError(err)
	if !strings.Contains(string(text), "@task") {
		t.Errorf("the file contains %q", text)
	}
}

func TestReferences_SearchesWorkspace(t *testing.T) {
	c := startServer(t, "lib.dag", librarySource, "b.dag", strings.Replace(callerSource, "dag a", "dag b", 1))
	params := c.editDocument("a.dag", strings.Replace(callerSource, "load", "‸load", 1))
	for declaration, expected := range map[bool]string{true: "a.dag:3:load b.dag:3:load lib.dag:2:load", false: "a.dag:3:load b.dag:3:load"} {
		var locations []protocol.Location
		params["context"] = object{"includeDeclaration": declaration}
		c.mustCall("textDocument/references", params, &locations)
		assertEqual(t, c.formatLocations(locations), expected)
	}
	var highlights []protocol.DocumentHighlight
	c.mustCall("textDocument/documentHighlight", c.editDocument("a.dag", wrapInSalesDag("‸extract >> last")), &highlights)
	assertEqual(t, fmt.Sprint(highlights), "[{{{4 8} {4 15}} 3} {{{7 2} {7 9}} 2}]")
}

func TestCodeActions_ApplyFixes(t *testing.T) {
	c := startServer(t)
	for _, test := range []struct{ text, title, expected string }{
		{"dag d { @task é {}; é >> ‸claen; @task clean {} }", "Change to `clean`", "dag d { @task é {}; é >> clean; @task clean {} }"},
		{"dag d { @task a‸ }", "Insert `{}`", "dag d { @task a {} }"},
		{"dag d {\r\n  let ‸x = 1\r\n}", "Ignore `unused` here", "dag d {\r\n  // dagc:ignore unused\r\n  let x = 1\r\n}"},
		{"# a\ndag d { timeout = 30‸; @task a { retris = 1 } }", "Apply all safe fixes", "// a\ndag d { timeout = 30s; @task a { retris = 1 } }"},
	} {
		params := c.editDocument("a.dag", test.text)
		params["range"] = object{"start": params["position"], "end": params["position"]}
		var actions []struct {
			Title string
			Edit  struct {
				Changes map[uri.URI][]protocol.TextEdit
			}
		}
		c.mustCall("textDocument/codeAction", params, &actions)
		actual := fmt.Sprint("no such action in ", actions)
		for _, action := range actions {
			if action.Title == test.title {
				actual = applyEdits(c.texts["a.dag"], action.Edit.Changes[c.fileURI("a.dag")]...)
			}
		}
		assertEqual(t, actual, test.expected)
	}
}

func TestFormatting_ReturnsEdits(t *testing.T) {
	c := startServer(t)
	for text, expected := range map[string]string{
		"// é\ndag d {\n@task   a {}\n}\n":      "// é\ndag d {\n  @task a {}\n}\n",
		"dag d {\r\n@task a {}\r\n  a\r\n}\r\n": "dag d {\r\n  @task a {}\r\n  a\r\n}\r\n",
		"dag d {\n@task   a {\n":                "dag d {\n@task   a {\n",
	} {
		var edits []protocol.TextEdit
		c.mustCall("textDocument/formatting", c.editDocument("a.dag", text), &edits)
		assertEqual(t, applyEdits(text, edits...), expected)
	}
}

const outlineSource = "// One,\n// two.\ndag d {\n  param n: int = 1\n  @group g {\n    @task \"é-1\" { bash = ```\n      😀 {{ params.n }}\n    ``` }\n  }\n  t(1) as first\n}\n@task t(x: int) {}\n"

func TestSymbols_ListDeclarations(t *testing.T) {
	c := startServer(t, "lib.dag", librarySource)
	type symbol struct {
		Name     string
		Children []symbol
	}
	var tree, matches []symbol
	c.mustCall("textDocument/documentSymbol", c.editDocument("a.dag", outlineSource), &tree)
	assertEqual(t, fmt.Sprint(tree), "[{d [{n []} {g [{é-1 []}]} {first []}]} {t []}]")
	c.mustCall("workspace/symbol", object{"query": "LD"}, &matches)
	assertEqual(t, fmt.Sprint(matches), "[{load []}]")
}

func TestFolding_ListsMultilineRanges(t *testing.T) {
	c := startServer(t)
	var ranges []struct{ StartLine, EndLine int }
	c.mustCall("textDocument/foldingRange", c.editDocument("a.dag", outlineSource), &ranges)
	assertEqual(t, fmt.Sprint(ranges), "[{2 9} {4 7} {5 6} {5 6} {0 1}]")
}

func TestSemanticTokens_ClassifyNames(t *testing.T) {
	c := startServer(t)
	var tokens struct{ Data []uint32 }
	c.mustCall("textDocument/semanticTokens/full", c.editDocument("a.dag", outlineSource), &tokens)
	var actual []string
	var position protocol.Position
	for d := tokens.Data; len(d) > 0; d = d[5:] {
		position.Line += d[0]
		if d[0] > 0 {
			position.Character = 0
		}
		position.Character += d[1]
		text := sliceRange(outlineSource, protocol.Range{Start: position, End: protocol.Position{Line: position.Line, Character: position.Character + d[2]}})
		actual = append(actual, fmt.Sprintf("%s:%s:%d", text, tokenTypes[d[3]], d[4]))
	}
	assertEqual(t, strings.Join(actual, " "), "d:namespace:1 n:parameter:1 g:function:1 bash:property:0 params:variable:2 n:parameter:0 t:function:0 first:function:1 t:function:1 x:parameter:1")
}

func TestGraph(t *testing.T) {
	c := startServer(t)
	var graphs []dagGraph
	c.mustCall("dagc/graph", c.editDocument("a.dag", outlineSource), &graphs)
	assertEqual(t, graphs[0].ID+graphs[0].SVG+c.formatLocations([]protocol.Location{graphs[0].Tasks["g.é-1"]}), `d<svg>2</svg>a.dag:6:"é-1"`)
	if err := c.call("dagc/graph", c.editDocument("a.dag", "dag d { nope }"), nil); err == nil || !strings.Contains(err.Error(), "nope") {
		t.Errorf("a broken file gives %v", err)
	}
}
