package lang

import (
	"strings"

	"dagc/lang/diag"
	"dagc/spec/ir"
)

const openers, closers = "([{", ")]}"

func newNestingError(span diag.Span) *diag.Diagnostic {
	return diag.Errorf(span, "too-deep", "this is nested more than %d levels deep", ir.MaxNesting)
}

// bracketMatcher pairs brackets. If the counts of a kind of bracket are unbalanced, it uses indentation to
// decide which bracket is missing or extra, so that the rest of the file keeps its structure.
type bracketMatcher struct {
	output []Token
	stack  []openBracket
	errors diag.List
	// imbalance is, for each kind, the number of openers minus the number of closers.
	imbalance [3]int
	// lastInvalid is the index of the latest token that already has an error.
	lastInvalid int
}

type openBracket struct{ index, kind, indent int }

// matchBrackets returns balanced tokens with Match set, or nil if they nest deeper than ir.MaxNesting.
func matchBrackets(tokens []Token) ([]Token, diag.List) {
	m := bracketMatcher{lastInvalid: -1}
	for i := range tokens {
		if t := &tokens[i]; t.Opens() {
			m.imbalance[strings.Index(openers, t.Text)]++
		} else if t.Closes() {
			m.imbalance[strings.Index(closers, t.Text)]--
		}
	}
	// If the counts are balanced, a closer is inserted only after one was dropped, so tokens can be reused.
	m.output = tokens[:0]
	if m.imbalance != [3]int{} {
		m.output = make([]Token, 0, len(tokens))
	}
	indent := 0
	for _, t := range tokens {
		if t.StartsLine && m.imbalance != [3]int{} {
			indent = measureIndent(t.Span)
			m.closeOutdented(&t, indent)
		}
		switch {
		case t.Opens():
			if len(m.stack) == ir.MaxNesting {
				return nil, diag.List{newNestingError(t.Span)}
			}
			m.stack = append(m.stack, openBracket{len(m.output), strings.Index(openers, t.Text), indent})
			m.output = append(m.output, t)
		case t.Closes():
			m.matchCloser(t, indent)
		default:
			if t.Kind == Invalid {
				m.lastInvalid = len(m.output)
			}
			m.output = append(m.output, t)
		}
		if len(m.errors) > maxErrors {
			return nil, m.errors
		}
	}
	for len(m.stack) > 0 {
		m.insertCloser()
	}
	return m.output, m.errors
}

func measureIndent(span diag.Span) int {
	prefix := span.Source.Text[:span.Start]
	spaces := prefix[len(strings.TrimRight(prefix, " \t")):]
	return len(spaces) + 3*strings.Count(spaces, "\t")
}

// closeOutdented closes the brackets whose indentation shows that they end before the line that starts with
// t.
func (m *bracketMatcher) closeOutdented(t *Token, indent int) {
	for len(m.stack) > 0 {
		top := m.stack[len(m.stack)-1]
		if m.imbalance[top.kind] <= 0 || indent > top.indent || indent == top.indent && t.Is(closers[top.kind:top.kind+1]) {
			return
		}
		m.insertCloser()
	}
}

func (m *bracketMatcher) matchCloser(t Token, indent int) {
	kind := strings.Index(closers, t.Text)
	for len(m.stack) > 0 {
		top := m.stack[len(m.stack)-1]
		switch {
		case top.kind == kind && (m.imbalance[kind] >= 0 || indent <= top.indent):
			m.pairCloser(t)
			return
		case top.kind != kind && m.imbalance[top.kind] > 0 && m.imbalance[kind] < 0:
			expected := closers[top.kind : top.kind+1]
			m.errors.Errorf(t.Span, "unmatched-bracket", "expected `%s`, found `%s`", expected, t.Text).
				AddRelated(m.output[top.index].Span, "opened here").ProposeFix(expected)
			m.imbalance[top.kind]--
			m.imbalance[kind]++
			t.Text = expected
			m.pairCloser(t)
			return
		case top.kind != kind && m.imbalance[top.kind] > 0:
			m.insertCloser()
			continue
		}
		break
	}
	m.imbalance[kind]++
	if m.lastInvalid < 0 || m.lastInvalid < len(m.output)-1 {
		m.errors.Errorf(t.Span, "unmatched-bracket", "this `%s` closes nothing", t.Text).ProposeFix("")
	}
}

func (m *bracketMatcher) insertCloser() {
	top := m.stack[len(m.stack)-1]
	opener := m.output[top.index]
	expected := closers[top.kind : top.kind+1]
	end := m.output[len(m.output)-1].Span.After()
	// An unclosed string consumes the brackets on its line, and has its own error.
	if m.lastInvalid < top.index {
		d := m.errors.Errorf(opener.Span, "unmatched-bracket", "this `%s` is never closed", opener.Text).Helpf("add the `%s`", expected)
		d.Fix = &diag.Fix{Span: end, Text: expected}
	}
	m.imbalance[top.kind]--
	m.pairCloser(Token{Kind: Punct, Text: expected, Span: end})
}

func (m *bracketMatcher) pairCloser(closer Token) {
	top := m.stack[len(m.stack)-1]
	m.stack = m.stack[:len(m.stack)-1]
	m.output[top.index].Match = int32(len(m.output))
	closer.Match = int32(top.index)
	m.output = append(m.output, closer)
}
