// Package format formats a .dag file in the canonical style.
//
// It works on tokens. The syntax tree only determines each token's role, so the result has the same tokens
// and comments in the same order, except for separators that a newline makes redundant. Line breaks inside a
// statement are preserved, as is every byte of a code block. Formatting is idempotent.
package format

import (
	"slices"

	"dagc/lang"
	"dagc/lang/diag"
)

// Source returns the formatted text of a file, with LF line ends. For a file
// with syntax errors it returns those, and no text.
func Source(source *diag.Source) (string, diag.List) {
	original := lang.Parse(source)
	if original.Errors.HasErrors() {
		return "", original.Errors.Sorted()
	}
	roles := computeRoles(original)
	text := render(buildLines(original, roles))
	if text == source.Text {
		return text, nil
	}
	// A formatter bug would change the user's pipeline, so parse the result and compare it.
	formatted := lang.Parse(diag.NewSource(source.Path, []byte(text)))
	if formatted.Errors.HasErrors() || !slices.Equal(roles.buildFingerprint(original), computeRoles(formatted).buildFingerprint(formatted)) {
		return "", diag.List{diag.Errorf(source.Span(0, 0), "internal-error", "formatting would change what this file means, so it was not modified").
			Helpf("this is a bug in dagc; please report it with the file")}
	}
	return text, nil
}

// buildFingerprint returns what formatting must preserve: the tokens and the statement boundaries.
func (p tokenRoles) buildFingerprint(file *lang.File) []string {
	fingerprint := make([]string, 0, len(file.Tokens))
	for i := range file.Tokens {
		t := &file.Tokens[i]
		if p.has(t, roleStatement) {
			fingerprint = append(fingerprint, "")
		}
		if !p.has(t, roleSeparator) {
			fingerprint = append(fingerprint, p.formatToken(t))
		}
	}
	return fingerprint
}
