package compiler_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

const spellingYAML = `ratio: 0.50
version: 1.10
versions: [1.1, 1.10]
releases: [1.10, 1.20]
rows: [{name: a, count: 1, version: 2.10}, {name: b, count: 2, version: 3.5}]
`

// compileWithYAML returns the diagnostics of a dag whose `c` is spellingYAML, and its tasks' IR without source spans.
func compileWithYAML(t *testing.T, body string) (diagnostics, tasks string) {
	t.Helper()
	if err := os.WriteFile("c.yaml", []byte(spellingYAML), 0o600); err != nil {
		t.Fatal(err)
	}
	result := compileText(t, "d.dag", "dag d {\nlet c = read(\"c.yaml\")\n"+body+"\n}")
	if result.Diagnostics.HasErrors() {
		return formatDiagnostics(result.Diagnostics), ""
	}
	for _, task := range result.Units[0].Dags[0].Tasks {
		encoded, err := json.Marshal([]any{task.Fields, task.Args, task.Map})
		if err != nil {
			t.Fatal(err)
		}
		tasks += string(encoded)
	}
	return "", tasks
}

func TestRead_CompilesYAMLNumberLikeLiteral(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct{ body, expression, literal string }{
		{`@task t { value = § }`, `c.ratio * 2`, `1.0`},
		{`@task t { value = § }`, `c.versions`, `[1.1, 1.1]`},
		{`@task t(r: float) { bash = "echo {{ r }}" }; t(§)`, `c.ratio`, `0.5`},
		{`@task t(r: float) { bash = "echo {{ r }}" }; t(each §)`, `c.versions`, `[1.1, 1.1]`},
		{`@task t(r) { python = "print(r)" }; t(§)`, `c.ratio`, `0.5`},
		{`@task t(r) { python = "print(r)" }; t(each §)`, `c.versions`, `[1.1, 1.1]`},
		{`@task t { conn = "db"; sql = "select 2 * {{ § }}" }`, `c.ratio`, `0.5`},
		{`@task t { conn = "db"; sql = "select 'v{{ § }}'" }`, `c.version`, `"1.10"`},
		{`@task t { bash = "echo {{ § }} {{ ds }}" }`, `c.version`, `"1.10"`},
		{`@task t { bash = "echo {{ § }}" }`, `c.versions`, `[1.1, "1.10"]`},
		{`@task t { bash = "echo {{ § }}" }`, `float(c.version)`, `1.1`},
		{`@task t { exec = ["echo", §, ds]; env = {V: §, D: ds} }`, `c.version`, `"1.10"`},
		{`let v = §; @task t { value = "v{{ v }}" }`, `c["rows"][0].version`, `"2.10"`},
		{`for i, v in § { @task "t{{ i }}" { value = "v{{ v }}" } }`, `c.versions`, `["1.1", "1.10"]`},
		{`for k, v in {a: §} { @task t { value = "{{ k }}{{ v }}" } }`, `c.version`, `"1.10"`},
		{`@task t(v) { bash = "echo {{ § }}" }; t(c.version)`, `v`, `"1.10"`},
		{`@task t(v: string) { python = "print(v)" }; t(§)`, `c.version`, `"1.10"`},
		{`@task t(v: string) { bash = "echo {{ v }}" }; t(each §)`, `c.releases`, `["1.10", "1.20"]`},
		{`@task t { value = "{{ § }}" }`, `filter(c.rows, .count < 2)[0].version`, `"2.10"`},
		{`@task t { value = § }`, `map(c.versions, "v{{ # }}")`, `["v1.1", "v1.10"]`},
		{`@task t { value = § }`, `string(c.version)`, `"1.10"`},
		{`@task t(r) { bash = "echo {{ r.count }} {{ § }}" }; t(each c.rows)`, `r.name`, `r.name`},
	} {
		diagnostics, actual := compileWithYAML(t, strings.ReplaceAll(c.body, "§", c.expression))
		_, expected := compileWithYAML(t, strings.ReplaceAll(c.body, "§", c.literal))
		if diagnostics != "" || actual != expected {
			t.Errorf("%s with %s: %s\nactual %s\nexpected %s", c.body, c.expression, diagnostics, actual, expected)
		}
	}
}

func TestRead_RejectsTextOfNumberWhoseSpellingIsLost(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, body := range []string{
		`@task t(v) { bash = "echo {{ v }}" }; t(each c.versions)`,
		`@task t(r) { exec = ["echo", r.v] }; t(each [{v: c.versions[1]}])`,
		`param i = 0; @task t { bash = "echo {{ c.versions[params.i] }}" }`,
		`param v = c.versions[1]; @task t { bash = "echo {{ params.v }}" }`,
		`@task t { bash = "echo {{ is_latest ? c.versions[1] : 2 }}" }`,
		`@task t { bash = "echo {{ last(c.versions) }}" }`,
	} {
		diagnostics, _ := compileWithYAML(t, body)
		for _, expected := range []string{"line 3 of", `"1.10"`, "write 1.1 "} {
			if !strings.Contains(diagnostics, expected) {
				t.Errorf("%s: %q is not in %q", body, expected, diagnostics)
			}
		}
	}
}
