package request

import (
	"strings"

	"dagc/runtime/errcode"
)

// CheckText rejects a note or description that cannot be stored. field is its JSON name.
func CheckText(field, text string) error {
	const maxBytes = 64 << 10
	if len(text) > maxBytes || strings.ContainsRune(text, 0) {
		return errcode.Invalid(field, "a %s is text of at most %d KiB, without a NUL", field, maxBytes>>10)
	}
	return nil
}
