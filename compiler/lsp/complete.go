package lsp

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.lsp.dev/protocol"

	"dagc/compiler/internal/expand"
	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/modules"
	"dagc/stdlib/timetable"
)

// completer collects the completion items for one cursor position.
type completer struct {
	*server
	*probe
	cursor
	items       []protocol.CompletionItem
	insertTexts map[string]bool
}

func (s *server) complete(cur cursor) *protocol.CompletionList {
	c := &completer{server: s, probe: newProbe(cur), cursor: cur, items: []protocol.CompletionItem{}, insertTexts: map[string]bool{}}
	ref := c.placeholderToken()
	switch t := ref.peek(0); {
	case t.Is(placeholder):
		c.completeName(ref)
	case t.Kind == lang.StringLiteral && strings.Contains(t.Text, placeholder) && len(t.Literal.Interpolations) == 0 && t.Text[0] != '`':
		c.completeStringContent(t.Span)
	}
	return &protocol.CompletionList{Items: c.items}
}

// completeName completes a word. If the context is ambiguous, it compiles a probe for each interpretation.
func (c *completer) completeName(s tokenRef) {
	previous, next := s.peek(-1), s.peek(1)
	stmt := c.enclosingPath().innermost()
	opener, _ := s.findOpener()
	startsItem := previous.Opens() || previous.Is(",")
	switch {
	case previous.Is("@") || previous.Is(".") && s.peek(-2).Is("task") && s.peek(-3).Is("@"):
		c.addDecorators(previous.Is("."))
		return
	case stmt != nil && int(stmt.Span().Start) == len(c.before):
		c.completeStatement(stmt)
		return
	case startsItem && opener.peek(0).Is("(") && !next.Is("="):
		c.addSymbolsOfKind(symbols.Parameter, c.findCandidates(c.probe, placeholder+" = nil"), "%s = ", true)
	case (startsItem || s.peek(0).StartsLine) && opener.peek(0).Is("{") && !next.Is(":") && !previous.Is(">>") && !previous.Is("<<"):
		list := c.findCandidates(c.probe, placeholder+": nil")
		c.addSymbolsOfKind(symbols.Field, list, "%s: ", false)
		c.addSymbolsOfKind(symbols.Param, list, "%s: ", false)
	}
	if startsItem || slices.ContainsFunc([]string{"=", "==", "!=", ":", "?", "??"}, previous.Is) {
		for _, symbol := range c.findCandidates(c.probe, strconv.Quote(placeholder)) {
			if symbol.Kind == symbols.Choice {
				symbol.Name = strconv.Quote(symbol.Name)
				c.addItem(symbol, symbol.Name)
			}
		}
	}
	c.addNames(c.findCandidates(c.probe, placeholder), previous.Is(".") || previous.Is("?."), next.Is("("))
}

// completeStatement completes the first word of a statement.
func (c *completer) completeStatement(stmt lang.Stmt) {
	n := c.enclosingPath()
	block := classifyBlock(n.owner())
	_, isAssignment := stmt.(*lang.Assign)
	isWholeStatement := stmt.Span().Text() == placeholder
	if isAssignment || isWholeStatement && block&(inKeys|inDag|inTest) != 0 {
		text, suffix := placeholder+" = nil", " = "
		if isAssignment {
			text = placeholder
			suffix = ""
		}
		_, inDefaults := n.owner().(*lang.Defaults)
		for _, key := range c.findCandidates(c.probe, text) {
			if !assignsKey(n.siblings, key.Name) && (!inDefaults || c.Actions.Lookup(key.Name) == nil) {
				c.addItem(key, key.Name+suffix)
			}
		}
	}
	if !isAssignment && block&(inDag|inGroup) != 0 {
		c.addNames(c.findCandidates(c.probe, placeholder), false, c.placeholderToken().peek(1).Is("("))
	}
	if isWholeStatement {
		c.addKeywords(block)
	}
}

func assignsKey(stmts []lang.Stmt, key string) bool {
	return slices.ContainsFunc(stmts, func(stmt lang.Stmt) bool {
		assign, ok := stmt.(*lang.Assign)
		return ok && assign.Key.Name == key
	})
}

// completeStringContent completes the whole text between the quotes of literal.
func (c *completer) completeStringContent(literal diag.Span) {
	start := int(literal.Start) + 1
	tail := int(literal.End) - 1 - len(c.before) - len(placeholder)
	end := int(c.replacedSpan.End)
	if t := findTokenAt(c.unit.Syntax.Tokens, start-1).peek(0); t.Kind == lang.StringLiteral { // The string is closed in the document.
		end = max(end, int(t.Span.End)-1)
	}
	stmt := c.enclosingPath().innermost()
	c.replacedSpan = c.source.Span(start, end)
	c.before = c.before[:start]
	c.after = c.after[tail:]
	list := c.findCandidates(c.probe, placeholder)
	switch stmt := stmt.(type) {
	case *lang.Import:
		list = c.listImportPaths()
	case *lang.Assign:
		list = append(list, c.listKeyValues(stmt.Key.Name)...)
	}
	for _, symbol := range list {
		quoted := strconv.Quote(symbol.Name)
		c.addItem(symbol, quoted[1:len(quoted)-1])
	}
}

// listKeyValues returns the valid strings for key that the compiler's index of a single file does not
// contain.
func (c *completer) listKeyValues(key string) (list []symbols.Symbol) {
	if key == "schedule" {
		for _, preset := range timetable.Presets {
			list = append(list, symbols.Symbol{Name: preset.Name, Kind: symbols.Choice, Doc: "`" + preset.Cron + "`"})
		}
		list = append(list, symbols.Symbol{Name: "@continuous", Kind: symbols.Choice, Doc: "Starts a run whenever the previous one ends."})
	}
	for path, u := range c.units {
		if expand.IsCrossDagAction(key) && u != nil && c.findRoot(path) == c.findRoot(c.path) {
			for _, d := range u.Dags {
				list = append(list, symbols.Symbol{Name: d.ID, Kind: symbols.Dag, Doc: d.Meta.Doc})
			}
		}
	}
	return list
}

// listImportPaths returns the paths that the file could import.
func (c *completer) listImportPaths() (list []symbols.Symbol) {
	for path := range c.units {
		if relative, err := filepath.Rel(filepath.Dir(c.path), path); err == nil && path != c.path && c.findRoot(path) == c.findRoot(c.path) {
			list = append(list, symbols.Symbol{Name: filepath.ToSlash(relative), Kind: symbols.File})
		}
	}
	stdModules, _ := fs.Glob(modules.FS, "*.dag") // The pattern is valid.
	for _, name := range stdModules {
		list = append(list, symbols.Symbol{Name: "std/" + strings.TrimSuffix(name, ".dag"), Kind: symbols.File})
	}
	return list
}

// addSymbolsOfKind adds the symbols of one kind, with a textFormat such as "%s = ". If useTextAsLabel is
// true, the label is formatted too, which distinguishes it from a value of the same name.
func (c *completer) addSymbolsOfKind(kind symbols.Kind, list []symbols.Symbol, textFormat string, useTextAsLabel bool) {
	for _, symbol := range list {
		if text := fmt.Sprintf(textFormat, ir.QuoteName(symbol.Name)); symbol.Kind == kind {
			if useTextAsLabel {
				symbol.Name = strings.TrimSpace(text)
			}
			c.addItem(symbol, text)
		}
	}
}

// addNames adds names in the syntax that the placeholder's position requires.
func (c *completer) addNames(list []symbols.Symbol, isMember, isCall bool) {
	n := c.enclosingPath()
	_, inHeader := n.innermost().(*lang.TestDecl)
	allowsQuotes := inHeader || n.isFlowStep(len(c.before))
	for _, symbol := range list {
		switch {
		case symbol.Signature != "" && !isCall && c.supportsSnippets:
			if item := c.addItem(symbol, symbol.Name+"($0)"); item != nil {
				item.InsertTextFormat = protocol.InsertTextFormatSnippet
			}
		case ir.IsIdentifier(symbol.Name) || strings.HasPrefix(symbol.Name, "#"):
			c.addItem(symbol, symbol.Name)
		case !isMember:
			c.addItem(symbol, formatName(symbol.Name, allowsQuotes))
		}
	}
}

// formatName formats the name of a task or a dag, for a position that allows a quoted name or else for an
// expression.
func formatName(name string, allowsQuotes bool) string {
	if allowsQuotes || ir.IsIdentifier(name) {
		return ir.QuoteName(name)
	}
	return "task(" + strconv.Quote(name) + ")"
}

// addItem adds an item and returns it, or returns nil if an earlier item has the same text.
func (c *completer) addItem(symbol symbols.Symbol, text string) *protocol.CompletionItem {
	if c.insertTexts[text] {
		return nil
	}
	c.insertTexts[text] = true
	style := getSymbolStyle(symbol.Kind)
	if symbol.Kind == symbols.Key && c.Actions.Lookup(symbol.Name) != nil {
		style.sortRank = 0
	}
	item := protocol.CompletionItem{
		Label: symbol.Name, Kind: style.completionKind, SortText: protocol.NewOptional(strconv.Itoa(style.sortRank) + symbol.Name),
		TextEdit: new(c.newEdit(c.replacedSpan, text)),
	}
	if unquoted := strings.Trim(symbol.Name, `"`); unquoted != symbol.Name {
		item.FilterText.Set(unquoted)
	}
	switch {
	case symbol.Signature != "":
		item.Detail.Set(formatSignatures(symbol)[0])
	case symbol.Type != nil:
		item.Detail.Set(symbol.Type.String())
	case symbol.Kind != "":
		item.Detail.Set(string(symbol.Kind))
	}
	if symbol.Doc != "" {
		item.Documentation = newMarkdown(symbol.Doc)
	}
	c.items = append(c.items, item)
	return &c.items[len(c.items)-1]
}
