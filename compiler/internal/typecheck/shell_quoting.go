package typecheck

import "slices"

// undoesQuote reports whether a string puts the result of quote() where a
// shell would not read it as a quoted word: inside other quotes, or after a
// backslash. The string is made of text with interpolations between.
func undoesQuote(text []string, interpolations []*Operand) bool {
	if !slices.ContainsFunc(interpolations, func(interpolation *Operand) bool { return interpolation.Quoted }) {
		return false
	}
	var open rune
	escaped := false
	for i, interpolation := range interpolations {
		for _, r := range text[i] {
			switch {
			case escaped:
				escaped = false
			case r == '\\' && open != '\'':
				escaped = true
			case r == open:
				open = 0
			case open == 0 && (r == '\'' || r == '"' || r == '`'):
				open = r
			}
		}
		if interpolation.Quoted && !interpolation.IsConstant && (open != 0 || escaped) {
			return true
		}
		escaped = false
	}
	return false
}
