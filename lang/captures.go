package lang

import (
	"slices"

	plexer "github.com/alecthomas/participle/v2/lexer"
)

// This file converts the grammar's captures to names, parameters and types.

// captureIndex returns the index in p.tokens of a capture of the last match.
func (p *parser) captureIndex(t *plexer.Token) int { return p.matchStart + t.Pos.Offset }

func (p *parser) captureToken(t *plexer.Token) *Token { return &p.tokens[p.captureIndex(t)] }

func (p *parser) buildIdent(i int) *Ident {
	return &Ident{newExprNode(p.tokens[i].Span), p.tokens[i].Text}
}

func (p *parser) buildCapturedIdent(t *plexer.Token) *Ident {
	if t == nil {
		return nil
	}
	return p.buildIdent(p.captureIndex(t))
}

func (p *parser) buildCapturedName(t *plexer.Token) Expr { return p.buildName(p.captureIndex(t)) }

func (p *parser) buildName(i int) Expr {
	if p.tokens[i].Kind == StringLiteral {
		return p.parseString(&p.tokens[i])
	}
	return p.buildIdent(i)
}

func (p *parser) parseCapturedExpr(r *tokenRange) Expr {
	if r == nil {
		return nil
	}
	return p.parseExpression(p.matchStart+r.from, p.matchStart+r.to)
}

// parseString parses the expressions in the interpolations of the string token t.
func (p *parser) parseString(t *Token) *String {
	s := &String{exprNode: newExprNode(t.Span), Literal: t.Literal}
	s.Errors = append(s.Errors, t.Literal.InterpolationErrors...)
	if diagnostic := s.CheckJinjaTags(""); diagnostic != nil {
		s.Errors = append(s.Errors, diagnostic)
	}
	for _, interpolation := range t.Literal.Interpolations {
		tokens, unmatched := matchBrackets(slices.Clone(interpolation.Tokens))
		e := Expr(&BadExpr{newExprNode(interpolation.Span)})
		switch {
		case len(unmatched) > 0:
			s.Errors = append(s.Errors, unmatched[0])
		case len(tokens) == 0:
			s.Errors.Errorf(interpolation.Span, "syntax", "this interpolation is empty").
				Helpf("put a value in it, or write {{ '{{' }} for the braces themselves")
		case tokens[0].Is("."):
			s.Errors.Errorf(interpolation.Span, "syntax", "an interpolation cannot start with `.`").
				Helpf("if these braces are meant for another program, write {{ '%s' }}", interpolation.Span.Text())
		default:
			e = (&parser{file: p.file, tokens: tokens, errors: &s.Errors}).parseExpression(0, len(tokens))
		}
		s.Exprs = append(s.Exprs, e)
	}
	return s
}

func (p *parser) buildParam(r *paramRule) *Param {
	return &Param{Name: p.buildCapturedIdent(&r.Name), Type: p.buildType(r.Type), Value: p.parseCapturedExpr(r.Value)}
}

func (p *parser) buildType(r *typeRule) Type {
	var t Type
	switch {
	case r == nil:
		return nil
	case r.Inner != nil:
		t = p.buildType(r.Inner)
	case r.Named != nil:
		named := &NamedType{Name: p.buildCapturedIdent(&r.Named.First), Arg: p.buildType(r.Named.Arg)}
		named.span = named.Name.span
		if r.Named.Second != nil {
			named.Module = named.Name
			named.Name = p.buildCapturedIdent(r.Named.Second)
			named.span = named.span.Through(named.Name.span)
		}
		if r.Named.Close != nil {
			named.span = named.span.Through(p.captureToken(r.Named.Close).Span)
		}
		t = named
	case r.Record != nil:
		record, openIndex := &RecordType{}, p.captureIndex(&r.Record.Open)
		record.span = p.span(openIndex, int(p.tokens[openIndex].Match)+1)
		for _, field := range r.Record.Fields {
			name := p.buildCapturedIdent(&field.Name)
			if literal := p.captureToken(&field.Name).Literal; literal != nil {
				name.Name = literal.Verbatim
			}
			record.Fields = append(record.Fields, &Param{Name: name, Type: p.buildType(field.Type)})
		}
		t = record
	default:
		enum := &EnumType{}
		for _, value := range r.Enum {
			enum.Values = append(enum.Values, p.parseString(p.captureToken(&value.Value)))
		}
		enum.span = enum.Values[0].span.Through(enum.Values[len(enum.Values)-1].span)
		t = enum
	}
	if r.Optional != nil {
		t = &OptionalType{typeNode{node{t.Span().Through(p.captureToken(r.Optional).Span)}}, t}
	}
	return t
}
