package vault

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

const (
	keyEnv      = "DAGC_KEY"
	keyFileName = "vault.key"
	minKeyChars = 32

	// The kind and the names of the entries that store the key's check value and the retired keys.
	keyKind     = "key"
	keyCheck    = "check"
	retiredKeys = "retired"

	lostKeyHint = "if that key is lost, `dagc secrets reset` deletes the entries that it encrypted"
)

// loadKeyring loads the keys once, and verifies them against the check value in the store. It may write, so it must
// not be called within a transaction.
func (v *Vault) loadKeyring(ctx context.Context) (keyring, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.keys != nil {
		return v.keys, nil
	}
	current, err := v.loadCurrentKey(ctx)
	if err != nil {
		return nil, err
	}
	v.keys, err = v.readKeyring(ctx, current)
	return v.keys, err
}

func (v *Vault) readKeyring(ctx context.Context, current *key) (keyring, error) {
	ciphertext, err := v.store.GetVaultEntry(ctx, keyKind, retiredKeys)
	if err != nil {
		return nil, err
	}
	return decodeKeyring(current, ciphertext)
}

func (v *Vault) loadCurrentKey(ctx context.Context) (*key, error) {
	storedCheck, err := v.store.GetVaultEntry(ctx, keyKind, keyCheck)
	if err != nil {
		return nil, err
	}
	text, source, err := v.readKeyMaterial(storedCheck == nil)
	if err != nil {
		return nil, KeyError{err}
	}
	current, err := parseKey(text, source)
	if err != nil {
		return nil, err
	}
	if storedCheck == nil {
		err := v.store.Write(ctx, func(tx *store.Tx) (err error) {
			// Another process may have recorded a different key first.
			if storedCheck, err = tx.GetVaultEntry(ctx, keyKind, keyCheck); err != nil || storedCheck != nil {
				return err
			}
			storedCheck = current.checkValue
			return tx.PutVaultEntry(keyKind, keyCheck, current.checkValue)
		})
		if err != nil {
			return nil, err
		}
	}
	if bytes.Equal(storedCheck, current.checkValue) {
		return current, nil
	}
	if source == v.keyFile {
		if pending, err := v.promotePendingKey(storedCheck); pending != nil || err != nil {
			return pending, err
		}
	}
	return nil, newKeyError("the key in %s is not the one that this store was encrypted with; %s", source, lostKeyHint)
}

// HasKey reports whether the store has recorded a key. Unlike Derive, it creates none.
func (v *Vault) HasKey(ctx context.Context) (bool, error) {
	storedCheck, err := v.store.GetVaultEntry(ctx, keyKind, keyCheck)
	return storedCheck != nil, err
}

// Derive returns a key for purpose. It is the same on every server of the store, and reveals nothing about the vault's
// key.
func (v *Vault) Derive(ctx context.Context, purpose string) ([]byte, error) {
	keys, err := v.loadKeyring(ctx)
	if err != nil {
		return nil, err
	}
	return keys[0].deriveKey(purpose)
}

// DeriveAll returns the result of Derive, followed by its results under each retired key.
func (v *Vault) DeriveAll(ctx context.Context, purpose string) ([][]byte, error) {
	keys, err := v.loadKeyring(ctx)
	derivedKeys := make([][]byte, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		derivedKeys[i], err = keys[i].deriveKey(purpose)
	}
	return derivedKeys, err
}

func generateKeyText() string { return rand.Text() + rand.Text() }

func (v *Vault) readKeyMaterial(mayCreate bool) (text, source string, err error) {
	if text := os.Getenv(keyEnv); text != "" {
		return text, "$" + keyEnv, nil
	}
	data, err := os.ReadFile(v.keyFile)
	if errors.Is(err, fs.ErrNotExist) {
		if !mayCreate {
			return "", "", fmt.Errorf("this store is encrypted with a key that is missing: restore %s or set %s; %s", v.keyFile, keyEnv, lostKeyHint)
		}
		if err := createKeyFile(v.keyFile, generateKeyText()); err != nil {
			return "", "", fmt.Errorf("cannot create the key %s: %w", v.keyFile, err)
		}
		data, err = os.ReadFile(v.keyFile)
	}
	return string(data), v.keyFile, err
}

// createKeyFile atomically creates a key file at path with mode 0600, unless one exists. The file is synced before
// anything can be encrypted with it.
func createKeyFile(path, text string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.CreateTemp(dir.Name(), keyFileName+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = fmt.Fprintln(file, text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return dir.Sync()
}

// Reset deletes every variable, secret and connection, and the key's check value. It is the recovery for a lost key.
func (v *Vault) Reset(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.keys = nil
	return auth.WriteAudited(ctx, v.store, auth.ResetSecrets, &auth.Target{}, (*store.Tx).ClearVault)
}
