package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// The kinds of token.
const (
	namedToken   = "api"     // created explicitly, for a script
	loginToken   = "login"   // issued by the API in exchange for a password
	sessionToken = "session" // stored in a browser's cookie
)

// The lifetimes of the tokens that a login creates.
const (
	loginLifetime   = 24 * time.Hour
	sessionLifetime = 7 * 24 * time.Hour
)

// Token is a named API token. It has the current role of its user.
type Token struct {
	ID      string    `json:"id"`
	User    string    `json:"username"`
	Name    string    `json:"name"`
	Created time.Time `json:"created_at"`
	Expires time.Time `json:"expires_at,omitzero"`
	// Secret is set only in the result of CreateToken.
	Secret string `json:"token,omitempty"`
}

func describeToken(t *store.Token, secret string) Token {
	return Token{t.ID, t.User, t.Name, t.Created, t.Expires, secret}
}

// newToken returns a token record and its secret. If lifetime is zero, the token never expires.
func newToken(user, kind string, lifetime time.Duration) (*store.Token, string) {
	const idChars = 12
	secret := "dagc_" + rand.Text()
	token := &store.Token{
		Hash: hashSecret(secret), ID: strings.ToLower(rand.Text()[:idChars]), User: user, Kind: kind, Created: time.Now().UTC().Truncate(time.Microsecond),
	}
	if lifetime > 0 {
		token.Expires = token.Created.Add(lifetime)
	}
	return token, secret
}

// hashSecret uses no salt and no key stretching, since secret has 128 random bits.
func hashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// authorizeTokenAccess allows the actor in ctx to access the tokens of user if they are that user, or may perform
// adminOperation.
func authorizeTokenAccess(ctx context.Context, user string, adminOperation Operation) error {
	switch actor := ActorFromContext(ctx); {
	case actor.Name != user:
		return Authorize(ctx, adminOperation)
	case actor.isOIDC:
		return newNotLocalError(actor)
	default:
		return nil
	}
}

// CreateToken creates an API token for user. If lifetime is zero, the token never expires.
func (a *Auth) CreateToken(ctx context.Context, user, name string, lifetime time.Duration) (Token, error) {
	if err := authorizeTokenAccess(ctx, user, UpdateUser); err != nil {
		return Token{}, err
	}
	if err := checkName("name", name); err != nil {
		return Token{}, err
	}
	if lifetime < 0 {
		return Token{}, errcode.Invalid("expires_at", "a token cannot expire in the past")
	}
	token, secret := newToken(user, namedToken, lifetime)
	token.Name = name
	return describeToken(token, secret), WriteAudited(ctx, a.store, CreateToken, &Target{Name: user, Detail: token.ID + " " + name}, func(tx *store.Tx) error {
		if _, err := findUser(ctx, tx.Queries, user); err != nil {
			return err
		}
		return tx.AddToken(token)
	})
}

// ListTokens returns the unexpired API tokens of user, or of all users if user is empty, newest first.
func (a *Auth) ListTokens(ctx context.Context, user string) ([]Token, error) {
	if err := authorizeTokenAccess(ctx, user, ReadUsers); err != nil {
		return nil, err
	}
	records, err := a.store.ListTokens(ctx, store.TokenFilter{User: user, Kind: namedToken}, time.Now())
	tokens := make([]Token, len(records))
	for i := range records {
		tokens[i] = describeToken(&records[i], "")
	}
	return tokens, err
}

// RevokeToken deletes the API token id, with immediate effect.
func (a *Auth) RevokeToken(ctx context.Context, id string) error {
	target := &Target{}
	return WriteAudited(ctx, a.store, RevokeToken, target, func(tx *store.Tx) error {
		tokens, err := tx.ListTokens(ctx, store.TokenFilter{ID: id, Kind: namedToken}, time.Now())
		if err != nil {
			return err
		}
		if id == "" || len(tokens) == 0 {
			return errcode.New(errcode.ErrNotFound, "there is no token with this id")
		}
		if err := authorizeTokenAccess(ctx, tokens[0].User, UpdateUser); err != nil {
			return err
		}
		*target = Target{Name: tokens[0].User, Detail: id + " " + tokens[0].Name}
		return tx.DeleteToken(id)
	})
}

// LogIn returns an API token that is valid for a day. remoteAddr is the client's address, as in
// http.Request.RemoteAddr.
func (a *Auth) LogIn(ctx context.Context, name, password, remoteAddr string) (string, error) {
	return a.logIn(ctx, Actor{Name: name, Via: API, Address: parseHost(remoteAddr)}, password, loginToken, loginLifetime)
}

func (a *Auth) logIn(ctx context.Context, actor Actor, password, kind string, lifetime time.Duration) (string, error) {
	user, err := a.verifyPassword(ctx, actor.Name, password, actor.Address)
	if err != nil {
		return "", err
	}
	actor = a.newLocalActor(user.Name, Role(user.Role), actor.Via, actor.Address)
	token, secret := newToken(user.Name, kind, lifetime)
	return secret, WriteAudited(WithActor(ctx, actor), a.store, Login, &Target{}, func(tx *store.Tx) error {
		// The password may have changed while it was being checked.
		if currentUser, err := tx.GetUser(ctx, user.Name); err != nil || currentUser.PasswordHash != user.PasswordHash {
			return newBadCredentialsError()
		}
		return tx.AddToken(token)
	})
}
