package reroll

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// column contains one text for each iteration of a loop.
type column struct {
	values []string
	// isSource is set if the values are expressions, and not the contents of strings.
	isSource bool
	label    string
	// terms is set if the column is a concatenation of others. Otherwise it is a constant or a variable.
	terms []*column
	// unpadded is set if the values are those of this int variable with leading zeros.
	unpadded *column
	// reference is the expression that reads a variable.
	reference string
}

func (c *column) isConstant() bool {
	return !slices.ContainsFunc(c.values, func(value string) bool { return value != c.values[0] })
}

// slice returns the column without the first prefixLength and the last suffixLength bytes of each value.
func (c *column) slice(prefixLength, suffixLength int) *column {
	result := &column{label: c.label}
	for _, value := range c.values {
		result.values = append(result.values, value[prefixLength:len(value)-suffixLength])
	}
	return result
}

func newConstantColumn(text string) *column { return &column{values: []string{text}} }

// listLeaves returns the constants and variables whose concatenation is c.
func (c *column) listLeaves() (leaves []*column) {
	if c.terms == nil {
		return []*column{c}
	}
	for _, term := range c.terms {
		leaves = append(leaves, term.listLeaves()...)
	}
	return leaves
}

// findTextVariable returns the string variable that is equal to c, or nil if there is none.
func (c *column) findTextVariable() *column {
	for _, leaf := range c.listLeaves() {
		if leaf.reference != "" && !leaf.isSource && slices.Equal(leaf.values, c.values) {
			return leaf
		}
	}
	return nil
}

// split divides a column of text at each of separators that all its values contain equally often, and then
// separates the common prefix and suffix.
func (c *column) split(separators string) {
	switch {
	case c.isSource || c.isConstant():
		return
	case separators == "":
		c.splitAffixes()
		return
	}
	separator := separators[:1]
	parts := make([]*column, strings.Count(c.values[0], separator)+1)
	for i := range parts {
		parts[i] = &column{label: c.label}
	}
	for _, value := range c.values {
		if strings.Count(value, separator)+1 != len(parts) {
			c.splitAffixes()
			return
		}
		for i, text := range strings.Split(value, separator) {
			parts[i].values = append(parts[i].values, text)
		}
	}
	for _, part := range parts {
		part.split(separators[1:])
		c.terms = append(c.terms, part, newConstantColumn(separator))
	}
	c.terms = c.terms[:len(c.terms)-1]
}

func (c *column) splitAffixes() {
	first := c.values[0]
	prefix := first
	for slices.ContainsFunc(c.values, func(value string) bool {
		return !strings.HasPrefix(value, prefix) || !isWordBoundary(value, len(prefix))
	}) {
		prefix = prefix[:len(prefix)-1]
	}
	suffix := first[len(prefix):]
	for slices.ContainsFunc(c.values, func(value string) bool {
		return !strings.HasSuffix(value[len(prefix):], suffix) || !isWordBoundary(value, len(value)-len(suffix))
	}) {
		suffix = suffix[1:]
	}
	c.terms = []*column{newConstantColumn(prefix), c.slice(len(prefix), len(suffix)), newConstantColumn(suffix)}
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isWordByte(b byte) bool {
	return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' || b >= utf8.RuneSelf
}

// isWordBoundary reports whether offset is outside every run of letters and every run of digits in text.
func isWordBoundary(text string, offset int) bool {
	if offset == 0 || offset == len(text) {
		return true
	}
	previous := text[offset-1]
	next := text[offset]
	return !isWordByte(previous) || !isWordByte(next) || isDigit(previous) != isDigit(next)
}

// selectVariables returns the leaves of columns that are variables, and defines the other leaves by them.
func selectVariables(columns []*column) (variables []*column) {
	var leaves []*column
	sizes := map[*column]int{}
	for _, c := range columns {
		for _, leaf := range c.listLeaves() {
			if !leaf.isConstant() {
				leaves = append(leaves, leaf)
				sizes[leaf] = len(strings.Join(leaf.values, ""))
			}
		}
	}
	// A concatenation is longer than its terms.
	sortedLeaves := slices.Clone(leaves)
	slices.SortStableFunc(sortedLeaves, func(a, b *column) int { return cmp.Compare(sizes[a], sizes[b]) })
	for _, leaf := range sortedLeaves {
		if leaf.terms = leaf.decompose(variables); leaf.terms == nil {
			variables = append(variables, leaf)
		}
	}
	return slices.DeleteFunc(leaves, func(leaf *column) bool { return leaf.terms != nil })
}

// containsOnlyInts reports whether each value is an int as the language prints it, and so is both text and source.
func (c *column) containsOnlyInts() bool {
	return !slices.ContainsFunc(c.values, func(value string) bool {
		number, err := strconv.Atoi(value)
		return err != nil || strconv.Itoa(number) != value
	})
}

// decompose returns the variables and constants whose concatenation is c, or nil if there are none.
func (c *column) decompose(variables []*column) (terms []*column) {
	for _, variable := range variables {
		if slices.Equal(variable.values, c.values) && (variable.isSource == c.isSource || c.containsOnlyInts()) {
			return []*column{variable}
		}
	}
	if c.isSource {
		return nil
	}
	for _, variable := range variables {
		if variable.containsOnlyInts() && slices.EqualFunc(variable.values, c.values, func(number, text string) bool {
			return fmt.Sprintf("%0*s", len(c.values[0]), number) == text
		}) {
			variable.label = "number"
			return []*column{{values: c.values, unpadded: variable}}
		}
	}
	remaining := slices.Clone(c.values)
	consumePrefixes := func(getPrefix func(row int) string) bool {
		for row, value := range remaining {
			if !strings.HasPrefix(value, getPrefix(row)) {
				return false
			}
		}
		for row := range remaining {
			remaining[row] = remaining[row][len(getPrefix(row)):]
		}
		return true
	}
	findTerm := func() *column {
		for _, variable := range slices.Backward(variables) {
			if !variable.isSource && consumePrefixes(func(row int) string { return variable.values[row] }) {
				return variable
			}
		}
		_, size := utf8.DecodeRuneInString(remaining[0])
		if text := remaining[0][:size]; size > 0 && consumePrefixes(func(int) string { return text }) {
			return newConstantColumn(text)
		}
		return nil
	}
	for slices.ContainsFunc(remaining, func(value string) bool { return value != "" }) {
		term := findTerm()
		if term == nil {
			return nil
		}
		terms = append(terms, term)
	}
	return terms
}
