package lsp

import (
	"cmp"
	"slices"
	"strings"

	"go.lsp.dev/protocol"

	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
)

// maxWorkspaceSymbols limits the results of a workspace symbol search.
const maxWorkspaceSymbols = 500

// outlineEntry is a declaration in an outline.
type outlineEntry struct {
	name, span diag.Span
	kind       symbols.Kind
	// detail follows the name.
	detail   string
	children []outlineEntry
}

// buildOutline returns the declarations in stmts from the syntax tree, whether or not they compile.
func buildOutline(stmts []lang.Stmt) (list []outlineEntry) {
	for _, stmt := range stmts {
		var children []outlineEntry
		for _, block := range listBlocks(stmt) {
			children = append(children, buildOutline(block.Stmts)...)
		}
		if e := newOutlineEntry(stmt); e.name.Source != nil {
			e.span = stmt.Span()
			e.children = children
			children = []outlineEntry{e}
		}
		list = append(list, children...)
		for _, call := range listCalls(stmt) {
			if call.As != nil {
				list = append(list, outlineEntry{name: call.As.Span(), span: call.Span(), kind: symbols.Task, detail: call.Callee.Span().Text()})
			}
		}
	}
	return list
}

// newOutlineEntry returns the declaration of stmt, or an entry with a zero name if it declares nothing.
func newOutlineEntry(stmt lang.Stmt) outlineEntry {
	newBindingEntry := func(kind symbols.Kind, p lang.Param) outlineEntry {
		e := outlineEntry{name: p.Name.Span(), kind: kind}
		if p.Type != nil {
			e.detail = p.Type.Span().Text()
		}
		return e
	}
	switch stmt := stmt.(type) {
	case *lang.DagDecl:
		return outlineEntry{name: stmt.Name.Span(), kind: symbols.Dag}
	case *lang.TaskDecl:
		e := outlineEntry{name: stmt.Name.Span(), kind: symbols.Task}
		if stmt.Group {
			e.kind = symbols.Group
		}
		if stmt.Body != nil {
			e.detail = e.name.Source.Text[e.name.End:stmt.Body.Span().Start]
		}
		return e
	case *lang.TestDecl:
		return outlineEntry{name: stmt.Name.Span(), detail: "for " + stmt.Dag.Span().Text()}
	case *lang.ParamDecl:
		return newBindingEntry(symbols.Param, stmt.Param)
	case *lang.DefineDecl:
		return newBindingEntry(symbols.Define, stmt.Param)
	case *lang.LetDecl:
		return newBindingEntry(symbols.Let, stmt.Param)
	case *lang.PoolDecl:
		return outlineEntry{name: stmt.Name.Span(), kind: symbols.Pool}
	case *lang.TypeDecl:
		return outlineEntry{name: stmt.Name.Span(), kind: symbols.Type}
	case *lang.AssetDecl:
		return outlineEntry{name: stmt.Name.Span(), kind: symbols.Asset, detail: stmt.URI.Span().Text()}
	}
	return outlineEntry{}
}

// label returns the entry's name. It is never blank, which editors reject.
func (e outlineEntry) label() string {
	text, _ := unquoteSpan(e.name)
	return cmp.Or(strings.TrimSpace(text), e.name.Text())
}

func listDocumentSymbols(cur cursor) []protocol.DocumentSymbol {
	return buildSymbolTree(buildOutline(cur.unit.Syntax.Stmts))
}

func buildSymbolTree(entries []outlineEntry) []protocol.DocumentSymbol {
	list := make([]protocol.DocumentSymbol, len(entries))
	for i, e := range entries {
		list[i] = protocol.DocumentSymbol{
			Name: e.label(), Detail: new(strings.Join(strings.Fields(e.detail), " ")), Kind: getSymbolStyle(e.kind).symbolKind,
			Range: spanToRange(e.span), SelectionRange: spanToRange(e.name), Children: buildSymbolTree(e.children),
		}
	}
	return list
}

// searchWorkspaceSymbols returns the declarations whose names have the letters of the query in order, the shortest first.
func (s *server) searchWorkspaceSymbols(p *protocol.WorkspaceSymbolParams) ([]protocol.SymbolInformation, error) {
	units, err := s.refreshAll()
	s.logError(err)
	type match struct {
		outlineEntry
		container string
	}
	var matches []match
	var search func([]outlineEntry, string)
	search = func(entries []outlineEntry, container string) {
		for _, e := range entries {
			label := e.label()
			if isSubsequence(strings.ToLower(label), strings.ToLower(p.Query)) {
				matches = append(matches, match{e, container})
			}
			search(e.children, label)
		}
	}
	for _, u := range units {
		if _, isCached := s.outlines[u.Path]; !isCached {
			s.outlines[u.Path] = buildOutline(lang.Parse(u.Syntax.Source).Stmts)
		}
		search(s.outlines[u.Path], "")
	}
	slices.SortStableFunc(matches, func(a, b match) int { return len(a.name.Text()) - len(b.name.Text()) })
	list := make([]protocol.SymbolInformation, min(len(matches), maxWorkspaceSymbols))
	for i := range list {
		m := matches[i]
		list[i].Name = m.label()
		list[i].Kind = getSymbolStyle(m.kind).symbolKind
		list[i].ContainerName = &m.container
		list[i].Location = s.toLocation(m.name)
	}
	return list, nil
}

func isSubsequence(text, query string) bool {
	for _, letter := range query {
		var found bool
		if _, text, found = strings.Cut(text, string(letter)); !found {
			return false
		}
	}
	return true
}
