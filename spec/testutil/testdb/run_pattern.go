package testdb

import (
	"regexp"
	"slices"
	"strings"
)

var (
	groupPattern   = regexp.MustCompile(`\(([^()]*)\)`)
	runLinePattern = regexp.MustCompile(`(?m)^=== RUN +(\S+)$`)
)

// findUnmatchedAlternatives returns the alternatives of pattern (as in go test -run) that match no test started in
// output, the output of go test -v. In pattern, parentheses and | may only express alternation.
func findUnmatchedAlternatives(pattern, output string) []string {
	runLines := runLinePattern.FindAllStringSubmatch(output, -1)
	return slices.DeleteFunc(expandAlternatives(pattern), func(alternative string) bool {
		return slices.ContainsFunc(runLines, func(line []string) bool { return matchesTestName(alternative, line[1]) })
	})
}

// expandAlternatives returns the distinct patterns without alternation whose union is pattern, sorted.
func expandAlternatives(pattern string) []string {
	group := groupPattern.FindStringSubmatchIndex(pattern)
	if group == nil {
		return strings.Split(pattern, "|")
	}
	var alternatives []string
	for branch := range strings.SplitSeq(pattern[group[2]:group[3]], "|") {
		alternatives = append(alternatives, expandAlternatives(pattern[:group[0]]+branch+pattern[group[1]:])...)
	}
	slices.Sort(alternatives)
	return slices.Compact(alternatives)
}

// matchesTestName reports whether each slash-separated element of pattern matches that element of name.
func matchesTestName(pattern, name string) bool {
	nameElements := strings.Split(name, "/")
	for i, element := range strings.Split(pattern, "/") {
		if i >= len(nameElements) || !regexp.MustCompile(element).MatchString(nameElements[i]) {
			return false
		}
	}
	return true
}
