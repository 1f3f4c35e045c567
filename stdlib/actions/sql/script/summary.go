package script

import (
	"strings"

	"dagc/stdlib/value"
)

// maxSummaryRunes is the length at which a summary is truncated.
const maxSummaryRunes = 80

// Summarize returns the start of s on one line, with each interpolated identifier by name and ? for each value.
// It applies mask before it truncates the text or collapses whitespace.
func (s Statement) Summarize(mask func(string) string) string {
	line := []rune(strings.Join(strings.Fields(mask(s.outline)), " "))
	if len(line) > maxSummaryRunes {
		return string(line[:maxSummaryRunes]) + "…"
	}
	return string(line)
}

// buildOutline returns the text of ts without comments and without interpolated values other than identifiers.
func buildOutline(ts tokens, interpolations []interpolation) string {
	var outline strings.Builder
	for _, t := range ts {
		if t.leadingTrivia != "" {
			outline.WriteByte(' ')
		}
		interpolations = interpolations[strings.Count(t.leadingTrivia, placeholder):]
		segments := strings.Split(t.text, placeholder)
		outline.WriteString(segments[0])
		for _, segment := range segments[1:] {
			text := "?"
			if identifier, ok := interpolations[0].value.(value.Ident); ok {
				text = strings.Join(identifier, ".")
			}
			interpolations = interpolations[1:]
			outline.WriteString(text + segment)
		}
		if outline.Len() > 8*maxSummaryRunes {
			break
		}
	}
	return outline.String()
}
