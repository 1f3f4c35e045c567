package lang

import (
	"slices"
	"sort"
	"strings"

	"dagc/lang/diag"
)

// parser parses statements and expressions from balanced tokens.
type parser struct {
	file   *File
	tokens []Token
	errors *diag.List
	// matchStart is the index of the first token of the last match. Capture offsets are relative to it.
	matchStart int
}

// span returns the span of tokens[from:to].
func (p *parser) span(from, to int) diag.Span {
	return p.tokens[from].Span.Through(p.tokens[to-1].Span)
}

func (p *parser) parseBlock(openIndex int) *Block {
	end := int(p.tokens[openIndex].Match)
	inner := *p // A call's block is parsed during a match, whose matchStart must be preserved.
	return &Block{node{p.span(openIndex, end+1)}, inner.parseStatements(openIndex+1, end)}
}

func (p *parser) parseStatements(from, to int) []Stmt {
	var stmts []Stmt
	for from < to && len(*p.errors) <= maxErrors {
		if p.tokens[from].Is(";") {
			from++
			continue
		}
		keyword := p.detectKeyword(from, to)
		next := p.findStatementEnd(keyword, from, to)
		end := next
		if p.tokens[end-1].Is(",") && end-1 > from {
			end--
			if next < to && !p.tokens[next].StartsLine {
				p.errors.Errorf(p.tokens[end].Span, "syntax", "a comma does not separate keys").Helpf("use `;` or a new line").SetSafeFix(";")
			}
		}
		s := p.parseStatement(keyword, from, end)
		s.statement().span = p.span(from, end)
		p.attachComments(s, from, end)
		stmts = append(stmts, s)
		from = next
	}
	return stmts
}

// detectKeyword returns the word that selects the rule for the statement at from: a keyword, "@", "=" for a
// key, or "" for a flow.
func (p *parser) detectKeyword(from, to int) string {
	first := &p.tokens[from]
	if first.Is("@") {
		return "@"
	}
	if first.Kind != Word || from+1 == to || p.tokens[from+1].StartsLine && !p.tokens[from+1].Is("{") {
		return ""
	}
	next := &p.tokens[from+1]
	hasName := next.isName() || next.Kind == Invalid
	switch {
	case next.Is("=") || next.Is(":"):
		return "="
	case next.Is(">>") || next.Is("<<") || next.Is(".") || next.Is(";") || next.Is("(") && int(next.Match) == from+2:
		return ""
	}
	switch first.Text {
	case "if", "else", "return", "assert":
		return first.Text
	case "dag", "test", "defaults", "task", "group":
		if hasName || next.Is("{") {
			return first.Text
		}
	case "pool":
		// Without a block, it is more probably the key `pool` without its `=`.
		if hasName && from+2 < to && p.tokens[from+2].Is("{") {
			return first.Text
		}
	case "param", "define", "let", "type", "asset", "import", "for", "mock", "real", "fail":
		if hasName {
			return first.Text
		}
	}
	return ""
}

func hasBody(keyword string) bool {
	return slices.Contains([]string{"@", "dag", "pool", "test", "defaults", "for", "if", "else", "task", "group"}, keyword)
}

// opensBody reports whether the token at i is the `{` that ends a header.
func (p *parser) opensBody(from, i int) bool {
	if !p.tokens[i].Is("{") {
		return false
	}
	previous := &p.tokens[i-1]
	hasName := previous.Kind == Word && (!p.tokens[from].Is("for") && !p.tokens[from].Is("if"))
	return hasName || previous.Is("?") && p.tokens[from].Is("@") || endsOperand(p.tokens[from+1:], i-from-2) || previous.Is("else")
}

// findStatementEnd returns the index after the statement that starts at from.
func (p *parser) findStatementEnd(keyword string, from, to int) int {
	expectsBody := hasBody(keyword)
	for i := from; i < to; i++ {
		t := &p.tokens[i]
		if i > from && (t.Is(";") || t.StartsLine && !p.isContinuation(from, i, to) || p.tokens[i-1].Is(",") && keyword == "=") {
			return i
		}
		if !t.Opens() {
			continue
		}
		endsStatement := expectsBody && i > from && p.opensBody(from, i)
		i = int(t.Match)
		if endsStatement && (keyword != "if" || i+1 == to || !p.tokens[i+1].Is("else")) {
			return i + 1
		}
	}
	return to
}

// isContinuation reports whether the line that starts at i belongs to the statement before it.
func (p *parser) isContinuation(from, i, to int) bool {
	t, previous := &p.tokens[i], &p.tokens[i-1]
	switch {
	case t.Is(">>") || t.Is("<<") || t.Is("{") || t.Is("else") && p.tokens[from].Is("if"):
		return true
	case t.Kind == Punct && !t.Opens() && !t.Is("@"):
		// No statement starts like this, so the line can only be a continuation.
		return true
	case p.detectKeyword(i, to) != "" && !t.Is("if") || previous.Is("."):
		return false
	}
	return !endsOperand(p.tokens[from:], i-1-from) || previous.Is("as") && i-2 >= from && p.tokens[i-2].Is(")")
}

// attachComments sets the Doc of s to the comment lines directly above it, and records the warnings that
// those lines or a trailing comment suppress.
func (p *parser) attachComments(s Stmt, from, to int) {
	comments, text := p.file.Comments, p.file.Source.Text
	if len(comments) == 0 {
		return
	}
	start := p.tokens[from].Span.Start
	nextComment := sort.Search(len(comments), func(i int) bool { return comments[i].Span.Start > start })
	if nextComment < len(comments) && !comments[nextComment].StartsLine && comments[nextComment].Span.Start >= p.tokens[to-1].Span.End {
		if gap := text[p.tokens[to-1].Span.End:comments[nextComment].Span.Start]; len(gap) < 200 && strings.TrimSpace(gap) == "" {
			p.recordIgnore(comments[nextComment], s)
		}
	}
	var lines []string
	for i := nextComment - 1; i >= 0 && comments[i].StartsLine && p.tokens[from].StartsLine; i-- {
		if gap := text[comments[i].Span.End:start]; strings.TrimLeft(gap[1:], " \t") != "" {
			break
		}
		start = comments[i].Span.Start
		if !p.recordIgnore(comments[i], s) {
			lines = append(lines, strings.TrimRight(strings.TrimPrefix(comments[i].Text[2:], " "), " \t"))
		}
	}
	slices.Reverse(lines)
	s.statement().Doc = strings.Join(lines, "\n")
}

func (p *parser) recordIgnore(comment Token, s Stmt) bool {
	codes, ok := IgnoredCodes(comment)
	if ok {
		p.file.Ignores = append(p.file.Ignores, Ignore{codes, s.Span()})
	}
	return ok
}

// IgnoredCodes returns the codes of a `// dagc:ignore CODE, … -- reason` comment, and whether it is one.
func IgnoredCodes(comment Token) ([]string, bool) {
	arguments, ok := strings.CutPrefix(strings.TrimSpace(comment.Text[2:]), "dagc:ignore")
	if !ok {
		return nil, false
	}
	codes, _, _ := strings.Cut(arguments, " --")
	return strings.Fields(strings.ReplaceAll(codes, ",", " ")), true
}
