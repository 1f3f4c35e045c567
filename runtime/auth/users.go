package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

const maxNameBytes = 128

// User is an account that can log in.
type User struct {
	Name    string    `json:"username"`
	Role    Role      `json:"role"`
	Created time.Time `json:"created_at"`
	// Revision changes with the role and the password.
	Revision string `json:"-"`
}

func describeUser(u *store.User) User { return User{u.Name, Role(u.Role), u.Created, u.Revision()} }

// ListUsers returns the users, sorted by name.
func (a *Auth) ListUsers(ctx context.Context) ([]User, error) {
	if err := Authorize(ctx, ReadUsers); err != nil {
		return nil, err
	}
	records, err := a.store.ListUsers(ctx, "")
	users := make([]User, len(records))
	for i := range records {
		users[i] = describeUser(&records[i])
	}
	return users, err
}

// CreateUser adds a user.
func (a *Auth) CreateUser(ctx context.Context, name string, role Role, password string) (User, error) {
	if err := cmp.Or(checkName("username", name), checkRole(role), checkPassword(password)); err != nil {
		return User{}, err
	}
	if strings.HasPrefix(name, oidcNamePrefix) {
		return User{}, errcode.Invalid("username", "a username that starts with %q is reserved for OpenID users", oidcNamePrefix)
	}
	hash, err := hashPassword(password)
	if err != nil {
		return User{}, err
	}
	user := &store.User{Name: name, Role: string(role), PasswordHash: hash, Created: time.Now().UTC().Truncate(time.Microsecond)}
	return describeUser(user), WriteAudited(ctx, a.store, CreateUser, &Target{Name: name, Detail: string(role)}, func(tx *store.Tx) error {
		if _, err := tx.GetUser(ctx, name); !errors.Is(err, errcode.ErrNotFound) {
			return cmp.Or(err, errcode.New(errcode.ErrConflict, "the user `%s` already exists", name))
		}
		return tx.PutUser(user)
	})
}

// UserChange contains the new values for a user. A zero field changes nothing.
type UserChange struct {
	Role Role
	// Setting Password deletes the user's sessions and login tokens. API tokens stay valid until they are revoked.
	Password string
	// If Revision is not empty and differs from User.Revision, the change fails with errcode.ErrConflict.
	Revision string
}

// UpdateUser applies change to the user called name. It rejects demoting the last admin.
func (a *Auth) UpdateUser(ctx context.Context, name string, change UserChange) (User, error) {
	return a.applyUserChange(ctx, UpdateUser, name, change)
}

// ChangePassword sets the password of the actor in ctx, if currentPassword is correct.
func (a *Auth) ChangePassword(ctx context.Context, currentPassword, password string) error {
	actor := ActorFromContext(ctx)
	if actor.isOIDC {
		return newNotLocalError(actor)
	}
	if err := checkPassword(password); err != nil {
		return err
	}
	if _, err := a.verifyPassword(ctx, actor.Name, currentPassword, actor.Address); errors.Is(err, errcode.ErrUnauthenticated) {
		return errcode.Invalid("current_password", "the current password is wrong")
	} else if err != nil {
		return err
	}
	_, err := a.applyUserChange(ctx, ChangePassword, actor.Name, UserChange{Password: password})
	return err
}

func (a *Auth) applyUserChange(ctx context.Context, op Operation, name string, change UserChange) (updatedUser User, err error) {
	var (
		hash    string
		details []string
	)
	if change.Role != "" {
		if err := checkRole(change.Role); err != nil {
			return User{}, err
		}
		details = append(details, "role "+string(change.Role))
	}
	if change.Password != "" {
		if err := checkPassword(change.Password); err != nil {
			return User{}, err
		}
		if hash, err = hashPassword(change.Password); err != nil {
			return User{}, err
		}
		details = append(details, "new password")
	}
	if details == nil {
		return User{}, errcode.Invalid("role", "there is nothing to change: give a role or a password")
	}
	err = WriteAudited(ctx, a.store, op, &Target{Name: name, Detail: strings.Join(details, ", ")}, func(tx *store.Tx) error {
		user, err := findUserAtRevision(ctx, tx, name, change.Revision)
		if err != nil {
			return err
		}
		if change.Role != "" && change.Role != Admin {
			if err := checkNotLastAdmin(ctx, tx, name); err != nil {
				return err
			}
		}
		user.Role = cmp.Or(string(change.Role), user.Role)
		updatedUser = describeUser(user)
		if hash == "" {
			return tx.PutUser(user)
		}
		return setPassword(tx, user, hash)
	})
	return updatedUser, err
}

// DeleteUser deletes a user with their tokens and sessions, unless they are the last admin.
func (a *Auth) DeleteUser(ctx context.Context, name string) error {
	return a.DeleteUserAtRevision(ctx, name, "")
}

// DeleteUserAtRevision is DeleteUser with the condition of UserChange.Revision.
func (a *Auth) DeleteUserAtRevision(ctx context.Context, name, revision string) error {
	return WriteAudited(ctx, a.store, DeleteUser, &Target{Name: name}, func(tx *store.Tx) error {
		if _, err := findUserAtRevision(ctx, tx, name, revision); err != nil {
			return err
		}
		if err := checkNotLastAdmin(ctx, tx, name); err != nil {
			return err
		}
		return tx.DeleteUser(name)
	})
}

func findUser(ctx context.Context, q store.Queries, name string) (*store.User, error) {
	user, err := q.GetUser(ctx, name)
	if errors.Is(err, errcode.ErrNotFound) {
		return nil, errcode.New(errcode.ErrNotFound, "there is no user `%s`", name)
	}
	return user, err
}

func findUserAtRevision(ctx context.Context, tx *store.Tx, name, revision string) (*store.User, error) {
	user, err := findUser(ctx, tx.Queries, name)
	if err == nil && revision != "" && revision != user.Revision() {
		return nil, errcode.New(errcode.ErrConflict, "the user `%s` has changed since the page was loaded, so the request was not applied", name)
	}
	return user, err
}

func checkNotLastAdmin(ctx context.Context, tx *store.Tx, name string) error {
	admins, err := tx.ListUsers(ctx, string(Admin))
	if len(admins) == 1 && admins[0].Name == name {
		return errcode.New(errcode.ErrConflict, "`%s` is the only admin; create another admin first", name)
	}
	return err
}

func checkRole(role Role) error {
	if !slices.Contains(AssignableRoles(), role) {
		return errcode.Invalid("role", "a role is viewer, operator or admin, or none for a user with team roles only")
	}
	return nil
}

func checkName(field, name string) error {
	isMalformed := !utf8.ValidString(name) || name != strings.TrimSpace(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
	if name == "" || len(name) > maxNameBytes || isMalformed {
		return errcode.Invalid(field, "a %s is 1 to %d bytes of printable text, with no space at either end", field, maxNameBytes)
	}
	return nil
}
