package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// InitialAdmin is the name of the user that a server starts with.
const InitialAdmin = "admin"

const (
	minPasswordChars = 8
	// maxPasswordBytes is the input limit of bcrypt.
	maxPasswordBytes = 72
)

func checkPassword(password string) error {
	if utf8.RuneCountInString(password) < minPasswordChars {
		return errcode.Invalid("password", "a password has at least %d characters", minPasswordChars)
	}
	return nil
}

func hashPassword(password string) (string, error) {
	if len(password) > maxPasswordBytes {
		return "", errcode.Invalid("password", "a password has at most %d bytes", maxPasswordBytes)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

func passwordMatches(hash, password string) bool {
	return bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil && len(password) <= maxPasswordBytes
}

// setPassword stores user with the password hash, and deletes the user's sessions and login tokens.
func setPassword(tx *store.Tx, user *store.User, hash string) error {
	user.PasswordHash = hash
	if err := tx.PutUser(user); err != nil {
		return err
	}
	return tx.DeleteTokensExcept(user.Name, namedToken)
}

// verifyPassword returns the user called name if password is correct. Failures are rate-limited by address.
func (a *Auth) verifyPassword(ctx context.Context, name, password, address string) (*store.User, error) {
	select {
	case a.hashSemaphore <- struct{}{}:
		defer func() { <-a.hashSemaphore }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// The limit is checked while holding the semaphore, so that concurrent attempts are counted too.
	if delay := a.loginLimiter.getRetryDelay(address, name, time.Now()); delay > 0 {
		return nil, RateLimitError{delay}
	}
	user, err := a.store.GetUser(ctx, name)
	switch {
	case errors.Is(err, errcode.ErrNotFound):
		_, _ = hashPassword("") // An unknown name takes as long as a wrong password.
	case err != nil:
		return nil, err
	case passwordMatches(user.PasswordHash, password):
		return user, nil
	}
	a.loginLimiter.recordFailure(address, name, time.Now())
	return nil, newBadCredentialsError()
}

func newBadCredentialsError() error {
	return errcode.New(errcode.ErrUnauthenticated, "the username or the password is wrong")
}

// PresetAdmin ensures that InitialAdmin is an admin with password. It does not enforce the minimum length.
func (a *Auth) PresetAdmin(ctx context.Context, password string) error {
	user, err := a.store.GetUser(ctx, InitialAdmin)
	op := UpdateUser
	switch {
	case errors.Is(err, errcode.ErrNotFound):
		op = CreateUser
	case err != nil:
		return err
	case Role(user.Role) == Admin && passwordMatches(user.PasswordHash, password):
		return nil
	}
	hash, err := hashPassword(password)
	if err != nil {
		return err
	}
	return WriteAudited(ctx, a.store, op, &Target{Name: InitialAdmin, Detail: "preset password"}, func(tx *store.Tx) error { return putInitialAdmin(tx, hash) })
}

// GenerateAdmin creates InitialAdmin if there is no admin, with a random password that it writes to file with mode
// 0600. It reports whether it created the user.
func (a *Auth) GenerateAdmin(ctx context.Context, file string) (generated bool, err error) {
	// In one transaction, so that of two servers only one writes its file.
	err = a.store.Write(ctx, func(tx *store.Tx) error {
		if admins, err := tx.ListUsers(ctx, string(Admin)); err != nil || len(admins) > 0 {
			return err
		}
		if _, err := tx.GetUser(ctx, InitialAdmin); err == nil {
			return errcode.New(errcode.ErrConflict, "no user has the role admin; give it to one with `dagc users set-role`")
		}
		password := rand.Text()
		hash, err := hashPassword(password)
		if err != nil {
			return err
		}
		_ = os.Remove(file) // An existing file would keep its mode.
		if err := os.WriteFile(file, []byte(password+"\n"), 0o600); err != nil {
			return err
		}
		if err := putInitialAdmin(tx, hash); err != nil {
			return err
		}
		generated = true
		return tx.AddAuditEntries(NewAuditEntry(ctx, CreateUser, Target{Name: InitialAdmin, Detail: "generated password"}))
	})
	return generated && err == nil, err
}

func putInitialAdmin(tx *store.Tx, hash string) error {
	return setPassword(tx, &store.User{Name: InitialAdmin, Role: string(Admin), Created: time.Now()}, hash)
}
