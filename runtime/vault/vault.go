// Package vault stores variables, secrets and connections, and encrypts other data that must not be stored as
// plaintext.
//
// Everything is encrypted with AES-256-GCM before it reaches the store. The key is never stored there: it comes from
// $DAGC_KEY, or from a file that is created on first use. The store records a check value of its key, so a wrong or
// missing key is an error and is never replaced by a new one. Reading or changing an entry requires a role, and a
// change is written in one transaction with its audit entry.
package vault

import (
	"context"
	"path/filepath"
	"sync"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

// Vault is safe for concurrent use.
type Vault struct {
	store   *store.Store
	keyFile string
	policy  *auth.Policy
	// external is nil unless SetSecretStore has been called.
	external *cachedStore

	mu   sync.Mutex
	keys keyring // nil until the key is first needed
}

// New returns the vault of s, whose key file is in the directory stateDir. It does no I/O.
func New(s *store.Store, stateDir string) *Vault {
	return &Vault{store: s, keyFile: filepath.Join(stateDir, keyFileName)}
}

// Seal encrypts plaintext. The first call may write to the store and wait for the commit.
func (v *Vault) Seal(ctx context.Context, plaintext []byte) ([]byte, error) {
	keys, err := v.loadKeyring(ctx)
	if err != nil {
		return nil, err
	}
	return keys.encrypt(plaintext, nil), nil
}

// Open decrypts what Seal returned.
func (v *Vault) Open(ctx context.Context, ciphertext []byte) ([]byte, error) {
	keys, err := v.loadKeyring(ctx)
	if err != nil {
		return nil, err
	}
	return keys.decrypt(ciphertext, nil)
}
