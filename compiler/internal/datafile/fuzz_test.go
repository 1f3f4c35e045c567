package datafile_test

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"dagc/compiler/internal/datafile"
	"dagc/lang/diag"
	"dagc/stdlib/value"
)

// FuzzDecode checks that a problem is inside the file, that data is the same after a round trip through JSON, and that
// an integer is never read as octal.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		"a: &x {b: [1.10, 007, ~]}\nc:\n  <<: *x\n  d: |\n    text\n", "a: &x [*x]", "a: 1\n---\n", "? [a]\n: !!binary AA==",
		`{"a": [1e3, -0.0, "\u00e9"]}`, "-0500", "+010",
	} {
		f.Add(seed)
	}
	decimalPattern := regexp.MustCompile(`^[+-]?\d+$`)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) { // lang.CheckEncoding rejects it first.
			t.Skip()
		}
		for _, path := range []string{"data.yaml", "data.json"} {
			source := diag.NewSource(path, []byte(text))
			expected, _, problem := datafile.Decode(source)
			if problem != nil {
				if span := problem.Span; span.Start < 0 || span.End < span.Start || int(span.End) > len(source.Text) {
					t.Fatalf("%s: the span %d-%d of %q is out of range", path, span.Start, span.End, problem.Message)
				}
				continue
			}
			encoded, err := value.ToJSON(expected)
			if err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			actual, _, problem := datafile.Decode(diag.NewSource("copy.json", encoded))
			if problem != nil || !reflect.DeepEqual(actual, expected) {
				t.Fatalf("%s: actual %#v (%v), expected %#v", path, actual, problem, expected)
			}
			if _, isText := expected.(string); !isText && decimalPattern.MatchString(text) {
				decimal, _ := strconv.ParseFloat(text, 64)
				if number, _ := strconv.ParseFloat(strings.TrimSpace(string(encoded)), 64); number != decimal {
					t.Fatalf("%s: %s is read as %v", path, text, expected)
				}
			}
		}
	})
}
