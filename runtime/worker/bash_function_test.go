package worker_test

import (
	"strings"
	"testing"

	"dagc/runtime/engine"
)

func TestBash_KeepsInterpolationInExportedFunction(t *testing.T) {
	const text = "a 'b' $(c)\n*"
	r := newFixture(t)
	for _, script := range []string{
		`f() { echo "{{ params.v }}"; }; export -f f; echo x | xargs bash -c f`,
		`f() { echo {{ params.v }}; }; declare -fx f; find . -maxdepth 0 -exec bash -c f \;`,
		`set -a; f() { echo '{{ params.v }}'; }; set +a; bash -c f`,
		`set -a; f() { echo {{ [params.v] }}; }; f`,
		`set -o allexport; f() { echo {{ params.v }}; }; bash -c 'bash -c f'`,
		`f() { echo {{ params.v }}; }; name=f; export -f "$name"; bash -c f`,
		"f() { cat <<'END'\n{{ params.v }}\nEND\n}; export -f f; bash -c f",
		"f() { cat <<END\n{{ [params.v] }}\nEND\n}; export -f f; bash -c f",
		`f() { echo {{ [] }} {{ [params.v] }}; }; f; env | grep _dagc_ || true`,
	} {
		workload := r.newBashWorkload(script, nil)
		workload.Env.Context.Params["v"] = text
		_, log := r.runExpecting(t, workload, engine.Succeeded)
		assertEqual(t, log, text+"\n")
	}
}

func TestBash_KeepsEachQuotingContextInExportedFunction(t *testing.T) {
	const text = "x 'y' $(z) *"
	r := newFixture(t)
	for _, c := range quotingContexts {
		body := strings.ReplaceAll(c.script, "§", "{{ params.v }}")
		workload := r.newBashWorkload("outer() {\n"+body+"\n}; export -f outer; bash -O extglob -c outer", nil)
		workload.Env.Context.Params["v"] = text
		_, log := r.runExpecting(t, workload, engine.Succeeded)
		expected := strings.ReplaceAll(c.expected, "V", text)
		assertEqual(t, c.script+": "+strings.TrimSpace(log), c.script+": "+strings.TrimSpace(expected))
	}
}

func TestBash_FailsWhereFunctionLosesInterpolation(t *testing.T) {
	r := newFixture(t)
	for _, interpolation := range []string{`{{ "a" }}`, `{{ ["a"] }}`} {
		_, log := r.runExpecting(t, r.newBashWorkload(`f() { echo stage/`+interpolation+`; }; eval 'export -f f'; bash -c f`, nil), engine.Errored)
		assertContains(t, log, "did not receive the interpolated value")
	}
	_, log := r.runExpecting(t, r.newBashWorkload(`set -a; f() { echo {{ ["a"] }}; }; bash -c f`, nil), engine.Errored)
	assertContains(t, log, "did not receive the interpolated value")
}

func TestBash_ExplainsSIGPIPE(t *testing.T) {
	r := newFixture(t)
	result, _ := r.runExpecting(t, r.newBashWorkload("yes | head -n 1", nil), engine.Errored)
	assertContains(t, result.Message, "exit code 141", "SIGPIPE", "pipefail")
}
