package supervisor

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

const (
	resultKeyPurpose = "stored results"
	keyCheckInterval = 100 * time.Millisecond
)

// KeySource provides the key that encrypts stored results. A *vault.Vault implements it.
type KeySource interface {
	HasKey(ctx context.Context) (bool, error)
	// Derive creates the vault's key if there is none.
	Derive(ctx context.Context, purpose string) ([]byte, error)
	// DeriveAll also returns the keys that Derive returned before each rotation.
	DeriveAll(ctx context.Context, purpose string) ([][]byte, error)
}

var errNoResultKey = errors.New("the result contains secrets, and the attempt has no key to encrypt them")

// GetResultKey returns the ResultKey of a grant, or nil if none is available. It creates the vault's key only if
// workload has a secret output, since a store without secrets needs none. Listen must have been called.
func (h *Host) GetResultKey(ctx context.Context, workload *worker.Workload) []byte {
	if key := h.resultKey.Load(); key != nil {
		return *key
	}
	hasSecretOutput := workload.Task.Output != nil && workload.Task.Output.Contains(ir.KindSecret)
	if !hasSecretOutput && !h.hasVaultKey(ctx, workload) {
		return nil // The attempt still runs, and a result with secrets waits in memory.
	}
	key, err := h.keys.Derive(ctx, resultKeyPurpose)
	if err == nil {
		h.resultKey.Store(&key)
	}
	return key
}

// hasVaultKey reports whether the store is known to have a key. For a workload without secrets, it reuses a negative
// result for keyCheckInterval.
func (h *Host) hasVaultKey(ctx context.Context, workload *worker.Workload) bool {
	lastCheck := h.lastFailedKeyCheck.Load()
	if lastCheck != nil && time.Since(*lastCheck) < keyCheckInterval && len(workload.ListSecrets()) == 0 {
		return false
	}
	hasKey, _ := h.keys.HasKey(ctx)
	if !hasKey {
		h.lastFailedKeyCheck.Store(new(time.Now()))
	}
	return hasKey
}

func newResultCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// encryptResult returns the form of s that may be written to disk. key may be nil if s contains no secret.
func (s *storedResult) encryptResult(key []byte) (*storedResult, error) {
	if !s.Result.ContainsSecrets() {
		return s, nil
	} else if key == nil {
		return nil, errNoResultKey
	}
	aead, err := newResultCipher(key)
	if err != nil {
		return nil, err
	}
	plaintext, err := json.Marshal(s.Result)
	if err != nil {
		return nil, err
	}
	ciphertext := aead.Seal(nil, nil, plaintext, []byte(s.Token))
	return &storedResult{Token: s.Token, EncryptedResult: ciphertext, UploadedBytes: s.UploadedBytes}, nil
}

// decryptResult sets s.Result from s.EncryptedResult, or to a failure if the key is lost. It returns false if the
// store is unavailable.
func (s *storedResult) decryptResult(ctx context.Context, keys KeySource) bool {
	if s.EncryptedResult == nil {
		return true
	}
	if _, err := keys.HasKey(ctx); err != nil {
		return false
	}
	if err := s.decodeEncryptedResult(ctx, keys); err != nil {
		s.Result = worker.Result{Outcome: engine.Errored, Message: fmt.Sprintf("cannot decrypt the stored result: %v", err)}
	}
	return ctx.Err() == nil
}

func (s *storedResult) decodeEncryptedResult(ctx context.Context, keys KeySource) error {
	// A supervisor keeps the key that it received with the attempt, also after a rotation.
	resultKeys, err := keys.DeriveAll(ctx, resultKeyPurpose)
	if err != nil {
		return err
	}
	for _, key := range resultKeys {
		aead, err := newResultCipher(key)
		if err != nil {
			return err
		}
		if plaintext, err := aead.Open(nil, nil, s.EncryptedResult, []byte(s.Token)); err == nil {
			return json.Unmarshal(plaintext, &s.Result)
		}
	}
	return errors.New("it is corrupt, or was encrypted with another key")
}

// ReencryptResults encrypts the stored results of state with the current key, and returns their number. It skips one
// that no key decrypts. The caller must hold the server lock, since a server deletes the results that it records.
func ReencryptResults(ctx context.Context, state home.Home, keys KeySource) (resultCount int, _ error) {
	key, err := keys.Derive(ctx, resultKeyPurpose)
	if err != nil {
		return 0, err
	}
	dir := newDirectory(state)
	for _, attempt := range dir.listNames(resultsDir) {
		data, err := os.ReadFile(dir.getPath(resultsDir, attempt))
		if err != nil {
			return resultCount, err
		}
		var stored storedResult
		if json.Unmarshal(data, &stored) != nil || stored.EncryptedResult == nil || stored.decodeEncryptedResult(ctx, keys) != nil {
			continue
		}
		if err := dir.storeResult(attempt, &stored, key); err != nil {
			return resultCount, err
		}
		resultCount++
	}
	return resultCount, nil
}
