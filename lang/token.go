package lang

import "dagc/lang/diag"

// Kind is the class of a token.
type Kind uint8

// The kinds of token. Keywords are contextual, so they are words like any other.
const (
	Word Kind = iota + 1
	Number
	DurationLiteral
	StringLiteral
	Punct
	// TypeMark is the `<` or `>` of `list<T>` and `map<T>`, or the `?` of `T?`.
	TypeMark
	// Pointer is `#`, `#index` or `#acc` in a predicate.
	Pointer
	Comment
	// Invalid is text for which an error has been reported.
	Invalid
)

// Token is one token. A closing bracket that error recovery inserted has an empty span.
type Token struct {
	Span diag.Span
	Text string
	// Literal is set for a string.
	Literal *Literal
	// Match is the index of the other bracket of a pair, in the same list.
	Match int32
	Kind  Kind
	// StartsLine is true if the token is the first on its line.
	StartsLine bool
}

// Is reports whether t is this word or punctuation.
func (t *Token) Is(text string) bool { return t.Text == text && t.Kind != StringLiteral }

func (t *Token) isName() bool { return t.Kind == Word || t.Kind == StringLiteral }

// Opens reports whether t is an opening bracket.
func (t *Token) Opens() bool { return t.Is("(") || t.Is("[") || t.Is("{") }

// Closes reports whether t is a closing bracket.
func (t *Token) Closes() bool { return t.Is(")") || t.Is("]") || t.Is("}") }

// endsOperand reports whether tokens[i] can be the last token of an operand. A
// word such as `in` can if it does not itself follow one, since it is then a name.
func endsOperand(tokens []Token, i int) bool {
	if i > 0 && tokens[i].Kind == Word && (tokens[i-1].Is(">>") || tokens[i-1].Is("<<") || tokens[i-1].Is(".")) {
		return true
	}
	isOperandEnd := true
	for ; i >= 0 && tokens[i].Kind == Word && isInfixWord(tokens[i].Text); i-- {
		if tokens[i].Text != "not" {
			isOperandEnd = !isOperandEnd
		} else if i+1 == len(tokens) || !isNegatable(tokens[i+1].Text) {
			return !isOperandEnd
		}
	}
	previous := i >= 0 && (tokens[i].Kind != Punct && !tokens[i].Is("<") || tokens[i].Closes())
	return isOperandEnd == previous
}

func isInfixWord(word string) bool {
	return word == "and" || word == "or" || word == "not" || isNegatable(word)
}

func isNegatable(word string) bool {
	switch word {
	case "in", "matches", "contains", "startsWith", "endsWith":
		return true
	}
	return false
}

// Literal is the content of a string token.
type Literal struct {
	// Text contains the segments around the interpolations, with escapes decoded and a block's indentation
	// removed. It has one more element than there are interpolations.
	Text           []string
	Interpolations []Interpolation
	// Verbatim is the whole content, for a key that is not interpolated, such as `python`.
	Verbatim string
	// InterpolationErrors contains the errors that apply only if the string is interpolated.
	InterpolationErrors diag.List
	// Start is the offset in the source of the content's first character.
	Start int
	// mappings contains the source offset of each contiguous range of Text.
	mappings []offsetMapping
}

// Interpolation is a `{{ }}` in a string.
type Interpolation struct {
	// Span includes the braces.
	Span   diag.Span
	Tokens []Token
}

type offsetMapping struct{ segment, index, offset int }

// Offset returns the source offset of Text[segment][index].
func (l *Literal) Offset(segment, index int) int {
	offset := l.Start + index
	for _, m := range l.mappings {
		if m.segment == segment && m.index <= index {
			offset = m.offset + index - m.index
		}
	}
	return offset
}
