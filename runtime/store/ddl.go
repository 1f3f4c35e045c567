package store

import (
	"strings"
	"unicode"
)

// ddlReplacement translates one phrase of the migrations, which are written for SQLite.
type ddlReplacement struct {
	// from is a sequence of upper-case keywords and of names. Any white space may separate them in a script.
	from, to string
}

// translateDDL applies replacements to the whole words of script, except in -- comments and string literals.
// Where several match at one position, the first applies.
func translateDDL(script string, replacements []ddlReplacement) string {
	var translated strings.Builder
	for script != "" {
		length := measureToken(script)
		token, remainder := script[:length], script[length:]
		for _, replacement := range replacements {
			if afterPhrase, found := cutPhrase(script, replacement.from); found {
				token, remainder = replacement.to, afterPhrase
				break
			}
		}
		translated.WriteString(token)
		script = remainder
	}
	return translated.String()
}

// cutPhrase returns script without the leading words of phrase, and reports whether it starts with them.
func cutPhrase(script, phrase string) (remainder string, found bool) {
	for i, word := range strings.Fields(phrase) {
		if i > 0 {
			script = strings.TrimLeftFunc(script, unicode.IsSpace)
		}
		if script == "" || script[:measureToken(script)] != word {
			return "", false
		}
		script = script[len(word):]
	}
	return script, true
}

// measureToken returns the length of the comment, string literal, word or single byte that starts the
// non-empty script.
func measureToken(script string) int {
	if strings.HasPrefix(script, "--") {
		comment, _, _ := strings.Cut(script, "\n")
		return len(comment)
	}
	if script[0] == '\'' {
		_, afterLiteral, _ := strings.Cut(script[1:], "'")
		return len(script) - len(afterLiteral)
	}
	afterWord := strings.TrimLeftFunc(script, func(r rune) bool {
		return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
	})
	return max(1, len(script)-len(afterWord))
}
