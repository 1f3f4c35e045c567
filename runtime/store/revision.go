package store

import (
	"crypto/sha256"
	"fmt"
)

// A revision is an opaque string that changes with a record, like an HTTP entity tag.
// An editor sends back the revision that it read, so that it cannot overwrite a later change.

func computeRevision(fields ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", fields)))
}

// Revision returns the pool's revision.
func (p Pool) Revision() string { return computeRevision(p.Slots, p.Description) }

// Revision returns the user's revision. The salt of the password hash keeps it from revealing the password.
func (u *User) Revision() string { return computeRevision(u.Role, u.PasswordHash) }

// VaultRevision returns the revision of a vault entry. It depends only on the ciphertext, so it reveals no secret.
func VaultRevision(sealed []byte) string { return computeRevision(string(sealed)) }
