package shell

import (
	"regexp"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// quoting is the quoting style of the shell text around an interpolation.
type quoting int

const (
	inComment        quoting = iota
	unquotedWord             // part of a word
	inDoubleQuotes           // "…"
	inSingleQuotes           // '…'
	inANSICQuotes            // $'…'
	inHeredoc                // <<END
	inLiteralHeredoc         // <<'END'
	inArithmetic             // $((…)) or a subscript, where nothing is split into words
	inBraceRange             // {1..N}, which bash expands before variables
)

// quoteContext is the syntactic context of an interpolation.
type quoteContext struct {
	quoting     quoting
	inBackticks bool
	// rejectReason is the error message if this context allows no interpolation.
	rejectReason string
}

// contextMap stores the quoteContext of each interpolation of a script, by index.
type contextMap struct {
	contexts map[int]quoteContext
	// literalHeredocs lists the quoted here-documents that contain interpolations.
	literalHeredocs []*syntax.Redirect
}

func buildContextMap(root syntax.Node) *contextMap {
	l := &contextMap{contexts: map[int]quoteContext{}}
	l.visit(root, quoteContext{quoting: unquotedWord})
	return l
}

func (p quoteContext) withQuoting(q quoting) quoteContext {
	p.quoting = q
	return p
}

// expandsList reports whether a list gives one word for each element. A here-document joins them with spaces.
func (p quoteContext) expandsList() bool {
	return p.quoting != inHeredoc && p.quoting != inLiteralHeredoc
}

// keepsSingleQuotes reports whether ' is an ordinary character, as in "${x:-'a'}".
func (p quoteContext) keepsSingleQuotes() bool {
	return p.quoting == inDoubleQuotes || p.quoting == inHeredoc
}

func (l *contextMap) visit(root syntax.Node, context quoteContext) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			l.recordContexts(node.Value, context)
		case *syntax.SglQuoted:
			switch {
			case context.keepsSingleQuotes():
				l.recordContexts(node.Value, context)
			case node.Dollar:
				l.recordContexts(node.Value, context.withQuoting(inANSICQuotes))
			default:
				l.recordContexts(node.Value, context.withQuoting(inSingleQuotes))
			}
		case *syntax.DblQuoted:
			l.visitAll(node.Parts, context.withQuoting(inDoubleQuotes))
		case *syntax.CmdSubst:
			l.visitAll(node.Stmts, quoteContext{quoting: unquotedWord, inBackticks: context.inBackticks || node.Backquotes})
		case *syntax.ParamExp:
			l.visitExpansion(node, context)
		case *syntax.ArithmExp:
			l.visit(node.X, context.withQuoting(inArithmetic))
		case *syntax.ArithmCmd:
			l.visit(node.X, context.withQuoting(inArithmetic))
		case *syntax.CStyleLoop:
			l.visitAll([]syntax.ArithmExpr{node.Init, node.Cond, node.Post}, context.withQuoting(inArithmetic))
		case *syntax.ExtGlob:
			if strings.ContainsAny(node.Pattern.Value, "'\"`$") {
				context.rejectReason = "an interpolation cannot be in an extended glob that also has quotes or expansions"
			}
			l.recordContexts(node.Pattern.Value, context)
		case *syntax.FuncDecl:
			if node.Name != nil {
				l.recordContexts(node.Name.Value, quoteContext{rejectReason: "an interpolation cannot be the name of a function"})
			}
			l.visit(node.Body, context)
		case *syntax.Redirect:
			l.visitRedirect(node, context)
		default:
			return true
		}
		return false
	})
}

func (l *contextMap) visitAll[N syntax.Node](nodes []N, context quoteContext) {
	for _, node := range nodes {
		if syntax.Node(node) != nil {
			l.visit(node, context)
		}
	}
}

func (l *contextMap) visitWord(word *syntax.Word, context quoteContext) {
	if word != nil {
		l.visit(word, context)
	}
}

func (l *contextMap) visitExpansion(e *syntax.ParamExp, context quoteContext) {
	l.visitAll([]syntax.ArithmExpr{e.Index}, context.withQuoting(inArithmetic))
	if e.Slice != nil {
		l.visitAll([]syntax.ArithmExpr{e.Slice.Offset, e.Slice.Length}, context.withQuoting(inArithmetic))
	}
	// Quotes in a pattern are independent of those around the expansion.
	if e.Repl != nil {
		l.visitWord(e.Repl.Orig, context.withQuoting(unquotedWord))
		l.visitWord(e.Repl.With, context.withQuoting(unquotedWord))
	}
	if e.Exp != nil {
		if !strings.ContainsAny(e.Exp.Op.String(), "-+=?") {
			context = context.withQuoting(unquotedWord)
		}
		l.visitWord(e.Exp.Word, context)
	}
}

func (l *contextMap) visitRedirect(r *syntax.Redirect, context quoteContext) {
	if !isHeredoc(r) {
		l.visit(r.Word, context)
		return
	}
	l.visit(r.Word, quoteContext{rejectReason: "an interpolation cannot be the delimiter of a here-document"})
	switch {
	case r.Hdoc == nil:
	case !isLiteralHeredoc(r):
		l.visit(r.Hdoc, context.withQuoting(inHeredoc))
	case hasPlaceholder(r.Hdoc.Lit()):
		l.literalHeredocs = append(l.literalHeredocs, r)
		l.visit(r.Hdoc, context.withQuoting(inLiteralHeredoc))
	}
}

func isHeredoc(r *syntax.Redirect) bool { return r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc }

func isLiteralHeredoc(r *syntax.Redirect) bool {
	delimiter := r.Word.Lit()
	return delimiter == "" || strings.Contains(delimiter, `\`)
}

var braceRangePattern = sync.OnceValue(func() *regexp.Regexp {
	const binding = `(?:-?\d+|` + placeholderStart + `\d+` + placeholderEnd + `)`
	return regexp.MustCompile(`\{` + binding + `(?:\.\.` + binding + `){1,2}\}`)
})

func (l *contextMap) recordContexts(text string, context quoteContext) {
	for index := range findPlaceholders(text) {
		l.contexts[index] = context
	}
	if context.quoting == unquotedWord && hasPlaceholder(text) && strings.Contains(text, "..") {
		for _, sequence := range braceRangePattern().FindAllString(text, -1) {
			l.recordContexts(sequence, context.withQuoting(inBraceRange))
		}
	}
}

// getRejectReason returns why the interpolation at index is invalid after precedingText, or "".
func (l *contextMap) getRejectReason(index int, precedingText string) string {
	context := l.contexts[index]
	if context.inBackticks && (context.quoting == inLiteralHeredoc || strings.HasSuffix(precedingText, `\`) || strings.HasSuffix(precedingText, "$")) {
		return "an interpolation cannot be at this position inside backticks, which change the meaning of \\ and $; write $(…) instead"
	}
	return context.rejectReason
}
