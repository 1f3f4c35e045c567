package compiler_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/compiler"
	"dagc/spec/testutil/testenv"
)

func writeFiles(t *testing.T, files map[string]string) (directory string) {
	directory = t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return directory
}

func TestCompile_SharesLargeConstantBetweenTasks(t *testing.T) {
	t.Parallel()
	compileTasks := func(parameterType, taskCount string) *compiler.Result {
		return compile(t, writeFiles(t, map[string]string{
			"data.json": `{"sizes": [` + strings.Repeat("1234567, ", 100_000) + `0]}`,
			"d.dag": `@task load(config: ` + parameterType + `) { python = "print(config)" }
				dag d { for i in 1..` + taskCount + ` { load(read("data.json")) as "t{{ i }}" } }`,
		}))
	}
	for parameterType, expectedPrefix := range map[string]string{
		"any": `{"sizes":[1234567,`, "map<list<float>>": `{"sizes":[1234567.0,`,
	} {
		tasks := compileTasks(parameterType, "2").Units[0].Dags[0].Tasks
		first, second := tasks[0].Args[0].Value.Value, tasks[1].Args[0].Value.Value
		if !strings.HasPrefix(string(second), expectedPrefix) || &first[0] != &second[0] {
			t.Errorf("%s: expected one shared value that starts with %s, actual %.30s", parameterType, expectedPrefix, second)
		}
		if actual := formatDiagnostics(compileTasks(parameterType, "2000").Diagnostics); !strings.Contains(actual, "exceed 1 GiB") {
			t.Errorf("%s: expected an error that names the limit, actual %q", parameterType, actual)
		}
	}
}

func TestCompile_EncodesLiteralsThatContainSharedConstants(t *testing.T) {
	t.Parallel()
	const text = `let a = 1..2000; let b = 2..2000
		dag d { for i in 1..2 { @task "t{{ i }}" { value = {i: i, "a\"": a, empty: [], text: toJSON(i == 1 ? a : b)} } }
		@task u { value = [1s, a] } }`
	dag := compileText(t, "d.dag", text).Units[0].Dags[0]
	var numbers []string
	for i := range 2000 {
		numbers = append(numbers, strconv.Itoa(i+1))
	}
	for i, id := range []string{"t1", "t2"} {
		expected := fmt.Sprintf(`{"a\"":[%s],"empty":[],"i":%d,"text":"[%s]"}`, strings.Join(numbers, ","), i+1, strings.Join(numbers[i:], ","))
		if actual := string(dag.Task(id).Fields["value"].Value); actual != expected {
			t.Errorf("%s: expected %s, actual %s", id, expected, actual)
		}
	}
	if actual := dag.Task("u").Fields["value"].Code; !strings.HasPrefix(actual, `[duration("1s"), [1, 2,`) {
		t.Errorf("expected code for a list with a duration, actual %.50q", actual)
	}
}

// With Options.Index, each file compiles its imported pools itself, which is the reference.
func TestCompile_SharesImportedPoolsWithoutChangingResult(t *testing.T) {
	t.Parallel()
	const validPools = "let size = 3\n// Documented.\npool a { slots = 2; rate = \"5/1m\" }\npool b { slots = size }\n"
	for _, extra := range []string{"", "pool c { slots = 0 }", "pool c { rate = \"x\" }", "pool a { slots = 4 }", "let a = 1"} {
		directory := writeFiles(t, map[string]string{
			"pools.dag": validPools + extra,
			"x.dag":     "import \"pools\"\ndag x { @task t { bash = \"true\"; pool = pools.a } }",
			"y.dag":     "import \"pools\"\ndag y { @task t { bash = \"true\"; pool = pools.b } }",
		})
		describeResult := func(hasIndex bool) (descriptions []string) {
			options := newOptions()
			options.Index = hasIndex
			result := testenv.Must(compiler.Compile([]string{directory}, options))
			if result.Diagnostics.HasErrors() != (extra != "") {
				t.Fatalf("%q: unexpected diagnostics: %s", extra, formatDiagnostics(result.Diagnostics))
			}
			for _, unit := range result.Units {
				descriptions = append(descriptions, formatDiagnostics(unit.Diagnostics))
			}
			if extra == "" {
				descriptions = append(descriptions, string(encodeProgram(t, result)))
			}
			return descriptions
		}
		if diff := cmp.Diff(describeResult(true), describeResult(false)); diff != "" {
			t.Errorf("%q: (-expected +actual)\n%s", extra, diff)
		}
	}
}
