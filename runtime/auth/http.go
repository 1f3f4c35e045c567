package auth

import (
	"context"
	"net"
	"net/http"
	"strings"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// cookieName is the name of the session cookie.
const cookieName = "dagc_session"

// AuthenticateBearer returns the actor of an Authorization header, or errcode.ErrUnauthenticated. remoteAddr is the
// client's address, as in http.Request.RemoteAddr.
func (a *Auth) AuthenticateBearer(ctx context.Context, header, remoteAddr string) (Actor, error) {
	scheme, secret, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return Actor{}, errcode.New(errcode.ErrUnauthenticated, "send `Authorization: Bearer TOKEN`, with a token from POST /auth/token")
	}
	secret = strings.TrimSpace(secret)
	if a.oidc.acceptsBearer(secret) {
		return a.oidc.authenticateBearer(ctx, secret, remoteAddr)
	}
	token, err := a.findToken(ctx, secret, API)
	return a.newLocalActor(token.User, Role(token.Role), API, parseHost(remoteAddr)), err
}

// AuthenticateCookie returns the actor of the session cookie of r, or errcode.ErrUnauthenticated.
func (a *Auth) AuthenticateCookie(r *http.Request) (Actor, error) {
	if secret := a.oidc.getSessionSecret(r); secret != "" {
		return a.oidc.authenticateSession(r, secret)
	}
	token, err := a.findSession(r)
	return a.newLocalActor(token.User, Role(token.Role), UI, parseHost(r.RemoteAddr)), err
}

// SignIn starts a browser's session, which lasts a week.
func (a *Auth) SignIn(w http.ResponseWriter, r *http.Request, name, password string) error {
	secret, err := a.logIn(r.Context(), Actor{Name: name, Via: UI, Address: parseHost(r.RemoteAddr)}, password, sessionToken, sessionLifetime)
	if err == nil {
		setCookie(w, r, secret, int(sessionLifetime.Seconds()))
	}
	return err
}

// SignOut ends a browser's session.
func (a *Auth) SignOut(w http.ResponseWriter, r *http.Request) error {
	if secret := a.oidc.getSessionSecret(r); secret != "" {
		setCookie(w, r, "", -1)
		return a.store.Write(r.Context(), func(tx *store.Tx) error { return tx.DeleteOIDCSession(a.oidc.hashSession(secret)) })
	}
	token, err := a.findSession(r)
	if err != nil {
		return err
	}
	setCookie(w, r, "", -1)
	return a.store.Write(r.Context(), func(tx *store.Tx) error { return tx.DeleteToken(token.ID) })
}

func (a *Auth) findSession(r *http.Request) (store.Token, error) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return store.Token{}, errcode.ErrUnauthenticated
	}
	return a.findToken(r.Context(), cookie.Value, UI)
}

// findToken returns the token of secret. Session tokens are valid only for the UI, which accepts no other kind.
func (a *Auth) findToken(ctx context.Context, secret string, via Via) (store.Token, error) {
	tokens, err := a.tokens.listTokens(ctx, a.store, hashSecret(secret))
	if err != nil {
		return store.Token{}, err
	}
	if len(tokens) == 0 || (tokens[0].Kind == sessionToken) != (via == UI) {
		return store.Token{}, errcode.New(errcode.ErrUnauthenticated, "the token is unknown, has expired or was revoked")
	}
	return tokens[0], nil
}

func setCookie(w http.ResponseWriter, r *http.Request, secret string, maxAgeSeconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: secret, Path: "/", MaxAge: maxAgeSeconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// A client that forges the header affects only its own cookie.
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func parseHost(remoteAddr string) string {
	if address, _, err := net.SplitHostPort(remoteAddr); err == nil {
		return address
	}
	return remoteAddr
}
