package lsp

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"dagc/compiler"
	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// renamePlan is a symbol that can be renamed, with all its references.
type renamePlan struct {
	*workspace
	referenceSet
	// target is the use at the cursor.
	target symbols.Use
	// allUnits contains every unit, and affectedUnits those that read a file with a reference.
	allUnits, affectedUnits []*compiler.Unit
}

// planRename finds the references to the name at p, or returns why it cannot be renamed.
func (w *workspace) planRename(p protocol.TextDocumentPositionParams) (*renamePlan, error) {
	allUnits, err := w.refreshAll()
	if err != nil {
		return nil, newRequestError("not every file could be searched: %v", err)
	}
	cur, err := w.resolveCursor(p)
	if err != nil {
		return nil, err
	}
	uses := slices.DeleteFunc(w.resolveUses(cur), func(use symbols.Use) bool { return use.Symbol.Kind == symbols.File })
	if len(uses) == 0 {
		return nil, newRequestError("there is no name to rename here")
	}
	r := &renamePlan{workspace: w, target: uses[0], allUnits: allUnits}
	if err := r.checkKind(); err != nil {
		return nil, err
	}
	r.referenceSet, r.affectedUnits = w.findReferences(r.target)
	for _, check := range []func() error{r.checkOccurrences, r.checkUnresolved, r.checkForeignCode} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (s *server) prepareRename(p *protocol.PrepareRenameParams) (*protocol.PrepareRenamePlaceholder, error) {
	r, err := s.planRename(p.TextDocumentPositionParams)
	if err != nil {
		return nil, err
	}
	return &protocol.PrepareRenamePlaceholder{Range: spanToRange(r.target.Span), Placeholder: r.target.Symbol.Name}, nil
}

func (s *server) rename(p *protocol.RenameParams) (*protocol.WorkspaceEdit, error) {
	r, err := s.planRename(p.TextDocumentPositionParams)
	if err != nil {
		return nil, err
	}
	name := p.NewName
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	if err := r.checkName(name); err != nil {
		return nil, err
	}
	changes, edits := map[uri.URI][]protocol.TextEdit{}, map[string][]diag.Fix{}
	for _, use := range r.sortedUses() {
		path, text := use.Span.Source.Path, r.buildReplacement(use, name)
		edits[path] = append(edits[path], diag.Fix{Span: use.Span, Text: text})
		changes[s.pathToURI(path)] = append(changes[s.pathToURI(path)], protocol.TextEdit{Range: spanToRange(use.Span), NewText: text})
	}
	if err := r.verifyEdits(name, edits); err != nil {
		return nil, err
	}
	return &protocol.WorkspaceEdit{Changes: changes}, nil
}

// unquoteSpan returns the text of a name or of a plain string, and whether it is a string.
func unquoteSpan(span diag.Span) (text string, quoted bool) {
	text = span.Text()
	if unquoted, err := strconv.Unquote(text); err == nil {
		return unquoted, true
	}
	if len(text) > 1 && text[0] == '\'' {
		return strings.Trim(text, "'"), true
	}
	return text, false
}

// containsLiteralName reports whether the source of use is the symbol's name: alone, or as the end of a
// quoted id.
func containsLiteralName(use symbols.Use) bool {
	text, quoted := unquoteSpan(use.Span)
	name := use.Symbol.Name
	return text == name || quoted && (use.Symbol.Kind == symbols.Module || strings.HasSuffix(text, "."+name))
}

// buildReplacement returns the text that replaces use when the symbol is renamed to name.
func (r *renamePlan) buildReplacement(use symbols.Use, name string) string {
	text, quoted := unquoteSpan(use.Span)
	allowsQuotes := r.defs[newSpanKey(use.Span)] || use.Symbol.Kind == symbols.Dag
	if u := r.units[use.Span.Source.Path]; u != nil && !allowsQuotes {
		allowsQuotes = findEnclosingPath(u.Syntax, int(use.Span.Start)).isFlowStep(int(use.Span.Start))
	}
	switch {
	case quoted && use.Symbol.Kind == symbols.Module:
		return use.Span.Text() + " as " + name
	case quoted && (!allowsQuotes || text != use.Symbol.Name):
		return strconv.Quote(strings.TrimSuffix(text, use.Symbol.Name) + name)
	}
	return formatName(name, allowsQuotes)
}

// checkName rejects a new name that is invalid for the symbol's kind.
func (r *renamePlan) checkName(name string) error {
	kind := r.target.Symbol.Kind
	switch quotable := kind == symbols.Task || kind == symbols.Group || kind == symbols.Dag; {
	case ir.IsIdentifier(name):
		return nil
	case !quotable:
		return newRequestError("%q cannot name a %s: use letters, digits and `_`, and no digit first", name, kind)
	case strings.TrimSpace(name) != name || name == "" || strings.Contains(name, "{{"):
		return newRequestError("%q cannot name a %s", name, kind)
	}
	return nil
}

// verifyEdits compiles the edited files. They must have no new error, and the new name must resolve to the
// symbol at the edited spans and nowhere else.
func (r *renamePlan) verifyEdits(name string, edits map[string][]diag.Fix) error {
	overlays, editedSpans := map[string]string{}, map[string][]spanKey{}
	for path, fixes := range edits {
		var text strings.Builder
		source, copiedOffset := fixes[0].Span.Source.Text, int32(0)
		for _, fix := range fixes {
			text.WriteString(source[copiedOffset:fix.Span.Start])
			start := int32(text.Len())
			text.WriteString(fix.Text)
			editedSpans[path] = append(editedSpans[path], spanKey{path, start, int32(text.Len())})
			copiedOffset = fix.Span.End
		}
		overlays[path] = text.String() + source[copiedOffset:]
	}
	var paths []string
	for _, u := range r.affectedUnits {
		paths = append(paths, u.Path)
	}
	editedUnits := r.compile(paths, overlays, modeIndexed)
	if d := r.findNewError(editedUnits); d != nil {
		return newRequestError("the name `%s` would cause an error at %s: %s", name, formatLocation(d.Span), d.Message)
	}
	wasEdited := func(key spanKey) bool {
		_, found := slices.BinarySearchFunc(editedSpans[key.path], key, func(edit, key spanKey) int {
			if edit.start <= key.start && key.end <= edit.end {
				return 0
			}
			return int(edit.start - key.start)
		})
		return found
	}
	for _, u := range editedUnits {
		for _, use := range u.Index.Uses {
			if use.Span != use.Symbol.Def || !wasEdited(newSpanKey(use.Span)) || use.Symbol.Kind == symbols.File {
				continue
			}
			occurrences := slices.Collect(maps.Keys(collectReferences(use, editedUnits).occurrences))
			if len(occurrences) == len(r.occurrences) && !slices.ContainsFunc(occurrences, func(key spanKey) bool { return !wasEdited(key) }) {
				return nil
			}
			return newRequestError("`%s` already means something else where `%s` is in scope", name, r.target.Symbol.Name)
		}
	}
	return newRequestError("`%s` cannot be declared there", name)
}

// findNewError returns an error, or an unknown-name warning, that changedUnits introduce to the workspace,
// or nil.
func (r *renamePlan) findNewError(changedUnits []*compiler.Unit) *diag.Diagnostic {
	units := maps.Clone(r.units)
	for _, u := range changedUnits {
		units[u.Path] = u
	}
	collectErrors := func(units map[string]*compiler.Unit) (diagnostics diag.List) {
		for _, group := range r.getLinkGroups() {
			var list []*compiler.Unit
			for _, path := range group {
				list = append(list, units[path])
			}
			diagnostics = append(diagnostics, compiler.Link(list).Diagnostics...)
		}
		return slices.DeleteFunc(diagnostics, func(d *diag.Diagnostic) bool {
			return d.Severity != diag.Error && !strings.HasPrefix(d.Code, "unknown-")
		})
	}
	type errorKey struct {
		path, code string
		number     int
	}
	errorCounts := map[errorKey]int{}
	for _, d := range collectErrors(r.units) {
		errorCounts[errorKey{d.Span.Source.Path, d.Code, d.Span.StartPosition().Line}]++
	}
	for _, d := range collectErrors(units) {
		key := errorKey{d.Span.Source.Path, d.Code, d.Span.StartPosition().Line}
		errorCounts[key]--
		if errorCounts[key] < 0 {
			return d
		}
	}
	return nil
}

// containsWord reports whether text has name as a whole word.
func containsWord(text, name string) bool {
	for {
		before, after, found := strings.Cut(text, name)
		if !found || strings.TrimRightFunc(before, lang.IsWordPart) == before && leadingWord(after) == "" {
			return found
		}
		text = strings.TrimLeftFunc(after, lang.IsWordPart)
	}
}
