package compiler_test

import (
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"dagc/lang/diag"
	"dagc/spec/ir"
)

// assertValidResult fails unless text compiles to valid IR, or to problems whose spans exist.
func assertValidResult(t *testing.T, path, text string) {
	t.Helper()
	result := compileText(t, path, text)
	inRange := func(s diag.Span) bool {
		return s.Source != nil && 0 <= s.Start && s.Start <= s.End && int(s.End) <= len(s.Source.Text)
	}
	for _, d := range result.Diagnostics {
		isValid := d.Code != "internal-error" && inRange(d.Span) && (d.Fix == nil || inRange(d.Fix.Span)) && !strings.Contains(d.FullMessage(), "%!")
		for _, related := range d.Related {
			isValid = isValid && inRange(related.Span)
		}
		if !isValid {
			t.Fatalf("%s\n\n%s", d.FullMessage(), text)
		}
	}
	if index := result.Units[0].Index; index != nil {
		for _, use := range index.Uses {
			if !inRange(use.Span) {
				t.Fatalf("the use of %s is out of range in:\n%s", use.Symbol.Name, text)
			}
		}
	}
	formatDiagnostics(result.Diagnostics)
	if !result.Diagnostics.HasErrors() {
		if _, err := ir.Decode(encodeProgram(t, result)); err != nil {
			t.Fatalf("%v\n\n%s", err, text)
		}
	}
}

var tokenFragments = strings.Fields("{ } ( ) [ ] {{ }} \" ' ``` >> << -> = , ; : . ? ?? ?. | & # @task @group each as for if else let in not nil 5m 0 é \\ < > dag return")

// mutate makes the kinds of change that typing does.
func mutate(random *rand.Rand, text string) string {
	words := strings.Fields(text)
	for range 1 + random.IntN(3) {
		index := random.IntN(len(text) + 1)
		end := min(len(text), index+random.IntN(12))
		switch random.IntN(6) {
		case 0:
			text = text[:index] + text[end:]
		case 1:
			text = text[:index] + tokenFragments[random.IntN(len(tokenFragments))] + text[index:]
		case 2:
			text = text[:index] + "\n" + text[index:]
		case 3:
			text = text[:max(index, len(text)/2)]
		default:
			text = strings.Replace(text, words[random.IntN(len(words))], words[random.IntN(len(words))], 1)
		}
	}
	return text
}

func TestCompile_NeverPanicsOnMutatedPrograms(t *testing.T) {
	for seed, path := range append(validPrograms(t), glob(t, errorCases)...) {
		random := rand.New(rand.NewPCG(1, uint64(seed)))
		text := readText(t, path)
		for range 40 {
			assertValidResult(t, path, mutate(random, text))
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, path := range append(validPrograms(f), glob(f, errorCases)...) {
		f.Add(readText(f, path))
	}
	for _, snippet := range listDocSnippets(f) {
		f.Add(snippet.text)
	}
	f.Fuzz(func(t *testing.T, text string) { assertValidResult(t, "testdata/fuzz.dag", text) })
}

// FuzzCompile_EditedSnippets inserts a line of one snippet of the docs into another, or mutates one. Unlike most
// changes of bytes, that often reaches the type checker.
func FuzzCompile_EditedSnippets(f *testing.F) {
	snippets := listDocSnippets(f)
	f.Add(uint64(1), []byte("a"))
	f.Fuzz(func(t *testing.T, seed uint64, salt []byte) {
		random := rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE(salt))))
		pickLines := func() []string { return strings.Split(snippets[random.IntN(len(snippets))].text, "\n") }
		lines, otherLines := pickLines(), pickLines()
		assertValidResult(t, "testdata/fuzz.dag", mutate(random, strings.Join(lines, "\n")))
		lines = slices.Insert(lines, random.IntN(len(lines)), otherLines[random.IntN(len(otherLines))])
		assertValidResult(t, "testdata/fuzz.dag", strings.Join(lines, "\n"))
	})
}
