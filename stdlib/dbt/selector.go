package dbt

import (
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

type nodeSet = map[*node]bool

const supportedSyntax = "use names, tag:, path:, + before or after, a space for a union and a comma for an intersection"

// criterionPattern captures the parents operator, the method, the value and the children operator.
var criterionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d*\+)?(?:([\w.]+):)?([^@+:]+)(\+\d*)?$`)
})

// selectNodes returns the union of includes, or every node if there are none, without the union of excludes.
func (m *manifest) selectNodes(includes, excludes []string) (nodeSet, error) {
	selected := nodeSet{}
	if len(includes) == 0 {
		for _, n := range m.nodes {
			selected[n] = true
		}
	}
	for _, term := range splitTerms(includes) {
		matches, err := m.evaluateIntersection(term)
		if err != nil {
			return nil, err
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("the selector %q matches no enabled node", term)
		}
		maps.Copy(selected, matches)
	}
	for _, term := range splitTerms(excludes) {
		matches, err := m.evaluateIntersection(term)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(selected, func(n *node, _ bool) bool { return matches[n] })
	}
	maps.DeleteFunc(selected, func(n *node, _ bool) bool { return n.isEmpty })
	return selected, nil
}

func splitTerms(selectors []string) []string { return strings.Fields(strings.Join(selectors, " ")) }

func (m *manifest) evaluateIntersection(term string) (intersection nodeSet, _ error) {
	for criterion := range strings.SplitSeq(term, ",") {
		matches, err := m.evaluateCriterion(criterion)
		if err != nil {
			return nil, fmt.Errorf("the selector %q is not supported: %w", term, err)
		}
		if intersection != nil {
			maps.DeleteFunc(matches, func(n *node, _ bool) bool { return !intersection[n] })
		}
		intersection = matches
	}
	return intersection, nil
}

// evaluateCriterion returns the nodes that criterion matches, and their tests, as in dbt's eager mode.
func (m *manifest) evaluateCriterion(criterion string) (nodeSet, error) {
	parts := criterionPattern().FindStringSubmatch(criterion)
	if parts == nil {
		return nil, fmt.Errorf("%q has an invalid form; %s", criterion, supportedSyntax)
	}
	isMatch, err := m.newMatcher(parts[2], parts[3])
	if err != nil {
		return nil, err
	}
	matches := nodeSet{}
	for _, n := range m.nodes {
		if isMatch(n) {
			matches[n] = true
		}
	}
	ancestors := findRelatives(matches, parts[1], func(n *node) []*node { return n.parents })
	descendants := findRelatives(matches, parts[4], func(n *node) []*node { return n.children })
	maps.Copy(matches, ancestors)
	maps.Copy(matches, descendants)
	for _, n := range m.nodes {
		if n.isTest() && slices.ContainsFunc(n.parents, func(parent *node) bool { return matches[parent] }) {
			matches[n] = true
		}
	}
	return matches, nil
}

// findRelatives returns the nodes that a graph operator, such as "+" or "2+", reaches from start.
func findRelatives(start nodeSet, operator string, getNeighbors func(*node) []*node) nodeSet {
	if operator == "" {
		return nil
	}
	maxDepth, err := strconv.Atoi(strings.Trim(operator, "+"))
	if err != nil {
		maxDepth = math.MaxInt
	}
	relatives := nodeSet{}
	frontier := slices.Collect(maps.Keys(start))
	for depth := 0; depth < maxDepth && len(frontier) > 0; depth++ {
		var next []*node
		for _, n := range frontier {
			for _, neighbor := range getNeighbors(n) {
				if !relatives[neighbor] {
					relatives[neighbor] = true
					next = append(next, neighbor)
				}
			}
		}
		frontier = next
	}
	return relatives
}

func (m *manifest) newMatcher(method, pattern string) (func(*node) bool, error) {
	switch {
	case !doublestar.ValidatePattern(pattern) || strings.ContainsAny(pattern, `{}\`):
		return nil, fmt.Errorf("%q is not a valid pattern", pattern)
	case method == "tag":
		return func(n *node) bool {
			return slices.ContainsFunc(n.tags, func(tag string) bool { return matchWildcards(pattern, tag) })
		}, nil
	case method == "path" || method == "" && strings.Contains(pattern, "/"):
		return m.newPathMatcher(path.Clean(pattern)), nil
	case method != "":
		return nil, fmt.Errorf("it has the method %s:; %s", method, supportedSyntax)
	case slices.Contains([]string{".sql", ".py", ".csv"}, strings.ToLower(path.Ext(pattern))):
		return nil, fmt.Errorf("%q is a file name; %s", pattern, supportedSyntax)
	}
	return func(n *node) bool {
		return n.resourceType != "source" && (matchName(pattern, n.fqn, n.dottedFQN, n.isVersioned) ||
			matchName(pattern, n.fqn[1:], n.dottedFQN[len(n.fqn[0])+1:], n.isVersioned))
	}, nil
}

// newPathMatcher matches the nodes that are defined in or under the paths of the root project that match pattern.
func (m *manifest) newPathMatcher(pattern string) func(*node) bool {
	isMatchByPath := map[string]bool{}
	for _, n := range m.nodes {
		if m.projectName != "" && n.packageName != m.projectName {
			continue
		}
		for _, prefix := range slices.Concat(listPathPrefixes(n.paths[0]), listPathPrefixes(n.paths[1])) {
			isMatchByPath[prefix] = doublestar.MatchUnvalidated(pattern, prefix)
		}
	}
	return func(n *node) bool {
		return isMatchByPath[n.paths[1]] ||
			slices.ContainsFunc(listPathPrefixes(n.paths[0]), func(prefix string) bool { return isMatchByPath[prefix] })
	}
}

// listPathPrefixes returns file and the directories that contain it.
func listPathPrefixes(file string) (prefixes []string) {
	for ; file != "" && file != "." && file != "/"; file = path.Dir(file) {
		prefixes = append(prefixes, file)
	}
	return prefixes
}

// matchName reports whether pattern is the name of a node, a dotted prefix of its fqn, or a glob of its whole fqn.
func matchName(pattern string, fqn []string, dottedFQN string, isVersioned bool) bool {
	last := len(fqn) - 1
	if isVersioned {
		parts := strings.Split(pattern, ".")
		suffix := strings.Join(parts[max(0, len(parts)-2):], "_")
		if fqn[last-1] == pattern || fqn[last-1]+"_"+fqn[last] == suffix {
			return true
		}
	} else if fqn[last] == pattern {
		return true
	}
	if strings.ContainsAny(pattern, "*?[]") {
		return matchWildcards(pattern, dottedFQN)
	}
	rest, hasPrefix := strings.CutPrefix(dottedFQN, pattern)
	return hasPrefix && (rest == "" || rest[0] == '.')
}

// matchWildcards is Python's fnmatch, in which a slash is an ordinary character.
func matchWildcards(pattern, text string) bool {
	return doublestar.MatchUnvalidated(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(text, "/", "\x00"))
}

// formatExactSelector returns a selector for dbt that matches only n. A plain fqn would also match the directory of
// the same name, whereas a glob must match the whole fqn, so its first character is written as a class.
func formatExactSelector(n *node) string {
	if n.resourceType == "source" {
		return "source:" + n.packageName + "." + selectorEscaper.Replace(n.name)
	}
	fqn := []rune(n.dottedFQN)
	return fmt.Sprintf("fqn:[%c]%s", fqn[0], selectorEscaper.Replace(string(fqn[1:])))
}

var selectorEscaper = strings.NewReplacer(" ", "?", ",", "?", "+", "[+]", "*", "[*]", "?", "[?]", "[", "[[]")
