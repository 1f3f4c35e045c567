package reroll

import (
	"slices"
	"strings"

	"dagc/lang"
)

// pieceKind determines how a loop variable is substituted for a piece.
type pieceKind byte

const (
	// fixedSource is equal in all the statements of a family.
	fixedSource pieceKind = iota
	// constantValue is the source of a number, a duration, a bool, a loop's list or a string in single quotes.
	constantValue
	// quotedText is the decoded text between the interpolations of a "…" string.
	quotedText
	// blockText is the source between the interpolations of a fenced block.
	blockText
	// declaredName is the name that a declaration or `as` introduces.
	declaredName
	// flowName is the name of a task or group as a step of a flow.
	flowName
	// taskReference is the name of a task in an expression.
	taskReference
	// taskCall is a task's name with empty parentheses, which is its output.
	taskCall
)

var (
	// codeKeys are the keys in which an interpolation is data unless it is raw().
	codeKeys = []string{"bash", "sql", "http"}
	// fixedKeys are the keys that select what a task executes, and so must be equal in a family.
	fixedKeys = []string{"python", "python_callable", "operator"}
)

// piece is a token, or a part of a string.
type piece struct {
	kind pieceKind
	// layout is the white space and the comments before the piece.
	layout string
	// text is what the statements of a family are compared by, and source is how it is written.
	text, source string
	// label is the nearest key, field or parameter name before the piece.
	label  string
	isCode bool
}

// pattern is a statement as a sequence of pieces.
type pattern struct {
	pieces []piece
	// shape is equal for statements that differ only in the text of pieces other than fixedSource.
	shape string
	// words contains the identifiers that a loop variable must not shadow.
	words []string
}

// patternScanner converts the tokens of one statement to a pattern.
type patternScanner struct {
	pattern
	source string
	offset int
	// nameKinds maps the offset of each name token to its kind.
	nameKinds  map[int]pieceKind
	key, label string
}

func scanPattern(text string) pattern {
	file := parseSource(text)
	s := &patternScanner{source: text, nameKinds: map[int]pieceKind{}}
	s.findNames(file.Stmts)
	s.scanTokens(file.Tokens)
	var shape strings.Builder
	for _, p := range s.pieces {
		shape.WriteByte(byte(p.kind))
		// The layout may contain a trailing comma, which depends on the length of a line.
		shape.WriteString(strings.Trim(strings.Join(strings.Fields(p.layout), " "), ","))
		switch p.kind {
		case fixedSource:
			shape.WriteString(p.text)
		case blockText:
			shape.WriteString(strings.Repeat("\n", strings.Count(p.text, "\n")))
		}
	}
	s.shape = shape.String()
	return s.pattern
}

func (s *patternScanner) findNames(statements []lang.Stmt) {
	for _, node := range statements {
		switch node := node.(type) {
		case *lang.DagDecl:
			s.nameKinds[int(node.Name.Span().Start)] = declaredName
			s.findNames(node.Body.Stmts)
		case *lang.For:
			s.findNames(node.Body.Stmts)
		case *lang.Flow:
			s.findStepNames(node.Steps)
		case *lang.TaskDecl:
			if len(node.Params) == 0 {
				s.nameKinds[int(node.Name.Span().Start)] = declaredName
			}
			if node.Group {
				s.findNames(node.Body.Stmts)
			}
		}
	}
}

func (s *patternScanner) findStepNames(steps []lang.Step) {
	for _, step := range steps {
		for _, flow := range step.List {
			s.findStepNames(flow)
		}
		switch node := step.Expr.(type) {
		case *lang.Ident, *lang.String:
			s.nameKinds[int(node.Span().Start)] = flowName
		case *lang.Call:
			if node.As != nil {
				s.nameKinds[int(node.As.Span().Start)] = declaredName
			}
		}
	}
}

// addPiece appends the piece that source[start:end] spells.
func (s *patternScanner) addPiece(kind pieceKind, text string, start, end int) {
	s.pieces = append(s.pieces, piece{
		kind: kind, layout: s.source[s.offset:start], text: text, source: s.source[start:end],
		label: s.label, isCode: slices.Contains(codeKeys, s.key),
	})
	s.offset = end
}

func (s *patternScanner) addSource(kind pieceKind, start, end int) {
	s.addPiece(kind, s.source[start:end], start, end)
}

func (s *patternScanner) scanTokens(tokens []lang.Token) {
	for i := 0; i < len(tokens); i++ {
		isNear := func(distance int, texts ...string) bool {
			return i+distance >= 0 && i+distance < len(tokens) && slices.ContainsFunc(texts, tokens[i+distance].Is)
		}
		token := &tokens[i]
		start := int(token.Span.Start)
		end := int(token.Span.End)
		isVariable := token.Kind == lang.Word && !isNear(-1, ".", "?.") && !isNear(1, "=", ":")
		if isVariable {
			s.words = append(s.words, token.Text)
		}
		switch nameKind := s.nameKinds[start]; {
		case nameKind != fixedSource && (token.Literal == nil || len(token.Literal.Interpolations) == 0):
			s.label = "name"
			s.key = ""
			s.addPiece(nameKind, getName(token), start, end)
		case token.Literal != nil:
			if nameKind != fixedSource {
				s.key = ""
			}
			s.scanString(token)
		case token.Is(",") && isNear(1, ")", "]", "}"):
		case token.Is("[") && isNear(-1, "in") && isNear(-3, "for"):
			i = int(token.Match)
			s.label = "items"
			s.addSource(constantValue, start, int(tokens[i].Span.End))
		case token.Kind == lang.Number, token.Kind == lang.DurationLiteral, token.Is("true"), token.Is("false"):
			s.addSource(constantValue, start, end)
		case isVariable && (isNear(1, ".") && isNear(2, "output", "state") || s.key == "setups" && isNear(1, ",", "]")):
			s.addSource(taskReference, start, end)
		case isVariable && isNear(-1, "(", "=", "each") && isNear(1, "(") && isNear(2, ")") && isNear(3, ",", ")"):
			i += 2
			s.addPiece(taskCall, token.Text, start, int(tokens[i].Span.End))
		default:
			if token.Kind == lang.Word && isNear(1, "=", ":") {
				s.label = token.Text
			}
			if token.Kind == lang.Word && isNear(1, "=") {
				s.key = token.Text
			}
			s.addSource(fixedSource, start, end)
		}
	}
}

func getName(token *lang.Token) string {
	if token.Literal != nil {
		return token.Literal.Text[0]
	}
	return token.Text
}

func (s *patternScanner) scanString(token *lang.Token) {
	start := int(token.Span.Start)
	end := int(token.Span.End)
	literal := token.Literal
	isBlock := strings.HasPrefix(s.source[start:], "```")
	if slices.Contains(fixedKeys, s.key) || len(literal.InterpolationErrors) > 0 {
		s.addSource(fixedSource, start, end)
		return
	} else if !isBlock && s.source[start] != '"' {
		s.addSource(constantValue, start, end)
		return
	}
	addText := func(index, textEnd int) {
		if isBlock {
			s.addSource(blockText, s.offset, textEnd)
		} else {
			s.addPiece(quotedText, literal.Text[index], s.offset, textEnd)
		}
	}
	s.addSource(fixedSource, start, start+1)
	key := s.key
	for i, interpolation := range literal.Interpolations {
		addText(i, int(interpolation.Span.Start))
		s.addSource(fixedSource, s.offset, s.offset+len("{{"))
		s.key = ""
		s.scanTokens(interpolation.Tokens)
		s.key = key
		s.addSource(fixedSource, int(interpolation.Span.End)-len("}}"), int(interpolation.Span.End))
	}
	addText(len(literal.Interpolations), end-1)
	s.addSource(fixedSource, end-1, end)
}
