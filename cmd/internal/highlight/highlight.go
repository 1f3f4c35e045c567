// Package highlight provides the web UI with syntax highlighting and diffs of .dag source text.
package highlight

import (
	"slices"

	"dagc/compiler/irdiff"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/runtime/web/ui"
)

// Tools implements ui.Language.
type Tools struct{}

// Diff implements ui.Language.
func (Tools) Diff(before, after string) string { return irdiff.Lines(before, after) }

// Highlight implements ui.Language. text must be normalized as in a diag.Source.
func (Tools) Highlight(text string) (highlights []ui.Highlight) {
	file := lang.Parse(diag.NewSource("", []byte(text)))
	if file.Source.Text != text {
		return nil
	}
	for _, comment := range file.Comments {
		highlights = append(highlights, newHighlight(comment.Span, ui.Comment))
	}
	for i, token := range file.Tokens {
		remainder := newHighlight(token.Span, classifyToken(file.Tokens, i))
		if token.Literal != nil {
			for _, interpolation := range token.Literal.Interpolations {
				highlights = append(highlights, ui.Highlight{Start: remainder.Start, End: int(interpolation.Span.Start), Kind: ui.String}, newHighlight(interpolation.Span, ui.Interpolation))
				remainder.Start = int(interpolation.Span.End)
			}
		}
		if remainder.Kind != "" {
			highlights = append(highlights, remainder)
		}
	}
	slices.SortStableFunc(highlights, func(a, b ui.Highlight) int { return a.Start - b.Start })
	return highlights
}

func newHighlight(span diag.Span, kind ui.HighlightKind) ui.Highlight {
	return ui.Highlight{Start: int(span.Start), End: int(span.End), Kind: kind}
}

// classifyToken classifies tokens[i] by its neighbors, since any keyword may also be a name.
func classifyToken(tokens []lang.Token, i int) ui.HighlightKind {
	tokenAt := func(offset int) *lang.Token {
		if i+offset < 0 || i+offset >= len(tokens) {
			return &lang.Token{}
		}
		return &tokens[i+offset]
	}
	matchesAt := func(offset int, texts ...string) bool { return slices.ContainsFunc(texts, tokenAt(offset).Is) }
	startsStatement := tokenAt(0).StartsLine || matchesAt(-1, "{", ";")
	switch kind := tokenAt(0).Kind; {
	case kind == lang.StringLiteral:
		return ui.String
	case kind == lang.Number, kind == lang.DurationLiteral, matchesAt(0, "true", "false", "nil"):
		return ui.Literal
	case matchesAt(0, "@", ">>", "<<"), matchesAt(-1, "@"), matchesAt(-2, "@") && matchesAt(0, "."), matchesAt(-3, "@") && matchesAt(-1, "."):
		return ui.Keyword
	case kind != lang.Word:
		return ""
	case matchesAt(-1, "dag", "param", "let", "type", "asset", "define") && tokenAt(-1).StartsLine, matchesAt(-2, "@"), matchesAt(-4, "@") && matchesAt(-2, "."):
		return ui.Declared
	case startsStatement && matchesAt(1, "="):
		return ui.Key
	case startsStatement && !matchesAt(1, ">>", "<<", ":") && matchesAt(0, "dag", "import", "define", "test", "param", "defaults", "return", "let", "type", "asset", "for", "if", "mock", "real", "fail", "assert"),
		!startsStatement && !matchesAt(-1, ".") && matchesAt(0, "as", "each", "in", "where", "else", "for", "and", "or", "not"):
		return ui.Keyword
	default:
		return ""
	}
}
