package sql

import (
	"errors"
	"strings"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/conn"
)

// minSecretSubstringBytes is the length of the shortest substring of a secret that is redacted.
const minSecretSubstringBytes = 4

// redactSecrets removes substrings of interpolated secrets from err. A server quotes a statement escaped and
// truncated, which the masker would not match.
func redactSecrets(err error, statement script.Statement, try *action.Try) error {
	message := err.Error()
	isRedacted := make([]bool, len(message))
	for _, substitution := range statement.Substitutions {
		if !try.ContainsSecret(substitution.Text) {
			continue
		}
		for _, secret := range []string{substitution.Text, substitution.Escaped} {
			size := min(minSecretSubstringBytes, len(secret))
			for i := 0; i+size <= len(message); i++ {
				if strings.Contains(secret, message[i:i+size]) {
					for j := range size {
						isRedacted[i+j] = true
					}
				}
			}
		}
	}
	var redacted strings.Builder
	for i := range len(message) {
		if !isRedacted[i] {
			redacted.WriteByte(message[i])
		} else if i == 0 || !isRedacted[i-1] {
			redacted.WriteString(conn.Placeholder)
		}
	}
	return attachSQLState(errors.New(strings.ToValidUTF8(redacted.String(), "")), findSQLState(err))
}
