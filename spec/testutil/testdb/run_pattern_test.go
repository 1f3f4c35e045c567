package testdb

import (
	"slices"
	"testing"
)

func TestFindUnmatchedAlternatives_ReportsEachUnusedAlternative(t *testing.T) {
	const output = "=== RUN   TestA\n=== RUN   TestA/one\n=== RUN   TestA/two\n=== RUN   TestB\nPASS\n"
	for pattern, expected := range map[string][]string{
		".":                            nil,
		"^TestA$/^(one|two)$|^TestB$":  nil,
		"^TestA$/^(one|gone)$|^TestB$": {"^TestA$/^gone$"},
		"^TestA$/^(one|two)$|^TestC$":  {"^TestC$"},
		"^TestB$/one":                  {"^TestB$/one"},
	} {
		if actual := findUnmatchedAlternatives(pattern, output); !slices.Equal(actual, expected) {
			t.Errorf("pattern %q: actual %q, expected %q", pattern, actual, expected)
		}
	}
}
