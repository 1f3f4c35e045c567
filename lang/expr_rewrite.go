package lang

import "slices"

// exprRewriter rewrites an expression for expr's parser, which determines its structure. Every name, string
// and duration becomes the name `v`, and syntax that expr lacks (`each`, named arguments, `as`, a block of
// keys) is stored separately. Each offset in text maps back to its token.
type exprRewriter struct {
	*parser
	text []byte
	// tokenOffsets contains the offset in text of each written token, and tokenIndexes its index.
	tokenOffsets, tokenIndexes []int
	// afterOperand is true if the last written token ends an operand.
	afterOperand bool
	// args and suffixes contain the syntax that expr lacks, by the index of the call's `(`.
	args     map[int][]Arg
	suffixes map[int]*Call
	// groupingBrackets contains the indexes of the opening brackets that only group.
	groupingBrackets map[int]bool
}

func (s *exprRewriter) writeToken(i int, text string, endsOperand bool) {
	s.tokenOffsets = append(s.tokenOffsets, len(s.text))
	s.tokenIndexes = append(s.tokenIndexes, i)
	s.text = append(append(s.text, text...), ' ')
	s.afterOperand = endsOperand
}

// findTokenIndex returns the index of the token that was written at offset.
func (s *exprRewriter) findTokenIndex(offset int) int {
	index, found := slices.BinarySearch(s.tokenOffsets, offset)
	if !found {
		index--
	}
	return s.tokenIndexes[max(index, 0)]
}

func (s *exprRewriter) hasTextAt(i, to int, text string) bool { return i < to && s.tokens[i].Is(text) }

func (s *exprRewriter) hasNameAt(i, to int) bool { return i < to && s.tokens[i].isName() }

// writeRange writes tokens[from:to].
func (s *exprRewriter) writeRange(from, to int) {
	inIf := false
	for i := from; i < to; i++ {
		t := &s.tokens[i]
		isProperty := i > from && (s.tokens[i-1].Is(".") || s.tokens[i-1].Is("?."))
		switch {
		case t.Is("(") && s.afterOperand:
			i = s.writeCall(i, to, inIf)
		case t.Opens():
			s.writeBrackets(i, inIf)
			i = int(t.Match)
		case t.Kind == Word && !isProperty && s.isKeyword(i, to):
			inIf = inIf || t.Is("if")
			s.writeToken(i, t.Text, false)
		case t.Kind == Word || t.Kind == StringLiteral || t.Kind == DurationLiteral || t.Kind == Pointer:
			s.writeToken(i, "v", true)
		case t.Kind == Number:
			s.writeToken(i, t.Text, true)
		case t.Is(".") && !s.afterOperand:
			s.writeToken(i, "v", true) // `.name` is short for `#.name`.
			s.writeToken(i, ".", false)
		case t.Is("&"):
			s.writeToken(i, "&&", false)
		case t.Is("|") && !s.isPipe(i, to):
			s.writeToken(i, "||", false)
		default:
			s.writeToken(i, t.Text, false)
		}
	}
}

// isPipe distinguishes `x | f()` from the `|` between assets.
func (s *exprRewriter) isPipe(i, to int) bool {
	return s.hasNameAt(i+1, to) && s.hasTextAt(i+2, to, "(") && !s.hasTextAt(i+1, to, "asset")
}

func (s *exprRewriter) isKeyword(i, to int) bool {
	switch word := s.tokens[i].Text; {
	case s.afterOperand:
		return isInfixWord(word) || word == "else"
	case word == "not" || word == "if":
		isCall := s.hasTextAt(i+1, to, "(") && s.hasTextAt(i+2, to, ")")
		return i+1 < to && !s.hasTextAt(i+1, to, ":") && !s.hasTextAt(i+1, to, ".") && !isCall
	case word == "let":
		return s.hasNameAt(i+1, to)
	default:
		return isNegatable(word) && i > 1 && s.tokens[i-1].Is("not") && endsOperand(s.tokens, i-2)
	}
}

func (s *exprRewriter) writeBrackets(openIndex int, inIf bool) {
	end := int(s.tokens[openIndex].Match)
	left, right := s.tokens[openIndex].Text, s.tokens[end].Text
	isBody := inIf && (s.afterOperand || s.tokens[openIndex-1].Is("else"))
	if left == "{" && !isBody && s.isPredicate(openIndex, end) {
		left, right = "(", ")"
	}
	if left == "(" || left == "{" && isBody {
		if s.groupingBrackets == nil {
			s.groupingBrackets = map[int]bool{}
		}
		s.groupingBrackets[openIndex] = true
	}
	s.writeToken(openIndex, left, false)
	s.writeRange(openIndex+1, end)
	s.writeToken(end, right, true)
}

// isPredicate distinguishes the argument `{# > 0}` from a record.
func (s *exprRewriter) isPredicate(openIndex, end int) bool {
	if openIndex == 0 || !s.tokens[openIndex-1].Is(",") && !s.tokens[openIndex-1].Is("(") || openIndex+1 == end {
		return false
	}
	afterKey := openIndex + 2
	if s.tokens[openIndex+1].Is("(") {
		afterKey = int(s.tokens[openIndex+1].Match) + 1
	}
	return !s.hasTextAt(afterKey, end, ":") && !s.hasTextAt(afterKey, end, "=")
}

// writeCall writes the argument list at openIndex, and returns the index of the call's last token.
func (s *exprRewriter) writeCall(openIndex, to int, inIf bool) int {
	end := int(s.tokens[openIndex].Match)
	var args []Arg
	s.writeToken(openIndex, "(", false)
	for from := openIndex + 1; from < end; {
		next := from
		for next < end && !s.tokens[next].Is(",") {
			if s.tokens[next].Opens() {
				next = int(s.tokens[next].Match)
			}
			next++
		}
		var arg Arg
		if s.tokens[from].Kind == Word && s.hasTextAt(from+1, next, "=") {
			arg.Name = s.buildIdent(from)
			from += 2
		}
		if s.hasTextAt(from, next, "each") && from+1 < next && (s.tokens[from+1].Kind != Punct || s.tokens[from+1].Opens()) {
			arg.Each = s.tokens[from].Span
			from++
		}
		args = append(args, arg)
		s.writeRange(from, next)
		if next < end {
			s.writeToken(next, ",", false)
		}
		from = next + 1
	}
	s.writeToken(end, ")", true)
	if s.args == nil {
		s.args = map[int][]Arg{}
		s.suffixes = map[int]*Call{}
	}
	suffix := &Call{}
	if s.hasTextAt(end+1, to, "as") && s.hasNameAt(end+2, to) {
		end += 2
		suffix.As = s.buildName(end)
	}
	if s.hasTextAt(end+1, to, "{") && !inIf {
		suffix.Keys = s.parseBlock(end + 1)
		end = int(s.tokens[end+1].Match)
	}
	suffix.span = s.span(openIndex, end+1)
	s.args[openIndex] = args
	s.suffixes[openIndex] = suffix
	return end
}
