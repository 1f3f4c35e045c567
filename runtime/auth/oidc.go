package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// The paths at which a login with OpenID Connect starts, and to which the provider redirects.
const (
	OIDCLoginPath    = "/login/oidc"
	OIDCCallbackPath = "/login/oidc/callback"
)

const (
	// oidcNamePrefix starts the name of every OpenID user, and of no new local user.
	oidcNamePrefix = "oidc:"
	// oidcSessionPrefix starts the cookie of a session that is in the table of OpenID sessions.
	oidcSessionPrefix = "oidc_"
	// oidcSessionLifetime bounds how long a user keeps a role after the provider has removed them from its group.
	oidcSessionLifetime  = 8 * time.Hour
	pendingLoginLifetime = 10 * time.Minute
)

// OIDC authenticates the users of an OpenID provider. They have no record in the store: their roles follow from their
// groups and the Policy.
type OIDC struct {
	auth   *Auth
	client oidcClient
}

// EnableOIDC makes a accept the users of the provider in its Policy. publicURL is the origin of the web pages. It must
// be called after SetPolicy and before any other use of a. It does no I/O.
func (a *Auth) EnableOIDC(clientSecret, publicURL string) {
	a.oidc = &OIDC{auth: a, client: oidcClient{config: *a.policy.OIDC, clientSecret: clientSecret, publicURL: publicURL}}
}

// OIDC returns nil unless EnableOIDC has been called.
func (a *Auth) OIDC() *OIDC { return a.oidc }

// GetLoginURL returns the URL at which a login starts. It is absolute, so that the login's cookie is set for the host
// to which the provider redirects.
func (o *OIDC) GetLoginURL() string { return o.client.publicURL + OIDCLoginPath }

// pendingLogin binds a login to the browser that started it, in a cookie that scripts cannot read.
type pendingLogin struct{ state, nonce, verifier, next string }

// newLoginCookie returns the cookie of a pendingLogin. Over HTTPS, its prefix prevents another subdomain from setting it.
func (o *OIDC) newLoginCookie(value string, maxAgeSeconds int) *http.Cookie {
	cookie := &http.Cookie{Name: "dagc_login", Value: value, Path: "/", MaxAge: maxAgeSeconds, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if strings.HasPrefix(o.client.publicURL, "https:") {
		cookie.Name = "__Host-" + cookie.Name
		cookie.Secure = true
	}
	return cookie
}

// StartLogin returns the provider's URL to redirect the browser to. FinishLogin returns next.
func (o *OIDC) StartLogin(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	provider, err := o.client.discoverProvider(r.Context(), time.Now())
	if err != nil {
		return "", newUnauthenticatedError(err)
	}
	login := pendingLogin{state: rand.Text(), nonce: rand.Text(), verifier: oauth2.GenerateVerifier(), next: next}
	fields := url.Values{"state": {login.state}, "nonce": {login.nonce}, "verifier": {login.verifier}, "next": {login.next}}
	http.SetCookie(w, o.newLoginCookie(fields.Encode(), int(pendingLoginLifetime.Seconds())))
	return o.client.buildOAuthConfig(provider).AuthCodeURL(login.state, oidc.Nonce(login.nonce), oauth2.S256ChallengeOption(login.verifier)), nil
}

// consumePendingLogin returns the login that the provider's response r belongs to, and deletes its cookie.
func (o *OIDC) consumePendingLogin(w http.ResponseWriter, r *http.Request) (pendingLogin, error) {
	deletion := o.newLoginCookie("", -1)
	var fields url.Values
	if cookie, err := r.Cookie(deletion.Name); err == nil {
		fields, _ = url.ParseQuery(cookie.Value) // A malformed value has no matching state.
	}
	login := pendingLogin{fields.Get("state"), fields.Get("nonce"), fields.Get("verifier"), fields.Get("next")}
	response := r.URL.Query()
	if login.state == "" || login.nonce == "" || response.Get("state") != login.state {
		return login, errors.New("the login has expired, or this browser did not start it; log in again")
	}
	http.SetCookie(w, deletion)
	if response.Has("iss") && response.Get("iss") != o.client.config.Issuer {
		return login, fmt.Errorf("the response's issuer is not %s", o.client.config.Issuer)
	}
	if response.Has("error") {
		return login, fmt.Errorf("the OpenID provider rejected the login: %s", cmp.Or(response.Get("error_description"), response.Get("error")))
	}
	return login, nil
}

// FinishLogin validates the provider's response r and starts a browser session. It returns the next of StartLogin.
func (o *OIDC) FinishLogin(w http.ResponseWriter, r *http.Request) (next string, _ error) {
	login, err := o.consumePendingLogin(w, r)
	if err != nil {
		return "", newUnauthenticatedError(err)
	}
	user, err := o.client.redeemCode(r.Context(), r.URL.Query().Get("code"), login)
	if err != nil {
		return "", newUnauthenticatedError(err)
	}
	actor := o.newActor(user.name, user.groups, UI, r.RemoteAddr)
	if !actor.IsAllowed(Login) {
		return "", errcode.New(errcode.ErrForbidden, "`%s` is in no group that has a role on this server", actor.Name)
	}
	secret := oidcSessionPrefix + rand.Text()
	now := time.Now()
	session := &store.OIDCSession{Hash: o.hashSession(secret), UserName: user.name, Groups: user.groups, Expires: now.Add(oidcSessionLifetime)}
	err = WriteAudited(WithActor(r.Context(), actor), o.auth.store, Login, &Target{Detail: "subject " + user.subject},
		func(tx *store.Tx) error { return tx.AddOIDCSession(session, now) })
	if err == nil {
		setCookie(w, r, secret, int(oidcSessionLifetime.Seconds()))
	}
	return login.next, err
}

// hashSession includes the issuer, so that the groups of one provider are never mapped by the policy for another.
func (o *OIDC) hashSession(secret string) string {
	return hashSecret(o.client.config.Issuer + " " + secret)
}

// getSessionSecret returns the session cookie of r if it is that of an OpenID session, or "". o may be nil.
func (o *OIDC) getSessionSecret(r *http.Request) string {
	cookie, err := r.Cookie(cookieName)
	if o == nil || err != nil || !strings.HasPrefix(cookie.Value, oidcSessionPrefix) {
		return ""
	}
	return cookie.Value
}

func (o *OIDC) authenticateSession(r *http.Request, secret string) (Actor, error) {
	session, err := o.auth.store.GetOIDCSession(r.Context(), o.hashSession(secret), time.Now())
	if errors.Is(err, errcode.ErrNotFound) {
		return Actor{}, errcode.ErrUnauthenticated
	} else if err != nil {
		return Actor{}, err
	}
	return o.newActor(session.UserName, session.Groups, UI, r.RemoteAddr), nil
}

// acceptsBearer reports whether o must verify rawToken, since it has the form of a JWT. o may be nil.
func (o *OIDC) acceptsBearer(rawToken string) bool {
	return o != nil && o.client.config.APIAudience != "" && strings.Count(rawToken, ".") == 2
}

func (o *OIDC) authenticateBearer(ctx context.Context, rawToken, remoteAddr string) (Actor, error) {
	user, err := o.client.verifyAccessToken(ctx, rawToken, time.Now())
	if err != nil {
		return Actor{}, newUnauthenticatedError(err)
	}
	return o.newActor(user.name, user.groups, API, remoteAddr), nil
}

// newActor returns an actor with the most privileged role that any of groups has, server-wide and in each team.
func (o *OIDC) newActor(name string, groups []string, via Via, remoteAddr string) Actor {
	findRole := func(rolesByGroup map[string]Role) Role {
		role := NoRole
		for _, group := range groups {
			if !role.includes(rolesByGroup[group]) {
				role = rolesByGroup[group]
			}
		}
		return role
	}
	policy := o.auth.policy
	return Actor{
		Name: name, Role: findRole(policy.Groups), Via: via, Address: parseHost(remoteAddr), isOIDC: true,
		membership: policy.newMembership(func(team *Team) Role { return findRole(team.Groups) }),
	}
}

// IsOIDC reports whether an OpenID provider has authenticated the actor, who then has no password and no API tokens.
func (a Actor) IsOIDC() bool { return a.isOIDC }

func newUnauthenticatedError(cause error) error {
	return errcode.New(errcode.ErrUnauthenticated, "%v", cause)
}

func newNotLocalError(actor Actor) error {
	return errcode.New(errcode.ErrForbidden, "`%s` is a user of the OpenID provider, and so has no password and no API tokens here", actor.Name)
}
