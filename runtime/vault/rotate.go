package vault

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// NewKeyVariable is the environment variable that contains the key to rotate to.
const NewKeyVariable = "DAGC_NEW_KEY"

// Rotation is the result of RotateKey.
type Rotation struct {
	// KeyFile contains the new key. It is empty if the key comes from $DAGC_KEY.
	KeyFile string
	// WasCurrent is true if the store already used the new key.
	WasCurrent bool
	// ValueCount counts the re-encrypted values, and UnreadableCount those that no key decrypts, which are unchanged.
	ValueCount, UnreadableCount int
}

// RotateKey re-encrypts every value in the store with newKeyText, or with a random key if that is empty. The caller
// must hold the state directory's server lock.
//
// The store changes in one transaction. A key file is first written beside the current one and renamed after the
// commit, and loadKeyring completes that rename, so a kill at any point leaves a usable store.
func (v *Vault) RotateKey(ctx context.Context, newKeyText string) (rotation Rotation, err error) {
	if err := auth.Authorize(ctx, auth.RotateKey); err != nil {
		return rotation, err
	}
	if os.Getenv(keyEnv) == "" {
		rotation.KeyFile = v.keyFile
	} else if newKeyText == "" {
		return rotation, errcode.New(errcode.ErrInvalid,
			"the key is in $%s, so set $%s to the new key; `openssl rand -base64 32` generates one", keyEnv, NewKeyVariable)
	}
	newKey, err := parseKey(cmp.Or(newKeyText, generateKeyText()), "$"+NewKeyVariable)
	if err != nil {
		return rotation, err
	}
	storedCheck, err := v.store.GetVaultEntry(ctx, keyKind, keyCheck)
	if err != nil {
		return rotation, err
	}
	rotation.WasCurrent = bytes.Equal(storedCheck, newKey.checkValue)
	if !rotation.WasCurrent {
		if err := v.commitRotation(ctx, newKey, &rotation); err != nil {
			return rotation, err
		}
	}
	if rotation.KeyFile != "" {
		if _, err := v.promotePendingKey(newKey.checkValue); err != nil {
			return rotation, err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.keys, err = v.readKeyring(ctx, newKey)
	return rotation, err
}

func (v *Vault) commitRotation(ctx context.Context, newKey *key, rotation *Rotation) error {
	oldKeys, err := v.loadKeyring(ctx)
	if err != nil {
		return err
	}
	if rotation.KeyFile != "" {
		if err := v.writePendingKey(newKey); err != nil {
			return fmt.Errorf("cannot write the new key: %w", err)
		}
	}
	newKeys := append(keyring{newKey}, oldKeys...)
	reencrypt := func(ciphertext, associatedData []byte) []byte {
		plaintext, err := oldKeys.decrypt(ciphertext, associatedData)
		if err != nil {
			rotation.UnreadableCount++
			return ciphertext
		}
		rotation.ValueCount++
		return newKeys.encrypt(plaintext, associatedData)
	}
	return auth.WriteAudited(ctx, v.store, auth.RotateKey, &auth.Target{}, func(tx *store.Tx) error {
		if err := replaceKeyEntries(ctx, tx, newKeys); err != nil {
			return err
		}
		for _, kind := range []string{variableKind, secretKind, connectionKind} {
			entries, err := tx.ListVaultEntries(ctx, kind)
			if err != nil {
				return err
			}
			for name, ciphertext := range entries {
				if err := tx.PutVaultEntry(kind, name, reencrypt(ciphertext, buildAssociatedData(kind, name))); err != nil {
					return err
				}
			}
		}
		return tx.RewriteSealedValues(ctx, func(ciphertext []byte) []byte { return reencrypt(ciphertext, nil) })
	})
}

// replaceKeyEntries records newKeys in the store, whose current key must be newKeys[1].
func replaceKeyEntries(ctx context.Context, tx *store.Tx, newKeys keyring) error {
	storedCheck, err := tx.GetVaultEntry(ctx, keyKind, keyCheck)
	if err != nil {
		return err
	}
	if !bytes.Equal(storedCheck, newKeys[1].checkValue) {
		return errcode.New(errcode.ErrConflict, "another process has changed the key")
	}
	ciphertext, err := newKeys.encodeRetiredKeys()
	if err != nil {
		return err
	}
	if err := tx.PutVaultEntry(keyKind, retiredKeys, ciphertext); err != nil {
		return err
	}
	return tx.PutVaultEntry(keyKind, keyCheck, newKeys[0].checkValue)
}

func (v *Vault) getPendingKeyPath() string { return v.keyFile + ".new" }

// writePendingKey replaces the pending key of any rotation that did not commit.
func (v *Vault) writePendingKey(newKey *key) error {
	if err := os.Remove(v.getPendingKeyPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return createKeyFile(v.getPendingKeyPath(), newKey.text)
}

// promotePendingKey renames the pending key file to the key file if its check value is storedCheck, and returns that
// key. Otherwise it returns nil.
func (v *Vault) promotePendingKey(storedCheck []byte) (*key, error) {
	path := v.getPendingKeyPath()
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	pending, err := parseKey(string(text), path)
	if err != nil || !bytes.Equal(pending.checkValue, storedCheck) {
		return nil, err
	}
	// Another process may have renamed it first.
	if err := os.Rename(path, v.keyFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot complete the key rotation: %w", err)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return pending, dir.Sync()
}
