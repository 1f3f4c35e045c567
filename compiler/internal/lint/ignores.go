package lint

import (
	"slices"
	"strings"

	"dagc/compiler/explain"
	"dagc/lang"
	"dagc/lang/diag"
)

// CheckIgnores warns of a `// dagc:ignore` that can silence nothing. A code among
// problems counts as known, since an embedder's action may have its own.
func CheckIgnores(file *lang.File, problems diag.List) (warnings diag.List) {
	for _, comment := range file.Comments {
		codes, ok := lang.IgnoredCodes(comment)
		if ok && len(codes) == 0 {
			warnings.Errorf(comment.Span, "bad-ignore", "this names no code, so it silences nothing").AsWarning().
				Helpf("write the warning's code after it, as in `// dagc:ignore unused`")
		}
		from := strings.Index(comment.Text, "ignore") + len("ignore")
		for _, code := range codes {
			from += strings.Index(comment.Text[from:], code) + len(code)
			end := int(comment.Span.Start) + from
			span := file.Source.Span(end-len(code), end)
			switch entry, isKnown := explain.Lookup(code); {
			case isKnown && entry.Severity == diag.Error:
				warnings.Errorf(span, "bad-ignore", "`%s` is an error, and only a warning can be silenced", code).AsWarning()
			case !isKnown && !slices.ContainsFunc(problems, func(d *diag.Diagnostic) bool { return d.Code == code }):
				warnings.Errorf(span, "bad-ignore", "there is no warning `%s`", code).AsWarning().
					Helpf("`dagc explain` lists the codes; a reason goes after ` -- `").Suggest(code, explain.Codes())
			}
		}
	}
	return warnings
}
