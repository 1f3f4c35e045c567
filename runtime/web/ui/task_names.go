package ui

import (
	"html/template"
	"slices"
	"strings"
	"unicode"
)

// renderTaskName renders name as spans. Those in which it differs from one of allNames have the class `distinct`, so
// that the style sheet truncates the others first.
func renderTaskName(name string, allNames []string) template.HTML {
	const maxUntruncatedRunes = 6 // An ellipsis would make such a span hardly shorter.
	if len(name) <= maxUntruncatedRunes {
		return template.HTML(`<span class="distinct">` + template.HTMLEscapeString(name) + `</span>`)
	}
	var out strings.Builder
	characters := []rune(name)
	isDistinct := findDistinctCharacters(name, allNames)
	for start, end := 0, 1; end <= len(characters); end++ {
		if end < len(characters) && isDistinct[end] == isDistinct[start] {
			continue
		}
		if isDistinct[start] || end-start <= maxUntruncatedRunes {
			out.WriteString(`<span class="distinct">`)
		} else {
			out.WriteString(`<span>`)
		}
		out.WriteString(template.HTMLEscapeString(string(characters[start:end])) + `</span>`)
		start = end
	}
	return template.HTML(out.String())
}

// findDistinctCharacters returns, for each rune of name, whether it is in a word where name first differs from one
// of allNames. Of a long word it includes only the runes near the difference.
func findDistinctCharacters(name string, allNames []string) []bool {
	const maxRunesBefore, maxRunesAfter = 4, 10
	isDifferenceAt := make([]bool, len(name))
	for _, other := range allNames {
		offset := 0
		for offset < len(name) && offset < len(other) && name[offset] == other[offset] {
			offset++
		}
		if other != name {
			isDifferenceAt[min(offset, len(name)-1)] = true // If name is a prefix of other, its end differs.
		}
	}
	characters := []rune(name)
	isInWord := func(index int) bool {
		return index >= 0 && index < len(characters) && (unicode.IsLetter(characters[index]) || unicode.IsDigit(characters[index]))
	}
	isDistinct := make([]bool, len(characters))
	offset := 0
	for index, character := range characters {
		size := len(string(character))
		if slices.Contains(isDifferenceAt[offset:offset+size], true) {
			isDistinct[index] = true
			for i := index - 1; isInWord(i) && i >= index-maxRunesBefore; i-- {
				isDistinct[i] = true
			}
			for i := index + 1; isInWord(i) && i <= index+maxRunesAfter; i++ {
				isDistinct[i] = true
			}
		}
		offset += size
	}
	return isDistinct
}
