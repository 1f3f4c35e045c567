package vault

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// Revision returns a string that changes whenever the entry name is written.
func (c Collection[T]) Revision(ctx context.Context, name string) (string, error) {
	if err := c.authorizeName(ctx, auth.ReadSettings, name); err != nil {
		return "", err
	}
	ciphertext, err := c.vault.store.GetVaultEntry(ctx, c.kind, name)
	return store.VaultRevision(ciphertext), err
}

// IfRevision returns a copy of c whose Update and Delete fail with errcode.ErrConflict unless the entry has revision.
// An empty revision matches any.
func (c Collection[T]) IfRevision(revision string) Collection[T] {
	c.expectedRevision = revision
	return c
}

// readForWrite returns the ciphertext of the entry name, or errcode.ErrNotFound or errcode.ErrConflict.
func (c Collection[T]) readForWrite(ctx context.Context, tx *store.Tx, name string) ([]byte, error) {
	ciphertext, err := tx.GetVaultEntry(ctx, c.kind, name)
	switch {
	case err != nil:
		return nil, err
	case ciphertext == nil:
		return nil, c.newNotFoundError(name)
	case c.expectedRevision != "" && c.expectedRevision != store.VaultRevision(ciphertext):
		return nil, c.newError(errcode.ErrConflict, name, "has changed since the page was loaded, so the request was not applied")
	default:
		return ciphertext, nil
	}
}
