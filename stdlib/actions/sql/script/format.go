package script

import "dagc/stdlib/value"

// FormatIdentifier returns name as a quoted, qualified identifier.
func FormatIdentifier(name value.Ident, mode Mode) (string, error) {
	return (&writer{mode: mode}).formatIdentifier(name)
}

// FormatString returns text, which must be UTF-8 without NUL characters, as a string literal.
func FormatString(text string, mode Mode) string {
	return "'" + escapeString(text, "'", mode.BackslashEscapes) + "'"
}
