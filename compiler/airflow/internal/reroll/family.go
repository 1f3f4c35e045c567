package reroll

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"dagc/lang"
)

const minFamilySize = 3

// candidate is a statement, or a part of a flow, that may become an iteration of a loop.
type candidate struct {
	pattern
	statement *statement
	text      string
	// isPart is set if text is the statement's flow for only one member of a list.
	isPart     bool
	isReplaced bool
	// name is the name that it declares, if any.
	name string
	// family is equal for candidates that can be the same statement of a loop, and key distinguishes them.
	family, key string
}

func newCandidate(s *statement, text string) *candidate {
	c := &candidate{pattern: scanPattern(text), statement: s, text: text}
	if index := slices.IndexFunc(c.pieces, func(p piece) bool { return p.kind == declaredName }); index >= 0 {
		c.name = c.pieces[index].text
	}
	return c
}

// createLoops replaces statements by each loop that shortens them and that isValid accepts.
func createLoops(statements []*statement, isValid func(*loop) bool) {
	var declarations, flows []*candidate
	chainNames := map[string]bool{}
	for _, s := range statements {
		task, isTask := s.syntax.(*lang.TaskDecl)
		_, isFlow := s.syntax.(*lang.Flow)
		if !isFlow && !s.isDag() && (!isTask || len(task.Params) > 0) {
			continue
		}
		if c := newCandidate(s, s.text); c.name != "" {
			declarations = append(declarations, c)
		} else if isFlow && !rerollChain(c, chainNames) {
			flows = append(flows, splitFlow(c)...)
		}
	}
	// Names that have nothing in common are rarely generated, so such a loop must save more lines.
	for _, pass := range []struct {
		listKeyRanges func(name string) [][2]int
		minSavedLines int
	}{
		{listProperRanges, 5},
		{func(name string) [][2]int { return [][2]int{{0, len(name)}} }, 20},
	} {
		assignFamilies(declarations, pass.listKeyRanges)
		assignFlowFamilies(flows, declarations)
		for _, families := range groupByKeys(slices.Concat(declarations, flows)) {
			if l := buildLoop(families); l.countSavedLines() >= pass.minSavedLines && isValid(l) {
				l.replaceStatements()
			}
		}
		declarations = slices.DeleteFunc(declarations, func(c *candidate) bool { return c.isReplaced })
		flows = slices.DeleteFunc(flows, func(c *candidate) bool { return c.isReplaced })
	}
}

// splitFlow returns a flow for each member of the only long list in flow, or else flow itself.
func splitFlow(flow *candidate) []*candidate {
	s := flow.statement
	lists := slices.DeleteFunc(slices.Clone(s.syntax.(*lang.Flow).Steps), func(step lang.Step) bool {
		return len(step.List) < minFamilySize
	})
	if len(lists) != 1 || slices.ContainsFunc(lists[0].List, func(member []lang.Step) bool { return len(member) != 1 }) {
		return []*candidate{flow}
	}
	textOffset := int(s.syntax.Span().End) - len(s.text)
	prefix := s.text[:int(lists[0].Span.Start)-textOffset]
	suffix := s.text[int(lists[0].Span.End)-textOffset:]
	var parts []*candidate
	for _, member := range lists[0].List {
		part := newCandidate(s, prefix+member[0].Span.Text()+suffix)
		part.isPart = true
		parts = append(parts, part)
	}
	s.remainder = func() string {
		var members []string
		for i, part := range parts {
			if !part.isReplaced {
				members = append(members, lists[0].List[i][0].Span.Text())
			}
		}
		switch len(members) {
		case 0:
			return ""
		case 1:
			return prefix + members[0] + suffix
		case len(parts):
			return s.text
		}
		return prefix + formatList(members) + suffix
	}
	return parts
}

// listProperRanges returns the ranges of name that start and end at word boundaries, except the whole.
func listProperRanges(name string) (ranges [][2]int) {
	var starts []int
	for offset := range len(name) + 1 {
		if !isWordBoundary(name, offset) {
			continue
		}
		for _, start := range starts {
			if isWordByte(name[offset-1]) && offset-start < len(name) {
				ranges = append(ranges, [2]int{start, offset})
			}
		}
		if offset < len(name) && isWordByte(name[offset]) {
			starts = append(starts, offset)
		}
	}
	return ranges
}

// assignFamilies selects the part of each name that is its key. It prefers large families and short keys.
func assignFamilies(declarations []*candidate, listKeyRanges func(name string) [][2]int) {
	shapeIndexes := map[string]int{}
	formatFamily := func(c *candidate, keyRange [2]int) string {
		return fmt.Sprint(shapeIndexes[c.shape], "\x00", c.name[:keyRange[0]], "\x00", c.name[keyRange[1]:])
	}
	sizes := map[string]int{}
	for i, c := range declarations {
		shapeIndexes[c.shape] = cmp.Or(shapeIndexes[c.shape], i+1)
		for _, keyRange := range listKeyRanges(c.name) {
			sizes[formatFamily(c, keyRange)]++
		}
	}
	for _, c := range declarations {
		c.family = ""
		minCost := math.Inf(1)
		for _, keyRange := range listKeyRanges(c.name) {
			family := formatFamily(c, keyRange)
			// A byte of the loop's body counts as much as this many bytes of its data.
			const bodyWeight = 4
			cost := bodyWeight*float64(len(c.shape))/float64(sizes[family]) + float64(keyRange[1]-keyRange[0])
			if sizes[family] >= minFamilySize && cost < minCost {
				minCost = cost
				c.family = family
				c.key = c.name[keyRange[0]:keyRange[1]]
			}
		}
	}
}

// assignFlowFamilies gives each flow the key of the first task that it names from a family.
func assignFlowFamilies(flows, declarations []*candidate) {
	members := map[string]*candidate{}
	for _, c := range declarations {
		if c.family != "" {
			members[c.name] = c
		}
	}
	for _, flow := range flows {
		signature := []string{flow.shape}
		flow.key = ""
		for _, p := range flow.pieces {
			if member := members[p.text]; p.kind == flowName && member != nil {
				signature = append(signature, member.family)
				flow.key = cmp.Or(flow.key, member.key)
			} else if p.kind == flowName {
				signature = append(signature, p.text)
			}
		}
		flow.family = ""
		if flow.key != "" {
			flow.family = strings.Join(signature, "\x01")
		}
	}
}

// groupByKeys returns the sets of families that have the same keys. The families of a set are in one key order.
func groupByKeys(candidates []*candidate) [][][]*candidate {
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.family == "" })
	families := groupInOrder(candidates, func(c *candidate) string { return c.family })
	families = slices.DeleteFunc(families, func(family []*candidate) bool { return len(family) < minFamilySize })
	sets := groupInOrder(families, func(family []*candidate) string {
		var keys []string
		for _, c := range family {
			keys = append(keys, c.key)
		}
		slices.Sort(keys)
		return strings.Join(keys, "\x00")
	})
	for _, set := range sets {
		keyIndexes := map[string]int{}
		for i, c := range set[0] {
			keyIndexes[c.key] = i
		}
		for _, family := range set {
			slices.SortStableFunc(family, func(a, b *candidate) int { return keyIndexes[a.key] - keyIndexes[b.key] })
		}
	}
	return sets
}

// groupInOrder groups items by getKey, in order of first appearance.
func groupInOrder[T any](items []T, getKey func(T) string) (groups [][]T) {
	indexes := map[string]int{}
	for _, item := range items {
		key := getKey(item)
		if _, isKnown := indexes[key]; !isKnown {
			indexes[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[indexes[key]] = append(groups[indexes[key]], item)
	}
	return groups
}
