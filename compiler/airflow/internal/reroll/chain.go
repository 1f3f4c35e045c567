package reroll

import (
	"fmt"

	"dagc/lang"
)

// rerollChain replaces a long flow of single tasks by a loop over their keys, and reports whether it did.
// usedNames contains the names of the block's other chains.
func rerollChain(flow *candidate, usedNames map[string]bool) bool {
	const minLength = 16
	var names []string
	for _, p := range flow.pieces {
		if p.kind == flowName {
			names = append(names, p.text)
		} else if p.text != ">>" {
			return false
		}
	}
	if len(names) < minLength {
		return false
	}
	// The first and the last task are often not generated, so their edges stay outside the loop.
	last := len(names) - 1
	inner := &column{values: names[1:last]}
	inner.splitAffixes()
	prefix := escapeText(inner.terms[0].values[0])
	keys := inner.terms[1]
	suffix := escapeText(inner.terms[2].values[0])
	if prefix+suffix == "" {
		return false
	}
	keys.isSource = keys.containsOnlyInts()
	s := flow.statement
	steps := s.syntax.(*lang.Flow).Steps
	formatEdge := func(index int) string { return steps[index].Span.Text() + " >> " + steps[index+1].Span.Text() }
	list := reserveName("chain", usedNames)
	s.text = fmt.Sprintf(`let %[1]s = %[2]s
%[3]s
for index in 1..len(%[1]s) - 1 { "%[4]s{{ %[1]s[index - 1] }}%[5]s" >> "%[4]s{{ %[1]s[index] }}%[5]s" }
%[6]s`, list, keys.formatValues(), formatEdge(0), prefix, suffix, formatEdge(last-1))
	return true
}
