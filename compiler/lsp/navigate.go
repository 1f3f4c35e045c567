package lsp

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"dagc/compiler"
	"dagc/compiler/internal/symbols"
	"dagc/lang/diag"
)

// findUsesAt returns u's uses of the narrowest name at offset in the file path. A name may refer to several
// symbols: a call refers to its template and to the task that it creates.
func findUsesAt(u *compiler.Unit, path string, offset int) (matches []symbols.Use) {
	for _, use := range u.Index.Uses {
		if !containsCursor(use.Span, offset) || use.Span.Source.Path != path {
			continue
		}
		if len(matches) > 0 && use.Span != matches[0].Span {
			if use.Span.End-use.Span.Start >= matches[0].Span.End-matches[0].Span.Start {
				continue
			}
			matches = nil
		}
		matches = append(matches, use)
	}
	return matches
}

// resolveUses returns the uses of the name at the cursor. In a library, a name such as `params.x` resolves
// only in the files that import it.
func (w *workspace) resolveUses(cur cursor) []symbols.Use {
	matches := findUsesAt(cur.unit, cur.source.Path, cur.offset)
	token := findTokenAt(cur.unit.Syntax.Tokens, cur.offset)
	if len(matches) > 0 || !token.peek(-1).Is(".") && !token.peek(-2).Is("task") {
		return matches
	}
	for _, u := range w.findDependentUnits(map[string]bool{cur.source.Path: true}) {
		matches = append(matches, findUsesAt(u, cur.source.Path, cur.offset)...)
	}
	return matches
}

func (s *server) findDefinitions(cur cursor) []protocol.Location {
	locations := []protocol.Location{}
	for _, use := range s.resolveUses(cur) {
		def := use.Symbol.Def
		if def.Source == nil {
			continue
		}
		location := s.toLocation(def)
		if isEmbedded(def) {
			path, err := extractModule(def.Source)
			s.logError(err)
			if err != nil {
				continue
			}
			location.URI = uri.File(path)
		}
		if !slices.Contains(locations, location) {
			locations = append(locations, location)
		}
	}
	return locations
}

// extractModule writes a module of std/ into the user's cache directory, for an editor to open.
func extractModule(source *diag.Source) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "dagc", source.Path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(source.Text), 0o600)
}

// referenceSet contains all references to one symbol.
type referenceSet struct {
	// defs contains its declarations. There are several if one reference, in a shared template, resolves to a
	// param or a task of several dags.
	defs map[spanKey]bool
	// occurrences contains every use, including the declarations.
	occurrences map[spanKey]symbols.Use
}

// collectReferences returns the references in units to the symbol of target.
func collectReferences(target symbols.Use, units []*compiler.Unit) referenceSet {
	refs := referenceSet{map[spanKey]bool{}, map[spanKey]symbols.Use{}}

	if target.Symbol.Def.Source != nil {
		refs.defs[newSpanKey(target.Symbol.Def)] = true
	}
	for size := -1; size != len(refs.defs)+len(refs.occurrences); {
		size = len(refs.defs) + len(refs.occurrences)
		for _, u := range units {
			for _, use := range u.Index.Uses {
				refs.addIfMatching(use, target.Symbol)
			}
		}
	}
	return refs
}

func (refs referenceSet) addIfMatching(use symbols.Use, target symbols.Symbol) {
	def := use.Symbol.Def
	if target.Def.Source == nil || def.Source == nil {
		if def == target.Def && use.Symbol.Name == target.Name && use.Symbol.Kind == target.Kind {
			refs.occurrences[newSpanKey(use.Span)] = use // It is built in.
		}
		return
	}
	if _, isKnownSpan := refs.occurrences[newSpanKey(use.Span)]; refs.defs[newSpanKey(def)] || isKnownSpan && use.Symbol.Name == target.Name && use.Symbol.Kind == target.Kind {
		refs.defs[newSpanKey(def)] = true
		refs.occurrences[newSpanKey(use.Span)] = use
		refs.occurrences[newSpanKey(def)] = symbols.Use{Span: def, Symbol: use.Symbol}
	}
}

// findReferences returns the references to target in the workspace, and the units that read a file with such
// a reference.
func (w *workspace) findReferences(target symbols.Use) (refs referenceSet, units []*compiler.Unit) {
	files := map[string]bool{target.Span.Source.Path: true}
	for count := 0; count < len(files); {
		count = len(files)
		units = w.findDependentUnits(files)
		refs = collectReferences(target, units)
		for key := range refs.occurrences {
			files[key.path] = true
		}
	}
	return refs, units
}

// sortedUses returns the uses sorted by file and offset.
func (refs referenceSet) sortedUses() []symbols.Use {
	return slices.SortedFunc(maps.Values(refs.occurrences), func(a, b symbols.Use) int {
		return cmp.Or(strings.Compare(a.Span.Source.Path, b.Span.Source.Path), cmp.Compare(a.Span.Start, b.Span.Start))
	})
}

func (s *server) handleReferences(p *protocol.ReferenceParams) ([]protocol.Location, error) {
	_, err := s.refreshAll()
	s.logError(err)
	cur, err := s.resolveCursor(p.TextDocumentPositionParams)
	if err != nil {
		return nil, err
	}
	locations := []protocol.Location{}
	if uses := s.resolveUses(cur); len(uses) > 0 {
		refs, _ := s.findReferences(uses[0])
		for _, use := range refs.sortedUses() {
			if !isEmbedded(use.Span) && (p.Context.IncludeDeclaration || !refs.defs[newSpanKey(use.Span)]) {
				locations = append(locations, s.toLocation(use.Span))
			}
		}
	}
	return locations, nil
}

func listHighlights(cur cursor) []protocol.DocumentHighlight {
	list := []protocol.DocumentHighlight{}
	uses := findUsesAt(cur.unit, cur.source.Path, cur.offset)
	if len(uses) == 0 {
		return list
	}
	refs := collectReferences(uses[0], []*compiler.Unit{cur.unit})
	for _, use := range refs.sortedUses() {
		kind := protocol.DocumentHighlightKindRead
		if refs.defs[newSpanKey(use.Span)] {
			kind = protocol.DocumentHighlightKindWrite
		}
		if use.Span.Source == cur.unit.Syntax.Source {
			list = append(list, protocol.DocumentHighlight{Range: spanToRange(use.Span), Kind: kind})
		}
	}
	return list
}
