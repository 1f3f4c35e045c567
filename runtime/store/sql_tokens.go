package store

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// sqlToken is a keyword, identifier, literal or operator, or a parenthesized group of tokens.
type sqlToken struct {
	// text is empty for a group.
	text  string
	group sqlTokens
}

// sqlTokens is a statement, or a part of one. Its methods do not descend into groups.
type sqlTokens []sqlToken

// sqlTokenPattern matches a comment, a quoted token, a possibly qualified word, an operator or one character.
var sqlTokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("--.*|(?:'[^']*')+|\"[^\"]*\"|[\\w.@`]+|[<>=!|]+|\\S")
})

// parseSQL splits source into tokens and drops its comments. It encloses in backticks each lower-case word other
// than a function's name, so that no identifier can be one of MySQL's reserved words.
func parseSQL(source string) sqlTokens {
	stack := []sqlTokens{nil}
	for _, span := range sqlTokenPattern().FindAllStringIndex(source, -1) {
		token := sqlToken{text: source[span[0]:span[1]]}
		switch first := token.text[0]; {
		case strings.HasPrefix(token.text, "--"):
			continue
		case first == '(':
			stack = append(stack, nil)
			continue
		case first == ')' && len(stack) > 1:
			token = newGroup(stack[len(stack)-1])
			stack = stack[:len(stack)-1]
		case 'a' <= first && first <= 'z' && strings.HasPrefix(source[span[1]:], "("):
			token.text = strings.ToUpper(token.text)
		case 'a' <= first && first <= 'z':
			token.text = strings.TrimSuffix("`"+strings.ReplaceAll(token.text, ".", "`.`")+"`", "``")
		}
		stack[len(stack)-1] = append(stack[len(stack)-1], token)
	}
	return slices.Concat(stack...)
}

func newGroup(tokens sqlTokens) sqlToken { return sqlToken{group: tokens} }

// newFragment returns a token that is rendered as text, which is not translated further.
func newFragment(text string) sqlToken { return sqlToken{text: text} }

func (t sqlToken) String() string {
	if t.text == "" {
		return "(" + t.group.String() + ")"
	}
	return t.text
}

// String omits the space before a group, which MySQL rejects after the name of some functions.
func (tokens sqlTokens) String() string {
	var text strings.Builder
	for index, token := range tokens {
		if index > 0 && token.text != "" && token.text != "," {
			text.WriteByte(' ')
		}
		text.WriteString(token.String())
	}
	return text.String()
}

// getText returns the text of the token at index, or "" for a group or an index out of range.
func (tokens sqlTokens) getText(index int) string {
	if index < 0 || index >= len(tokens) {
		return ""
	}
	return tokens[index].text
}

// hasPrefix reports whether tokens starts with words.
func (tokens sqlTokens) hasPrefix(words ...string) bool {
	for index, word := range words {
		if tokens.getText(index) != word {
			return false
		}
	}
	return true
}

// cut returns the tokens before and after the first occurrence of the sequence words.
func (tokens sqlTokens) cut(words ...string) (before, after sqlTokens, found bool) {
	for index := range tokens {
		if tokens[index:].hasPrefix(words...) {
			return slices.Clip(tokens[:index]), tokens[index+len(words):], true
		}
	}
	return tokens, nil, false
}

func (tokens sqlTokens) contains(words ...string) bool {
	_, _, found := tokens.cut(words...)
	return found
}

// remove returns tokens without the first occurrence of the sequence words.
func (tokens sqlTokens) remove(words ...string) (remainder sqlTokens, found bool) {
	before, after, found := tokens.cut(words...)
	return slices.Concat(before, after), found
}

// split returns the parts of tokens between separators. A trailing separator adds no part.
func (tokens sqlTokens) split(separator string) (parts []sqlTokens) {
	for len(tokens) > 0 {
		var part sqlTokens
		part, tokens, _ = tokens.cut(separator)
		parts = append(parts, part)
	}
	return parts
}
