package spec_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// allowedImports lists, for each top-level directory, the others that its code may import.
// Tests may also compile source, to describe their cases.
var allowedImports = map[string][]string{
	"spec":     {},
	"lang":     {"spec"},
	"stdlib":   {"spec"},
	"compiler": {"spec", "lang", "stdlib"},
	"runtime":  {"spec", "stdlib"},
	"cmd":      {"spec", "lang", "stdlib", "compiler", "runtime"},
	"examples": {"spec", "lang", "stdlib", "compiler", "runtime", "cmd/dagc/cli"},
}

// runtimeLayers lists the components of runtime/, highest layer first. A component includes its unlisted
// subdirectories. It may import only itself and the components of lower layers.
var runtimeLayers = [][]string{
	{"web/api", "web/ui"},
	{"web"},
	{"cluster"},
	{"service"},
	{"internal/dispatch", "internal/localrun", "dagtest"},
	{"internal/controller"},
	{"internal/scheduler", "internal/partitioninput"},
	{"request", "vault", "home", "connprobe"},
	{"auth"},
	{"worker", "logarchive", "store"},
	{"engine", "logs", "process", "graphlayout", "bundle"},
	{"errcode", "internal/diskspace", "internal/mask", "internal/uipath"},
}

const maxMethodsPerType = 40

// methodLimitExemptions lists the types that may exceed maxMethodsPerType: the state machine of a run, and the
// store's read and write queries.
var methodLimitExemptions = []string{"runtime/engine.Run", "runtime/store.Queries", "runtime/store.Tx"}

// parseSources returns the module's Go files other than tests, by their path from its root.
func parseSources(t *testing.T) map[string]*ast.File {
	files := map[string]*ast.File{}
	err := filepath.WalkDir("..", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == ".git") {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		files[strings.TrimPrefix(filepath.ToSlash(name), "../")] = file
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("read %d files: %v", len(files), err)
	}
	return files
}

// listModuleImports returns the directories of this module's packages that file imports.
func listModuleImports(file *ast.File) (dirs []string) {
	for _, spec := range file.Imports {
		if dir, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "dagc/"); ok {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func isWithin(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

// findRuntimeComponent returns the first component that contains name, and its index in runtimeLayers, or -1.
func findRuntimeComponent(name string) (component string, layerIndex int) {
	for i, layer := range runtimeLayers {
		for _, component := range layer {
			if isWithin(name, "runtime/"+component) {
				return component, i
			}
		}
	}
	return "", -1
}

func TestImports_FollowLayering(t *testing.T) {
	for name, file := range parseSources(t) {
		layer, _, _ := strings.Cut(name, "/")
		if _, isKnown := allowedImports[layer]; !isKnown {
			t.Errorf("%s is in no known layer", name)
		}
		for _, imported := range listModuleImports(file) {
			isAllowed := isWithin(imported, layer) ||
				slices.ContainsFunc(allowedImports[layer], func(dir string) bool { return isWithin(imported, dir) })
			if !isAllowed || isWithin(name, "spec/ir") {
				t.Errorf("%s must not import dagc/%s", name, imported)
			}
		}
	}
}

func TestImports_PointDownWithinRuntime(t *testing.T) {
	for name, file := range parseSources(t) {
		if !isWithin(name, "runtime") {
			continue
		}
		component, layerIndex := findRuntimeComponent(name)
		if layerIndex < 0 {
			t.Errorf("%s is in no layer; add its package to runtimeLayers", name)
		}
		for _, imported := range listModuleImports(file) {
			importedComponent, importedIndex := findRuntimeComponent(imported)
			if importedIndex >= 0 && importedIndex <= layerIndex && importedComponent != component {
				t.Errorf("%s must not import dagc/%s, which is not in a lower layer", name, imported)
			}
		}
	}
}

func TestTypes_StayWithinMethodLimit(t *testing.T) {
	methodCounts := map[string]int{}
	for name, file := range parseSources(t) {
		for _, decl := range file.Decls {
			if method, ok := decl.(*ast.FuncDecl); ok && method.Recv != nil {
				receiver := strings.TrimPrefix(types.ExprString(method.Recv.List[0].Type), "*")
				typeName, _, _ := strings.Cut(receiver, "[")
				methodCounts[path.Dir(name)+"."+typeName]++
			}
		}
	}
	for typeName, count := range methodCounts {
		if count > maxMethodsPerType && !slices.Contains(methodLimitExemptions, typeName) {
			t.Errorf("%s declares %d methods, expected at most %d; split it by duty", typeName, count, maxMethodsPerType)
		}
	}
}
