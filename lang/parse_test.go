package lang_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dagc/lang"
	"dagc/lang/diag"
)

func parse(text string) *lang.File { return lang.Parse(diag.NewSource("test.dag", []byte(text))) }

// formatSpans lists the text of an expression and of each one inside it.
func formatSpans(e lang.Expr) string {
	var texts []string
	lang.Walk(e, func(e lang.Expr) bool {
		texts = append(texts, e.Span().Text())
		return true
	})
	return strings.Join(texts, " ¦ ")
}

func TestParse_ProducesExactSpans(t *testing.T) {
	for text, expected := range map[string]string{
		"(é + 1) * -b":                    "(é + 1) * -b ¦ é + 1 ¦ é ¦ 1 ¦ -b ¦ b",
		"a not in [5m]":                   "a not in [5m] ¦ a not in [5m] ¦ a ¦ [5m] ¦ 5m",
		"a?.b[1:] ?? {k: 2}":              "a?.b[1:] ?? {k: 2} ¦ a?.b[1:] ¦ a?.b ¦ a ¦ 1 ¦ {k: 2} ¦ 2",
		`"😀 {{ f("}}") }}"`:               `"😀 {{ f("}}") }}" ¦ f("}}") ¦ f ¦ "}}"`,
		"f(n = each xs) as g { k = 1 }":   "f(n = each xs) as g { k = 1 } ¦ f ¦ g ¦ xs",
		"xs | map(#.a)":                   "xs | map(#.a) ¦ map ¦ xs ¦ #.a ¦ #",
		"if a { 1 } else { (2) }":         "if a { 1 } else { (2) } ¦ a ¦ 1 ¦ 2",
		"a & (b | c)":                     "a & (b | c) ¦ a ¦ b | c ¦ b ¦ c",
		"[1, // one\n 2] == [] ? x : (y)": "[1, // one\n 2] == [] ? x : (y) ¦ [1, // one\n 2] == [] ¦ [1, // one\n 2] ¦ 1 ¦ 2 ¦ [] ¦ x ¦ y",
	} {
		file := parse("let x = " + text)
		if len(file.Errors) > 0 {
			t.Errorf("%s: %s", text, file.Errors[0].Message)
		} else if actual := formatSpans(file.Stmts[0].(*lang.LetDecl).Value); actual != expected {
			t.Errorf("actual  %s\nexpected %s", actual, expected)
		}
	}
}

func TestParse_AcceptsKeywordAsTaskName(t *testing.T) {
	for word := range strings.FieldsSeq("dag test type param let for if else in not or contains each as return import defaults task mock assert where") {
		file := parse(fmt.Sprintf("@task %s {}\n%[1]s >> %[1]s\n%[1]s() >> [%[1]s]\nx = %[1]s.output", word))
		if len(file.Errors) > 0 || len(file.Stmts) != 4 {
			t.Errorf("%s: %d statements, %d errors", word, len(file.Stmts), len(file.Errors))
		}
	}
}

func TestParse_AttachesPrecedingCommentAsDoc(t *testing.T) {
	file := parse("// Far.\n\n// One,\n// dagc:ignore unwired\n//   two.\n@task a {} // Beside.\n@task b {}")
	if a, b := file.Stmts[0].(*lang.TaskDecl), file.Stmts[1].(*lang.TaskDecl); a.Doc != "One,\n  two." || b.Doc != "" {
		t.Errorf("the docs are %q and %q", a.Doc, b.Doc)
	}
	if len(file.Comments) != 5 || len(file.Ignores) != 1 || file.Ignores[0].Span.Text() != "@task a {}" {
		t.Errorf("%d comments, and the ignores %v", len(file.Comments), file.Ignores)
	}
}

func TestParse_MarksCurlyQuoteFixSafeOnlyIfTextIsPreserved(t *testing.T) {
	for text, safe := range map[string]bool{`x = “a b”`: true, `x = “a b"`: true, `x = “echo "a"”`: false} {
		if diagnostics := parse(text).Errors; len(diagnostics) != 1 || diagnostics[0].Fix.Safe != safe {
			t.Errorf("%s: expected one error whose fix is safe: %v", text, safe)
		}
	}
}

var sourceFragments = append(strings.Fields(
	"{ } ( ) [ ] {{ }} \" ' ` ``` >> << -> = , ; : . .. ? ?? ?. | & # / // /* @task @group @ dag x é list< > < each as for if else let "+
		"type param where test fail times import return in not nil 5m 1e 0x 1.5 \\ “ - + == && \x00 \xff"), "\n", "\n  ", " ", "\u00a0", "\r\n")

func checkParse(t interface{ Fatalf(string, ...any) }, text string) {
	file := parse(text)
	checkSpan := func(description string, s diag.Span) {
		if s.Source != file.Source || s.Start < 0 || s.Start > s.End || int(s.End) > len(file.Source.Text) {
			t.Fatalf("%s has the span %d to %d in %q", description, s.Start, s.End, text)
		}
	}
	for _, d := range file.Errors {
		checkSpan(d.Message, d.Span)
		if strings.Contains(d.Message, "Rule") || strings.Contains(d.Message, "EOF") {
			t.Fatalf("a message shows the grammar: %s", d.Message)
		}
	}
	for i, token := range file.Tokens {
		checkSpan("a token", token.Span)
		if token.Opens() && int(file.Tokens[token.Match].Match) != i {
			t.Fatalf("the brackets of %q are not paired", text)
		}
	}
	for _, stmt := range file.Stmts {
		checkSpan("a statement", stmt.Span())
		if let, ok := stmt.(*lang.LetDecl); ok {
			lang.Walk(let.Value, func(e lang.Expr) bool {
				checkSpan("an expression", e.Span())
				return true
			})
		}
	}
}

func TestParse_KeepsSpansInRangeForAnyInput(t *testing.T) {
	texts := rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{"", "let x = ", "let x = f(", `let x = "{{ `, "@task t "}).Draw(t, "start")
		return start + strings.Join(rapid.SliceOfN(rapid.SampledFrom(sourceFragments), 0, 12).Draw(t, "fragments"), rapid.SampledFrom([]string{"", " "}).Draw(t, "gap"))
	})
	for seed := range 20_000 {
		checkParse(t, texts.Example(seed))
	}
}

func FuzzParse(f *testing.F) {
	f.Add("dag d { @task a(n: list<int>?) -> {x: int} { bash = \"{{ n | map(# + 1) }}\" }\n a(each [1]) as b >> [c] }")
	f.Fuzz(func(t *testing.T, text string) { checkParse(t, text) })
}
