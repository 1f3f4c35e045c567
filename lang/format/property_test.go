package format_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dagc/compiler"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/lang/format"
	"dagc/stdlib"
)

const layoutsPerFile = 12

// loadCorpus returns the text of each of the project's .dag files that parses, by absolute path.
func loadCorpus(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, directory := range []string{"examples", "stdlib/modules", "spec", "cmd/dagc"} {
		files, err := compiler.Find(filepath.Join("../..", directory), nil)
		if err != nil || len(files) == 0 {
			t.Fatalf("%s has %d files: %v", directory, len(files), err)
		}
		for _, file := range files {
			data, err := os.ReadFile(file.Abs)
			if err != nil {
				t.Fatal(err)
			}
			if parsed := parse(string(data)); len(parsed.Errors) == 0 {
				texts[file.Abs] = parsed.Source.Text
			}
		}
	}
	return texts
}

func parse(text string) *lang.File { return lang.Parse(diag.NewSource("x.dag", []byte(text))) }

// compileSummary returns the hash of each dag, the number of tests, and the code of each error.
func compileSummary(t *testing.T, path, text string) (summary []string, compiles bool) {
	t.Helper()
	result, err := compiler.Compile([]string{path}, compiler.Options{Actions: stdlib.Actions(), Buffers: map[string][]byte{path: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range result.Diagnostics {
		if d.Severity == diag.Error {
			summary = append(summary, d.Code)
		}
	}
	compiles = len(summary) == 0
	if compiles {
		for _, dag := range compiler.Program(result.Units...).Dags {
			summary = append(summary, dag.Hash)
		}
	}
	return append(summary, fmt.Sprint(len(result.Units[0].Tests))), compiles
}

// extractVerbatimText returns the comments and the code blocks.
func extractVerbatimText(text string) (list []string) {
	file := parse(text)
	for _, comment := range file.Comments {
		list = append(list, strings.TrimSpace(comment.Text))
	}
	for _, token := range file.Tokens {
		if strings.HasPrefix(token.Text, "```") {
			list = append(list, token.Text)
		}
	}
	return list
}

// randomizeLayout changes the spaces between tokens and, if addsLines is true, adds line breaks and
// comments.
func randomizeLayout(text string, random *rand.Rand, addsLines bool) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	generateNewline := func() string {
		if !addsLines {
			return "\n"
		}
		n := random.Int()
		return pick("\n", "\n", "\n\n\n", fmt.Sprintf(" // after %d\n", n), fmt.Sprintf("\n// above %d \n", n))
	}
	var out strings.Builder
	var last *lang.Token
	end := int32(0)
	tokens := parse(text).Tokens
	for i := range tokens {
		t := &tokens[i]
		gap := text[end:t.Span.Start]
		switch {
		case last == nil || t.Kind == lang.TypeMark || last.Kind == lang.TypeMark:
		case t.StartsLine:
			gap = gap[:strings.LastIndexByte(gap, '\n')] + generateNewline() + pick("", " ", "\t", "       ")
		case addsLines && random.IntN(4) == 0 && (last.Opens() || t.Closes() || last.Is(">>") || t.Is(">>") || last.Is("&&") || last.Is(";")):
			gap = generateNewline()
		case last.Opens() || t.Closes() || last.Is(",") || t.Is(",") || t.Is("{"):
			gap = pick("", " ", "   ")
		default:
			gap += pick("", " ", "\t ")
		}
		out.WriteString(gap + t.Text)
		last = t
		end = t.Span.End
	}
	return out.String() + text[end:]
}

func TestSource_PreservesSemantics(t *testing.T) {
	for path, text := range loadCorpus(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			expected, _ := compileSummary(t, path, text)
			canonical := mustFormat(t, []byte(text))
			for seed := range uint64(layoutsPerFile) {
				input, addsLines := text, seed%3 != 0
				if seed > 0 {
					input = randomizeLayout(text, rand.New(rand.NewPCG(seed, 0)), addsLines)
				}
				actual := mustFormat(t, []byte(input))
				actualSummary, _ := compileSummary(t, path, actual)
				switch reformatted := mustFormat(t, []byte(actual)); {
				case reformatted != actual:
					t.Fatalf("seed %d: a second pass turns\n%s\ninto\n%s", seed, actual, reformatted)
				case !addsLines && actual != canonical:
					t.Fatalf("seed %d: other spacing gives another result:\n%s", seed, actual)
				case !slices.Equal(extractVerbatimText(actual), extractVerbatimText(input)):
					t.Fatalf("seed %d: a comment or a code block has changed:\n%s", seed, actual)
				case !slices.Equal(actualSummary, expected):
					t.Fatalf("seed %d: the meaning has changed from %v to %v:\n%s", seed, expected, actualSummary, actual)
				}
			}
		})
	}
}

// FuzzSource checks that any source that compiles can be formatted, and that formatting is idempotent and keeps each
// dag's hash.
func FuzzSource(f *testing.F) {
	f.Add("dag a { x = 1; y = c ? -1 : [2][0:1] // why\n}")
	f.Add("@task t(a: list<int>? = nil) -> {a: int} { bash = \"{{a}}\" }\nif a { b >> c } else { f(each x) as g { k = 1 } }")
	f.Add(`pool "a-b"{slots=4;rate="10/s"};asset x="u"{partition={time:"daily",keys:["a"]};freshness=26h}` +
		"\ndag d{schedule=x;@task t{pool='a-b';value=1;expect=[output>0||fail(\"{{ds}}\")]}}")
	f.Add("@group g->int{group_retries=1;return(previous_result??0)+iteration}\n" +
		"dag d{g(){repeat_until=output>2;max_iterations=5};@task t{bash='x'}}\ntest 'a' for d{fail t 2 times={exit_code:1}}")
	path := filepath.Join(f.TempDir(), "x.dag")
	f.Fuzz(func(t *testing.T, text string) {
		expectedSummary, compiles := compileSummary(t, path, text)
		actual, diagnostics := format.Source(diag.NewSource("x.dag", []byte(text)))
		if len(diagnostics) > 0 {
			if compiles {
				t.Fatalf("%q is rejected: %s", text, diagnostics[0].Message)
			}
			return
		}
		if reformatted, _ := format.Source(diag.NewSource("x.dag", []byte(actual))); reformatted != actual || !slices.Equal(extractVerbatimText(actual), extractVerbatimText(text)) {
			t.Fatalf("%q gives %q, and then %q", text, actual, reformatted)
		}
		if actualSummary, _ := compileSummary(t, path, actual); compiles && !slices.Equal(actualSummary, expectedSummary) {
			t.Fatalf("%q gives %q, which changes the meaning from %v to %v", text, actual, expectedSummary, actualSummary)
		}
	})
}
