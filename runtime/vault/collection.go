package vault

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/stdlib/conn"
)

// Limits on what the vault stores.
const (
	MaxEntryBytes = 1 << 20
	maxNameChars  = 250
)

// The kinds of entries.
const (
	variableKind   = "variable"
	secretKind     = "secret"
	connectionKind = "connection"
)

// Collection contains the vault's entries of one kind, by name. An environment variable overrides the secret store,
// which overrides the stored entry of the same name.
type Collection[T any] struct {
	vault *Vault
	kind  string
	// setOperation and deleteOperation authorize and audit changes to the collection.
	setOperation, deleteOperation auth.Operation
	// EnvName returns the environment variable that defines a name.
	EnvName func(name string) string
	// parse parses the value of that environment variable.
	parse func(text string) (T, error)
	// expectedRevision is set by IfRevision.
	expectedRevision string
}

// Variables returns the collection of `vars`.
func (v *Vault) Variables() Collection[Variable] {
	return Collection[Variable]{v, variableKind, auth.SetVariable, auth.DeleteVariable, newEnvNameFunc("AIRFLOW_VAR_"),
		func(text string) (Variable, error) { return Variable{Value: text}, nil }, ""}
}

// Secrets returns the collection of `secrets`.
func (v *Vault) Secrets() Collection[string] {
	return Collection[string]{v, secretKind, auth.SetSecret, auth.DeleteSecret, newEnvNameFunc("DAGC_SECRET_"),
		func(text string) (string, error) { return text, nil }, ""}
}

// Connections returns the collection of `conns`.
func (v *Vault) Connections() Collection[conn.Connection] {
	return Collection[conn.Connection]{v, connectionKind, auth.SetConnection, auth.DeleteConnection, conn.EnvName, conn.Parse, ""}
}

func newEnvNameFunc(prefix string) func(string) string {
	return func(name string) string { return prefix + strings.ToUpper(name) }
}

// Get returns the entry that a task would receive, or errcode.ErrNotFound.
func (c Collection[T]) Get(ctx context.Context, name string) (entry T, err error) {
	if err := c.authorizeName(ctx, auth.ReadSettings, name); err != nil {
		return entry, err
	}
	return c.resolveEntry(ctx, name)
}

// resolveEntry is Get without the role check.
func (c Collection[T]) resolveEntry(ctx context.Context, name string) (entry T, err error) {
	if text, ok := os.LookupEnv(c.EnvName(name)); ok {
		if entry, err = c.parse(text); err != nil {
			err = errcode.New(errcode.ErrInvalid, "the %s in $%s is not valid: %v", c.kind, c.EnvName(name), err)
		}
		return entry, err
	}
	id := entryID{c.kind, name}
	switch fetched := c.vault.fetchEntry(ctx, id); {
	case fetched.err != nil:
		return entry, fetched.err
	case fetched.exists:
		if entry, err = c.parse(fetched.text); err != nil {
			err = newErrorResponse(id, fmt.Errorf("it is not valid: %w", err)).err
		}
		return entry, err
	}
	return c.loadEntry(ctx, name)
}

// GetStored returns the stored entry called name, ignoring the environment, or errcode.ErrNotFound.
func (c Collection[T]) GetStored(ctx context.Context, name string) (entry T, err error) {
	if err := c.authorizeName(ctx, auth.ReadSettings, name); err != nil {
		return entry, err
	}
	return c.loadEntry(ctx, name)
}

func (c Collection[T]) loadEntry(ctx context.Context, name string) (entry T, err error) {
	ciphertext, err := c.vault.store.GetVaultEntry(ctx, c.kind, name)
	if err != nil {
		return entry, err
	}
	if ciphertext == nil {
		return entry, c.newNotFoundError(name)
	}
	return c.readEntry(ctx, name, ciphertext)
}

// ListNames returns the sorted names of the stored entries. It needs no key.
func (c Collection[T]) ListNames(ctx context.Context) ([]string, error) {
	ciphertexts, err := c.listCiphertexts(ctx)
	return slices.Sorted(maps.Keys(ciphertexts)), err
}

// ListEntries returns the stored entries.
func (c Collection[T]) ListEntries(ctx context.Context) (map[string]T, error) {
	ciphertexts, err := c.listCiphertexts(ctx)
	if err != nil {
		return nil, err
	}
	entries := make(map[string]T, len(ciphertexts))
	for name, data := range ciphertexts {
		if entries[name], err = c.readEntry(ctx, name, data); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (c Collection[T]) listCiphertexts(ctx context.Context) (map[string][]byte, error) {
	if err := auth.AuthorizeAny(ctx, auth.ReadSettings); err != nil {
		return nil, err
	}
	ciphertexts, err := c.vault.store.ListVaultEntries(ctx, c.kind)
	actor := auth.ActorFromContext(ctx)
	maps.DeleteFunc(ciphertexts, func(name string, _ []byte) bool {
		return !actor.IsAllowedOnName(auth.ReadSettings, auth.ResourceKind(c.kind), name)
	})
	return ciphertexts, err
}

// OnConflict is the policy of Put for a name that is already stored.
type OnConflict string

// The policies.
const (
	Overwrite OnConflict = "overwrite"
	Skip      OnConflict = "skip"
	Fail      OnConflict = "fail" // with ErrConflict
)

// Put stores the entries in one transaction, and returns the sorted names that
// it skipped. After an error nothing has changed.
func (c Collection[T]) Put(ctx context.Context, entries map[string]T, conflict OnConflict) (skippedNames []string, err error) {
	keys, err := c.vault.loadKeyring(ctx)
	if err != nil {
		return nil, err
	}
	var target auth.Target
	names := slices.Sorted(maps.Keys(entries))
	err = c.writeAudited(ctx, c.setOperation, names, &target, func(tx *store.Tx) error {
		var writtenNames []string
		for _, name := range names {
			switch existing, err := tx.GetVaultEntry(ctx, c.kind, name); {
			case err != nil:
				return err
			case existing == nil && name != strings.TrimSpace(name):
				return c.newError(errcode.ErrInvalid, name, "is not valid: its name starts or ends with whitespace")
			case existing == nil || conflict == Overwrite:
				if err := c.writeEntry(tx, keys, name, entries[name]); err != nil {
					return err
				}
				writtenNames = append(writtenNames, name)
			case conflict == Skip:
				skippedNames = append(skippedNames, name)
			default:
				return c.newError(errcode.ErrConflict, name, "already exists")
			}
		}
		target.Name = strings.Join(writtenNames, ", ")
		if writtenNames == nil {
			return auth.ErrUnchanged
		}
		return nil
	})
	return skippedNames, err
}

// Update applies edit to the stored entry called name in one transaction, and returns the result, or
// errcode.ErrNotFound.
func (c Collection[T]) Update(ctx context.Context, name string, edit func(*T)) (entry T, err error) {
	keys, err := c.vault.loadKeyring(ctx)
	if err != nil {
		return entry, err
	}
	err = c.writeAudited(ctx, c.setOperation, []string{name}, &auth.Target{Name: name}, func(tx *store.Tx) error {
		ciphertext, err := c.readForWrite(ctx, tx, name)
		if err != nil {
			return err
		}
		if entry, err = c.decryptEntry(keys, name, ciphertext); err != nil {
			return err
		}
		edit(&entry)
		return c.writeEntry(tx, keys, name, entry)
	})
	return entry, err
}

// Delete removes a stored entry, or returns ErrNotFound. It needs no key.
func (c Collection[T]) Delete(ctx context.Context, name string) error {
	return c.writeAudited(ctx, c.deleteOperation, []string{name}, &auth.Target{Name: name}, func(tx *store.Tx) error {
		if _, err := c.readForWrite(ctx, tx, name); err != nil {
			return err
		}
		return tx.DeleteVaultEntry(c.kind, name)
	})
}

func (c Collection[T]) writeEntry(tx *store.Tx, keys keyring, name string, entry T) error {
	if name == "" || utf8.RuneCountInString(name) > maxNameChars || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return c.newError(errcode.ErrInvalid, name, fmt.Sprintf("is not valid: a name has 1 to %d printable characters", maxNameChars))
	}
	if !utf8.ValidString(fmt.Sprint(entry)) { // JSON would replace the bytes.
		return c.newError(errcode.ErrInvalid, name, "is not valid: it is not UTF-8 text; encode it first, as with base64")
	}
	plaintext, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	if len(plaintext) > MaxEntryBytes {
		return c.newError(errcode.ErrInvalid, name, "is not valid: it is over 1 MiB")
	}
	return tx.PutVaultEntry(c.kind, name, keys.encrypt(plaintext, buildAssociatedData(c.kind, name)))
}

// readEntry is decryptEntry with the vault's key.
func (c Collection[T]) readEntry(ctx context.Context, name string, ciphertext []byte) (entry T, err error) {
	keys, err := c.vault.loadKeyring(ctx)
	if err != nil {
		return entry, fmt.Errorf("cannot read the %s %q: %w", c.kind, name, err)
	}
	return c.decryptEntry(keys, name, ciphertext)
}

func (c Collection[T]) decryptEntry(keys keyring, name string, ciphertext []byte) (entry T, err error) {
	plaintext, err := keys.decrypt(ciphertext, buildAssociatedData(c.kind, name))
	if err == nil {
		err = json.Unmarshal(plaintext, &entry)
	}
	if err != nil {
		err = fmt.Errorf("cannot read the %s %q: %w", c.kind, name, err)
	}
	return entry, err
}

func (c Collection[T]) newError(code errcode.Code, name, reason string) error {
	return errcode.New(code, "the %s %q %s", c.kind, name, reason)
}

func (c Collection[T]) newNotFoundError(name string) error {
	return c.newError(errcode.ErrNotFound, name, "does not exist")
}
