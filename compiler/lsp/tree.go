package lsp

import (
	"iter"
	"slices"
	"sort"

	"dagc/lang"
)

// listBlocks returns the blocks directly in a statement, those of its calls included.
func listBlocks(stmt lang.Stmt) (list []*lang.Block) {
	addBlock := func(block *lang.Block) {
		if block != nil {
			list = append(list, block)
		}
	}
	switch stmt := stmt.(type) {
	case *lang.DagDecl:
		addBlock(stmt.Body)
	case *lang.TaskDecl:
		addBlock(stmt.Body)
	case *lang.AssetDecl:
		addBlock(stmt.Body)
	case *lang.PoolDecl:
		addBlock(stmt.Body)
	case *lang.TestDecl:
		addBlock(stmt.Body)
	case *lang.For:
		addBlock(stmt.Body)
	case *lang.Defaults:
		addBlock(stmt.Body)
	case *lang.If:
		for _, branch := range stmt.Branches {
			addBlock(branch.Body)
		}
	}
	for _, call := range listCalls(stmt) {
		addBlock(call.Keys)
	}
	return list
}

// listCalls returns the calls in a statement that can make tasks, without entering its blocks.
func listCalls(stmt lang.Stmt) (list []*lang.Call) {
	var exprs []lang.Expr
	switch stmt := stmt.(type) {
	case *lang.Flow:
		exprs = listOperands(stmt.Steps)
	case *lang.LetDecl:
		exprs = []lang.Expr{stmt.Value}
	case *lang.Assign:
		exprs = []lang.Expr{stmt.Value}
	case *lang.Return:
		exprs = []lang.Expr{stmt.Value}
	}
	for _, e := range exprs {
		lang.Walk(e, func(e lang.Expr) bool {
			if call, ok := e.(*lang.Call); ok {
				list = append(list, call)
			}
			return true
		})
	}
	return list
}

// listOperands returns the expressions that are steps of a flow.
func listOperands(steps []lang.Step) (list []lang.Expr) {
	for _, step := range steps {
		if step.Expr != nil {
			list = append(list, step.Expr)
		}
		for _, item := range step.List {
			list = append(list, listOperands(item)...)
		}
	}
	return list
}

// statementPath is the chain of statements that enclose an offset.
type statementPath struct {
	// stmts runs from the outermost to the innermost.
	stmts []lang.Stmt
	// owners contains those of stmts that have the offset in a block, and siblings the statements of the
	// innermost block.
	owners, siblings []lang.Stmt
}

func findEnclosingPath(file *lang.File, offset int) statementPath {
	n := statementPath{siblings: file.Stmts}
	for {
		index := sort.Search(len(n.siblings), func(i int) bool { return int(n.siblings[i].Span().Start) > offset }) - 1
		if index < 0 || !containsCursor(n.siblings[index].Span(), offset) {
			return n
		}
		stmt := n.siblings[index]
		n.stmts = append(n.stmts, stmt)
		childBlocks := listBlocks(stmt)
		index = slices.IndexFunc(childBlocks, func(b *lang.Block) bool { return containsCursor(b.Span(), offset) })
		if index < 0 {
			return n
		}
		n.owners = n.stmts
		n.siblings = childBlocks[index].Stmts
	}
}

// innermost returns the statement that the offset is directly in, or nil.
func (n statementPath) innermost() lang.Stmt {
	if len(n.stmts) == 0 {
		return nil
	}
	return n.stmts[len(n.stmts)-1]
}

// owner returns the statement that determines what the innermost block may contain, or nil at file level.
func (n statementPath) owner() lang.Stmt {
	for _, stmt := range slices.Backward(n.owners) {
		switch stmt.(type) {
		case *lang.For, *lang.If:
		default:
			return stmt
		}
	}
	return nil
}

// isFlowStep reports whether a name that starts at offset is a whole step of a flow.
func (n statementPath) isFlowStep(offset int) bool {
	flow, ok := n.innermost().(*lang.Flow)
	return ok && slices.ContainsFunc(listOperands(flow.Steps), func(e lang.Expr) bool {
		switch e.(type) {
		case *lang.Ident, *lang.String:
			return int(e.Span().Start) == offset
		}
		return false
	})
}

// tokenRef refers to a token of a file or of an interpolation.
type tokenRef struct {
	tokens []lang.Token
	index  int
}

// findTokenAt returns the last token that starts at or before offset, in the innermost interpolation around
// it. Its index is -1 if there is none.
func findTokenAt(tokens []lang.Token, offset int) tokenRef {
	index := sort.Search(len(tokens), func(i int) bool { return int(tokens[i].Span.Start) > offset }) - 1
	if index >= 0 && tokens[index].Literal != nil {
		for _, interpolation := range tokens[index].Literal.Interpolations {
			if int(interpolation.Span.Start) < offset && offset < int(interpolation.Span.End) {
				return findTokenAt(interpolation.Tokens, offset)
			}
		}
	}
	return tokenRef{tokens, index}
}

// peek returns the token at a signed distance from s, or an empty token if there is none.
func (s tokenRef) peek(distance int) *lang.Token {
	if index := s.index + distance; index >= 0 && index < len(s.tokens) {
		return &s.tokens[index]
	}
	return &lang.Token{}
}

// findOpener returns the innermost bracket that is open after s, and the commas directly in it up to s.
func (s tokenRef) findOpener() (opener tokenRef, commas []tokenRef) {
	for depth := 0; s.index >= 0; s.index-- {
		switch t := s.peek(0); {
		case t.Opens() && depth == 0:
			return s, commas
		case t.Opens():
			depth--
		case t.Closes():
			depth++
		case t.Is(",") && depth == 0:
			commas = append(commas, s)
		}
	}
	return s, nil
}

// allTokens yields tokens and the tokens in their interpolations.
func allTokens(tokens []lang.Token) iter.Seq[*lang.Token] {
	var walk func([]lang.Token, func(*lang.Token) bool) bool
	walk = func(tokens []lang.Token, yield func(*lang.Token) bool) bool {
		for i := range tokens {
			t := &tokens[i]
			if !yield(t) || t.Literal != nil && slices.ContainsFunc(t.Literal.Interpolations, func(h lang.Interpolation) bool { return !walk(h.Tokens, yield) }) {
				return false
			}
		}
		return true
	}
	return func(yield func(*lang.Token) bool) { walk(tokens, yield) }
}
