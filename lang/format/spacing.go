package format

import (
	"strings"

	"dagc/lang"
)

// spacer decides which tokens of a list have a space between them.
type spacer struct {
	roles tokenRoles
	last  *lang.Token
	// noSpaceAfter is true if no space may follow last.
	noSpaceAfter bool
	stack        []bracket
}

type bracket struct {
	// isPadded is true for a brace with a space inside it, and isIndex for the `[` of an index or a slice.
	isPadded, isIndex bool
}

// advance consumes t, and reports whether a space precedes it.
func (s *spacer) advance(t *lang.Token) bool {
	last := s.last
	needsSpace := last != nil && !s.noSpaceAfter
	followsOperand := last != nil && !s.roles.has(t, roleStatement) && (last.Closes() || s.roles.has(last, roleOperandEnd))
	s.last = t
	s.noSpaceAfter = false
	switch {
	case s.roles.has(t, roleConditional):
	case t.Is("{"):
		isPadded := s.roles.has(t, roleBlock) || followsOperand || last != nil && last.Is("else")
		s.stack = append(s.stack, bracket{isPadded: isPadded})
		s.noSpaceAfter = !isPadded
	case t.Opens():
		s.stack = append(s.stack, bracket{isIndex: t.Is("[") && (followsOperand || last != nil && last.Is("?."))})
		s.noSpaceAfter = true
		return needsSpace && !followsOperand
	case t.Closes():
		inner := s.stack[len(s.stack)-1]
		s.stack = s.stack[:len(s.stack)-1]
		return inner.isPadded && !last.Opens()
	case t.Is(",") || t.Is(";") || t.Is("?") || t.Kind == lang.TypeMark && t.Is(">"):
		return false
	case t.Is(":"):
		s.noSpaceAfter = len(s.stack) > 0 && s.stack[len(s.stack)-1].isIndex
		return false
	case t.Is("!") || t.Is("@") || s.roles.has(t, rolePrefix) || !followsOperand && (t.Is("-") || t.Is("+")):
		s.noSpaceAfter = true
	case t.Is(".") || t.Is("?.") || t.Is("..") || t.Kind == lang.TypeMark || s.roles.has(t, roleHyphen):
		s.noSpaceAfter = true
		return false
	}
	return needsSpace
}

// formatToken returns the output text of t, with each interpolation formatted as `{{ x }}`.
func (p tokenRoles) formatToken(t *lang.Token) string {
	if !p.has(t, roleTemplate) || len(t.Literal.Interpolations) == 0 {
		return t.Text
	}
	var out strings.Builder
	source, from := t.Span.Source.Text, t.Span.Start
	for _, interpolation := range t.Literal.Interpolations {
		out.WriteString(source[from:interpolation.Span.Start] + "{{ ")
		tokenSpacer := spacer{roles: p}
		for i := range interpolation.Tokens {
			if tokenSpacer.advance(&interpolation.Tokens[i]) {
				out.WriteByte(' ')
			}
			out.WriteString(p.formatToken(&interpolation.Tokens[i]))
		}
		out.WriteString(" }}")
		from = interpolation.Span.End
	}
	return out.String() + source[from:t.Span.End]
}
