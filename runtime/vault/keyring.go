package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
)

// key is an encryption key, with the values that are derived from its text.
type key struct {
	text       string
	aead       cipher.AEAD
	checkValue []byte
}

// parseKey returns the key of text. source names where text came from, for errors.
func parseKey(text, source string) (*key, error) {
	text = strings.TrimSpace(text)
	if len(text) < minKeyChars {
		return nil, newKeyError("the key in %s has fewer than %d characters; `openssl rand -base64 32` generates one", source, minKeyChars)
	}
	derivedBytes, err := hkdf.Key(sha256.New, []byte(text), nil, "dagc vault", 64)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derivedBytes[:32])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &key{text: text, aead: aead, checkValue: derivedBytes[32:]}, err
}

func (k *key) deriveKey(purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, []byte(k.text), nil, "dagc derived: "+purpose, 32)
}

// keyring is the current key, followed by those that RotateKey has retired, the newest first. A retired key only
// decrypts: a process that outlives a rotation, such as a supervisor, still encrypts with it.
type keyring []*key

func (r keyring) encrypt(plaintext, associatedData []byte) []byte {
	return r[0].aead.Seal(nil, nil, plaintext, associatedData)
}

func (r keyring) decrypt(ciphertext, associatedData []byte) ([]byte, error) {
	for _, k := range r {
		if plaintext, err := k.aead.Open(nil, nil, ciphertext, associatedData); err == nil {
			return plaintext, nil
		}
	}
	return nil, newKeyError("it cannot be decrypted: it is corrupt, or was encrypted before `dagc secrets reset`")
}

// encodeRetiredKeys returns the retired keys, encrypted with the current key.
func (r keyring) encodeRetiredKeys() ([]byte, error) {
	var texts []string
	for _, k := range r[1:] {
		texts = append(texts, k.text)
	}
	plaintext, err := json.Marshal(texts)
	return r.encrypt(plaintext, buildAssociatedData(keyKind, retiredKeys)), err
}

// decodeKeyring returns the keyring of current. ciphertext is the result of encodeRetiredKeys, or nil.
func decodeKeyring(current *key, ciphertext []byte) (keyring, error) {
	ring := keyring{current}
	if ciphertext == nil {
		return ring, nil
	}
	var texts []string
	plaintext, err := ring.decrypt(ciphertext, buildAssociatedData(keyKind, retiredKeys))
	if err == nil {
		err = json.Unmarshal(plaintext, &texts)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of retired keys: %w", err)
	}
	for _, text := range texts {
		retired, err := parseKey(text, "the list of retired keys")
		if err != nil {
			return nil, err
		}
		ring = append(ring, retired)
	}
	return ring, nil
}

// buildAssociatedData binds a ciphertext to its entry, so that it cannot be copied to another entry.
func buildAssociatedData(kind, name string) []byte { return []byte(kind + "/" + name) }
