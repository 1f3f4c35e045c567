package compiler_test

import (
	"slices"
	"strings"
	"testing"
)

func TestFlows_ProduceExpectedEdges(t *testing.T) {
	const declarations = `
		@task use(x: int) { value = x }
		@group chain(x: int) { @task p { value = x }; @task q {}; p >> q; return p }
		@group guarded { @task.setup up {}; @task work {}; @task.teardown down { setups = [up] }; up >> work >> down }
		@group empty {}
	`
	for body, expected := range map[string]string{
		"a >> b >> c":                     "a>b b>c",
		"c << b << a":                     "a>b b>c",
		"a >> b << c":                     "a>b c>b",
		"a >> [b, c] >> d":                "a>b a>c b>d c>d",
		"[a, b] >> [c, d]":                "a>c a>d b>c b>d",
		"a >> [b >> c, d] >> e":           "a>b a>d b>c c>e d>e",
		"a >> [c << b] >> e":              "a>b b>c c>e",
		"a >> [] >> empty() >> b":         "a>b",
		"let two = [a, b]; two >> c":      "a>c b>c",
		"for t in [a, b] { t >> c }":      "a>c b>c",
		"let x = a(); use(x); x >> b":     "a>b a>use",
		"b >> use(use(a()) as inner)":     "a>inner b>use inner>use",
		"a >> b >> use(a())":              "a>b a>use b>use",
		"a >> b >> use(a.output)":         "a>b b>use",
		"@task r { value = a.output }":    "a>r",
		"a >> chain(1) >> b":              "a>chain.p chain.p>chain.q chain.q>b",
		"use(chain(a()) as g)":            "a>g.p g.p>g.q g.p>use",
		"chain(each [a()])":               "a>chain.p chain.p>chain.q",
		"chain(1); chain.p >> a":          "chain.p>a chain.p>chain.q",
		`chain(1); "chain.q" << a`:        "a>chain.q chain.p>chain.q",
		"guarded() as g >> a":             "g.up>g.down g.up>g.work g.work>a g.work>g.down",
		"@group g { @task a {}; b >> a }": "b>g.a",
		"@task r { when = a.state == 'success' }; a >> b >> c >> r": "a>b b>c c>r",
		"@task r { on_failure = use(a.output) }":                    "a>r",
	} {
		text := declarations + "dag d {\nfor id in ['a', 'b', 'c', 'd', 'e'] { @task \"{{ id }}\" { value = 1 } }\n" + body + "\n}"
		result := compileText(t, "wiring.dag", text)
		if result.Diagnostics.HasErrors() {
			t.Errorf("%s:\n%s", body, formatDiagnostics(result.Diagnostics))
			continue
		}
		var edges []string
		for _, task := range result.Units[0].Dags[0].Tasks {
			for _, id := range task.Upstream {
				edges = append(edges, id+">"+task.ID)
			}
		}
		slices.Sort(edges)
		if strings.Join(edges, " ") != expected {
			t.Errorf("%s: the edges are %s, expected %s", body, edges, expected)
		}
	}
}
