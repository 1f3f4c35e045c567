package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dagc/spec/testutil/testenv"
)

// requireDuckDBPython returns the first python3 on PATH that has the duckdb module.
func requireDuckDBPython(t *testing.T) string {
	for _, directory := range filepath.SplitList(os.Getenv("PATH")) {
		if path := filepath.Join(directory, "python3"); exec.Command(path, "-c", "import duckdb, pytz").Run() == nil {
			return path
		}
	}
	testenv.SkipMissing(t, "a python3 with duckdb and pytz", "install python-duckdb and pytz from conda-forge, and add them to PATH")
	return ""
}

func TestDuckDB(t *testing.T) {
	t.Parallel()
	python := requireDuckDBPython(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/duckdb",
		Setup: func(env *testscript.Env) error {
			env.Setenv("DAGC_HOME", filepath.Join(env.WorkDir, ".dagc"))
			env.Setenv("PATH", filepath.Dir(python)+string(filepath.ListSeparator)+env.Getenv("PATH"))
			return nil
		},
	})
}
