package format

import (
	"slices"
	"sort"
	"strings"

	"dagc/lang"
)

// tokenRole is a bit set of the syntactic roles of a token.
type tokenRole uint16

const (
	// roleStatement starts a statement, and roleKey starts a `key = value`.
	roleStatement tokenRole = 1 << iota
	roleKey
	// roleSeparator is a `;` or `,` between statements.
	roleSeparator
	// roleBlock is a brace around statements, and roleBody opens the body of a declaration or loop.
	roleBlock
	roleBody
	// roleStartsLine always starts a line, and roleSameLine never does.
	roleStartsLine
	roleSameLine
	// roleOperandEnd ends an operand, so that a bracket after it is a call or an index.
	roleOperandEnd
	// roleConditional is the `?` or `:` of a conditional.
	roleConditional
	// rolePrefix is the `.` of `.name`, which is short for `#.name`.
	rolePrefix
	// roleHyphen is a `-` in a flow, where it can only be part of a name that lacks its quotes.
	roleHyphen
	// roleTemplate is a string that is known to be interpolated.
	roleTemplate
)

// tokenRoles contains the roles of each token, indexed by its start offset.
type tokenRoles []tokenRole

func (p tokenRoles) has(t *lang.Token, mask tokenRole) bool { return p[t.Span.Start]&mask != 0 }

// templateKeys are the keys whose string is known to be interpolated. An action may use the string of any
// other key verbatim, as `python` does.
var templateKeys = []string{"bash", "exec", "sql", "http", "email", "subject", "body", "json", "query", "headers", "env", "cwd", "file", "copy", "list", "delete", "save_to", "value", "label", "when", "expect", "items", "next_page", "approval"}

// roleMarker assigns roles to the tokens of a file or an interpolation.
type roleMarker struct {
	roles  tokenRoles
	tokens []lang.Token
}

func computeRoles(file *lang.File) tokenRoles {
	m := roleMarker{make(tokenRoles, len(file.Source.Text)+1), file.Tokens}
	m.markStatements(file.Stmts, 0, true)
	return m.roles
}

// findTokenIndex returns the index of the first token that starts at an offset or later.
func (m roleMarker) findTokenIndex(offset int32) int {
	return sort.Search(len(m.tokens), func(i int) bool { return m.tokens[i].Span.Start >= offset })
}

func (m roleMarker) mark(i int, p tokenRole) { m.roles[m.tokens[i].Span.Start] |= p }

func (m roleMarker) markStatements(stmts []lang.Stmt, first int, isMultiline bool) {
	m.markSeparators(first)
	for _, s := range stmts {
		m.roles[s.Span().Start] |= roleStatement
		if isMultiline {
			m.roles[s.Span().Start] |= roleStartsLine
		}
		m.markSeparators(m.findTokenIndex(s.Span().End))
		m.markStatement(s)
	}
}

func (m roleMarker) markSeparators(i int) {
	for ; i < len(m.tokens) && (m.tokens[i].Is(";") || m.tokens[i].Is(",")); i++ {
		m.mark(i, roleSeparator)
	}
}

// markBlock puts each statement of b on its own line, unless b is on a single line.
func (m roleMarker) markBlock(b *lang.Block, kind tokenRole) {
	if b == nil {
		return
	}
	openIndex, end := m.findTokenIndex(b.Span().Start), m.findTokenIndex(b.Span().End)-1
	isMultiline := m.tokens[end].StartsLine
	for i := openIndex + 1; i < end; i++ {
		isMultiline = isMultiline || m.tokens[i].StartsLine && m.tokens[i].Is(";")
	}
	for _, s := range b.Stmts {
		isMultiline = isMultiline || m.tokens[m.findTokenIndex(s.Span().Start)].StartsLine
	}
	m.mark(openIndex, roleBlock|roleSameLine|kind)
	m.mark(end, roleBlock)
	if len(b.Stmts) == 0 {
		m.mark(end, roleSameLine)
	} else if isMultiline {
		m.mark(end, roleStartsLine)
	}
	if end+1 < len(m.tokens) && m.tokens[end+1].Is("else") {
		m.mark(end+1, roleSameLine)
	}
	m.markStatements(b.Stmts, openIndex+1, isMultiline)
}

func (m roleMarker) markStatement(s lang.Stmt) {
	switch s := s.(type) {
	case *lang.Assign:
		m.roles[s.Span().Start] |= roleKey
		_, isCall := s.Value.(*lang.Call)
		m.markExpression(s.Value, slices.Contains(templateKeys, s.Key.Name) || isCall && strings.HasPrefix(s.Key.Name, "on_"))
	case *lang.DagDecl:
		m.markExpressions(s.Name)
		m.markBlock(s.Body, roleBody)
	case *lang.TaskDecl:
		m.markExpressions(s.Name, s.Base)
		for _, p := range s.Params {
			m.markExpressions(p.Value)
		}
		m.markBlock(s.Body, roleBody)
	case *lang.ParamDecl:
		m.markExpressions(s.Value, s.Where)
	case *lang.DefineDecl:
		m.markExpressions(s.Value)
	case *lang.LetDecl:
		m.markExpressions(s.Value)
	case *lang.AssetDecl:
		m.markExpressions(s.URI)
		m.markBlock(s.Body, roleBody)
	case *lang.PoolDecl:
		m.markExpressions(s.Name)
		m.markBlock(s.Body, roleBody)
	case *lang.For:
		m.markExpressions(s.In)
		m.markBlock(s.Body, roleBody)
	case *lang.If:
		for _, branch := range s.Branches {
			m.markExpressions(branch.Condition)
			m.markBlock(branch.Body, roleBody)
		}
	case *lang.Defaults:
		m.markBlock(s.Body, roleBody)
	case *lang.Flow:
		m.markSteps(s.Steps)
	case *lang.Return:
		m.markExpressions(s.Value)
	case *lang.TestDecl:
		m.markExpressions(s.Name, s.Dag)
		m.markBlock(s.Body, roleBody)
	case *lang.Mock:
		m.markExpressions(s.Task, s.Value)
	case *lang.Real:
		m.markExpressions(s.Tasks...)
	case *lang.Fail:
		m.markExpressions(s.Task, s.Failure)
	case *lang.Assert:
		m.markExpressions(s.Condition)
	}
}

func (m roleMarker) markSteps(steps []lang.Step) {
	for _, step := range steps {
		m.markExpressions(step.Expr)
		for name, ok := step.Expr.(*lang.Binary); ok && name.Op == "-"; name, ok = name.X.(*lang.Binary) {
			m.markOperatorAfter(name.X, "-", roleHyphen)
		}
		for _, inner := range step.List {
			m.markSteps(inner)
		}
	}
}

func (m roleMarker) markExpressions(list ...lang.Expr) {
	for _, e := range list {
		m.markExpression(e, true)
	}
}

// markExpression marks the tokens of e. isInterpolated is true if its strings are templates.
func (m roleMarker) markExpression(e lang.Expr, isInterpolated bool) {
	lang.Walk(e, func(e lang.Expr) bool {
		span := e.Span()
		if span.Start == span.End {
			m.roles[span.Start] |= rolePrefix
			return false
		}
		m.mark(m.findTokenIndex(span.End)-1, roleOperandEnd)
		switch e := e.(type) {
		case *lang.String:
			if isInterpolated && len(e.Errors) == 0 && span.Text()[0] == '"' {
				m.roles[span.Start] |= roleTemplate
				for i, interpolation := range e.Interpolations {
					roleMarker{m.roles, interpolation.Tokens}.markExpression(e.Exprs[i], true)
				}
			}
			return false
		case *lang.Conditional:
			m.markOperatorAfter(e.Condition, "?", roleConditional)
			m.markOperatorAfter(e.Then, ":", roleConditional)
		case *lang.Call:
			m.markBlock(e.Keys, 0)
		}
		return true
	})
}

// markOperatorAfter marks the operator that follows e and its parentheses, if it is there.
func (m roleMarker) markOperatorAfter(e lang.Expr, operator string, p tokenRole) {
	i := m.findTokenIndex(e.Span().End)
	for i < len(m.tokens) && m.tokens[i].Is(")") {
		i++
	}
	if i < len(m.tokens) && m.tokens[i].Is(operator) {
		m.mark(i, p)
	}
}
