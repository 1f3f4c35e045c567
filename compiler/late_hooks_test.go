package compiler_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dagc/compiler"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib"
)

func TestCompile_GeneratesLateDagOnlyInDeclaringFile(t *testing.T) {
	t.Parallel()
	for library, expected := range map[string]string{"lib.dag": "d on_late.s3.lake.a", ".lib.dag": "`on_late` would never fire"} {
		directory := t.TempDir()
		for name, text := range map[string]string{
			library: "@task alert { bash = \"true\" }\nasset a = \"s3://lake/a\" { freshness = 1h; on_late = alert() }\n",
			"d.dag": "import \"" + library + "\" as lib\ndag d { @task t { outlets = [lib.a] } }\n",
		} {
			if err := os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		result := testenv.Must(compiler.Compile([]string{directory}, compiler.Options{Actions: stdlib.Actions()}))
		var actual []string
		for _, problem := range result.Diagnostics {
			actual = append(actual, problem.Message)
		}
		for _, dag := range compiler.Program(result.Units...).Dags {
			actual = append(actual, dag.ID)
		}
		if !strings.HasPrefix(strings.Join(actual, " "), expected) {
			t.Errorf("with %s: actual %q, expected %q", library, actual, expected)
		}
	}
}
