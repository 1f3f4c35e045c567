package operator

import (
	"context"
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/codescan"
	"dagc/stdlib/actions/internal/subprocess"
	"dagc/stdlib/actions/python"
	"dagc/stdlib/pythonenv"
)

var (
	//go:embed python/dagc_operator/*.py
	packageFiles embed.FS
	//go:embed python/install.py
	installCode string
)

// getSetupCode returns the Python source that installs the package dagc_operator and imports Airflow.
var getSetupCode = sync.OnceValue(func() string {
	return getInstallCode() + "\nimport dagc_operator.main\ndagc_operator.main.preload_airflow()\n"
})

// getInstallCode returns the Python source that makes the package dagc_operator importable.
var getInstallCode = sync.OnceValue(func() string {
	sources := map[string]string{"dagc_operator.values": python.GetConversionSource()}
	paths, _ := fs.Glob(packageFiles, "python/dagc_operator/*.py") // The pattern is valid.
	for _, path := range paths {
		source, _ := packageFiles.ReadFile(path) // An embedded file is always readable.
		module := strings.TrimSuffix(strings.TrimPrefix(path, "python/"), ".py")
		sources[strings.ReplaceAll(strings.TrimSuffix(module, "/__init__"), "/", ".")] = string(source)
	}
	// A JSON object of strings is also a Python literal.
	literals, _ := json.Marshal([]any{sources, map[string]string{"code": installCode}})
	return "sources, install = " + string(literals) + "\n" +
		`exec(compile(install["code"], "<dagc>", "exec"), {"SOURCES": sources})`
})

// newCommand returns the command that runs the Python source code once Airflow is imported.
func newCommand(ctx context.Context, try *action.Try, code string) (action.Command, error) {
	cmd, err := pythonenv.NewCommand(ctx, try, "-u", "-c", code)
	if err != nil {
		return cmd, err
	}
	cmd.Preload = &action.Preload{
		Setup: getSetupCode(), Modules: subprocess.ListPreloadModules(try), EnvPrefixes: []string{"AIRFLOW__"},
	}
	if module := getOperatorModule(try); strings.HasPrefix(module, "airflow.") {
		cmd.Preload.Modules = append(cmd.Preload.Modules, module)
	}
	return cmd, nil
}

// getOperatorModule returns the module of the class that the `operator` key names, or "".
func getOperatorModule(try *action.Try) string {
	module, _, _ := strings.CutLast(try.String("operator"), ".")
	return module
}

// sourcePaths contains the absolute paths of a task's Python code.
type sourcePaths struct {
	// File is empty for the `operator` action.
	File             string `json:"file"`
	DagsDirectory    string `json:"dags_directory"`
	PluginsDirectory string `json:"plugins_directory"`
	// Roots contains the directories that are appended to sys.path.
	Roots []string `json:"source_roots"`
}

func resolveSourcePaths(try *action.Try) sourcePaths {
	paths := sourcePaths{DagsDirectory: try.Dir}
	if try.Has("airflow_task") {
		paths.File = try.Path(try.String("airflow_task"))
		paths.DagsDirectory = filepath.Dir(paths.File)
	}
	if try.Has("dags_folder") {
		paths.DagsDirectory = try.Path(try.String("dags_folder"))
	}
	paths.Roots = []string{paths.DagsDirectory}
	if try.Has("plugins_folder") {
		paths.PluginsDirectory = try.Path(try.String("plugins_folder"))
		paths.Roots = append(paths.Roots, paths.PluginsDirectory)
	}
	return paths
}

// findDependencies returns the Airflow file or the operator's module, the local modules that they import, and the
// requirements files.
func findDependencies(try *action.Try) action.Dependencies {
	paths := resolveSourcePaths(try)
	scanned := *try
	scanned.Dir = paths.DagsDirectory
	scanner := codescan.New(&scanned)
	files := pythonenv.ListRequirementFiles(try)
	if source, err := os.ReadFile(paths.File); err == nil {
		scanner.ScanPython(string(source), "")
		files = append(files, paths.File)
	} else {
		scanner.AddModule(getOperatorModule(try))
	}
	dependencies := scanner.Dependencies()
	dependencies.Files = append(dependencies.Files, files...)
	return dependencies
}
