package compiler_test

import (
	"fmt"
	"strings"
	"testing"

	"dagc/spec/ir"
)

func repeatLines(count int, format string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.NewReplacer("$I", fmt.Sprint(i), "$J", fmt.Sprint(i+1)).Replace(format) + "\n")
	}
	return text.String()
}

func TestLimits_ReportTheirCause(t *testing.T) {
	task := func(value string) string { return "dag d { @task t { value = " + value + " } }" }
	for name, c := range map[string]struct{ text, code string }{
		"file size":                        {strings.Repeat(" ", ir.MaxSourceBytes+1), "too-large"},
		"brackets":                         {task(strings.Repeat("[", 300_000)), "too-deep"},
		"brackets in an interpolation":     {task(`"{{ ` + strings.Repeat("(", 300) + "1" + strings.Repeat(")", 300) + ` }}"`), "too-deep"},
		"interpolations in interpolations": {task(strings.Repeat(`"{{ `, 300) + "1" + strings.Repeat(` }}"`, 300)), "too-deep"},
		"types":                            {"type T = " + strings.Repeat("list<", 300_000) + "int" + strings.Repeat(">", 300_000), "too-deep"},
		"operators":                        {task("1" + strings.Repeat(" + 1", 100_000)), "too-deep"},
		"negations":                        {task(strings.Repeat("!", 100_000) + "true"), "too-deep"},
		"shared comparisons":               {task(strings.Repeat("0 < (", 60) + "1" + strings.Repeat(") < 2", 60)), "too-deep"},
		"doubling lets":                    {"let a0 = [1]\n" + repeatLines(100, "let a$J = [a$I, a$I]") + task("a100"), "too-much-work"},
		"doubling records":                 {"let a0 = 1\n" + repeatLines(100, "let a$J = {x: a$I, y: a$I}") + task("a100"), "too-much-work"},
		"doubling text":                    {`let a0 = "{{ ds }}` + strings.Repeat("x", 1<<20) + "\"\n" + repeatLines(100, `let a$J = "{{ a$I }}{{ a$I }}"`) + task("a100"), "too-much-work"},
		"doubling types":                   {"type T0 = int\n" + repeatLines(100, "type T$J = {a: T$I, b: T$I}"), "too-deep"},
		"doubling task lists":              {"dag d { @task t {}; let a0 = [t]\n" + repeatLines(100, "let a$J = [a$I, a$I]") + "a100 >> t }", "too-much-work"},
		"nesting lets":                     {"let a0 = 1\n" + repeatLines(300, "let a$J = [a$I]") + task("a300"), "too-deep"},
		"one expression":                   {task("sum(1..5000, sum(#..5000, sum(#..5000, #)))"), "bad-value"},
		"loops":                            {"for i in 1..1500000 { for j in 1..1500000 {} }", "too-much-work"},
		"tasks":                            {`dag d { for i in 0..1000000 { @task "t{{ i }}" {} } }`, "too-many-tasks"},
		"edges":                            {`dag d { let ids = map(1..4000, string(#)); for i in ids { @task "{{ i }}" {} }; ids >> ids }`, "too-many-tasks"},
		"recursive group":                  {"@group g(n: int) { g(n) as a; g(n) as b }\ndag d { g(1) }", "too-deep"},
		"syntax errors":                    {repeatLines(100_000, "$ ) ("), "too-many-errors"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			problems := compileText(t, "limit.dag", c.text).Diagnostics
			for _, d := range problems {
				if d.Code == c.code {
					return
				}
			}
			t.Errorf("expected %s, actual:\n%.2000s", c.code, formatDiagnostics(problems))
		})
	}
}

func TestCompile_AcceptsLongReferenceChains(t *testing.T) {
	// Each task's type depends on the one declared after it, and each reads the first.
	text := "dag d {\n" + repeatLines(20_000, "@task t$I { value = t$J.output + t20000.output }") + "@task t20000 { value = 1 }\n}"
	result := compileText(t, "chain.dag", text)
	if len(result.Diagnostics) > 0 {
		t.Fatalf("%.2000s", formatDiagnostics(result.Diagnostics))
	}
	if first := result.Units[0].Dags[0].Task("t0"); first.Output.Kind != ir.KindInt {
		t.Errorf("t0 gives %s, expected int", first.Output)
	}
}

func TestCompile_TruncatesOversizedInferredType(t *testing.T) {
	text := "dag d { @task t0 { value = 1 }\n" + repeatLines(100, "@task t$J { value = {a: t$I, b: t$I} }") + "}"
	if _, err := ir.Decode(encodeProgram(t, compileText(t, "vast.dag", text))); err != nil {
		t.Error(err)
	}
}
