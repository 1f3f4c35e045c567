package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const (
	providerTimeout = 10 * time.Second
	// providerCacheLifetime bounds how long a key is trusted after the provider has withdrawn it. A token with an
	// unknown key makes go-oidc fetch the keys immediately.
	providerCacheLifetime = 10 * time.Minute
)

// oidcClient is the relying party of one OpenID provider. It first contacts the provider when a user needs it, so
// that a server starts, and local users log in, while the provider is down.
type oidcClient struct {
	config       OIDCConfig
	clientSecret string
	// publicURL is this server's origin.
	publicURL string
	cache     atomic.Pointer[cachedProvider]
}

type cachedProvider struct {
	provider *oidc.Provider
	expires  time.Time
}

// identity is a user whom the provider has authenticated.
type identity struct {
	subject, name string
	groups        []string
}

func withProviderTimeout(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

func (c *oidcClient) discoverProvider(ctx context.Context, now time.Time) (*oidc.Provider, error) {
	if cached := c.cache.Load(); cached != nil && now.Before(cached.expires) {
		return cached.provider, nil
	}
	provider, err := oidc.NewProvider(withProviderTimeout(ctx), c.config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration of the OpenID provider %s: %w", c.config.Issuer, err)
	}
	c.cache.Store(&cachedProvider{provider, now.Add(providerCacheLifetime)})
	return provider, nil
}

func (c *oidcClient) buildOAuthConfig(provider *oidc.Provider) *oauth2.Config {
	scopes := c.config.Scopes
	if scopes == nil {
		scopes = []string{"profile", "email"}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return &oauth2.Config{
		ClientID: c.config.ClientID, ClientSecret: c.clientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: c.publicURL + OIDCCallbackPath, Scopes: scopes,
	}
}

// redeemCode exchanges the authorization code of login for the user's identity.
func (c *oidcClient) redeemCode(ctx context.Context, code string, login pendingLogin) (identity, error) {
	ctx = withProviderTimeout(ctx)
	provider, err := c.discoverProvider(ctx, time.Now())
	if err != nil {
		return identity{}, err
	}
	tokens, err := c.buildOAuthConfig(provider).Exchange(ctx, code, oauth2.VerifierOption(login.verifier))
	if err != nil {
		return identity{}, fmt.Errorf("cannot redeem the authorization code: %w", err)
	}
	rawIDToken, _ := tokens.Extra("id_token").(string)
	token, claims, err := verifyToken(ctx, provider, rawIDToken, c.config.ClientID)
	if err != nil {
		return identity{}, err
	}
	if token.Nonce != login.nonce {
		return identity{}, errors.New("the ID token's nonce is not that of this login")
	}
	if party, hasParty := claims["azp"]; (hasParty || len(token.Audience) > 1) && party != c.config.ClientID {
		return identity{}, fmt.Errorf("the ID token's azp claim is not the client id %s", c.config.ClientID)
	}
	// In the code flow, a provider may return the claims of a scope only from its UserInfo endpoint.
	if claims[c.getGroupsClaim()] == nil && provider.UserInfoEndpoint() != "" {
		userClaims, err := fetchUserClaims(ctx, provider, tokens, token.Subject)
		if err != nil {
			return identity{}, err
		}
		maps.Copy(claims, userClaims)
	}
	return c.parseIdentity(token.Subject, claims)
}

// verifyAccessToken returns the identity in a bearer token, which must be a JWT for the API's audience.
func (c *oidcClient) verifyAccessToken(ctx context.Context, rawToken string, now time.Time) (identity, error) {
	provider, err := c.discoverProvider(ctx, now)
	if err != nil {
		return identity{}, err
	}
	token, claims, err := verifyToken(ctx, provider, rawToken, c.config.APIAudience)
	if err != nil {
		return identity{}, err
	}
	return c.parseIdentity(token.Subject, claims)
}

// verifyToken checks the signature, issuer, audience and validity period of rawToken.
func verifyToken(ctx context.Context, provider *oidc.Provider, rawToken, audience string) (_ *oidc.IDToken, claims map[string]any, _ error) {
	token, err := provider.Verifier(&oidc.Config{ClientID: audience}).Verify(ctx, rawToken)
	if err == nil {
		err = token.Claims(&claims)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the OpenID token is not valid: %w", err)
	}
	return token, claims, nil
}

func fetchUserClaims(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, subject string) (claims map[string]any, _ error) {
	userInfo, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return nil, fmt.Errorf("cannot read the user's claims from the UserInfo endpoint: %w", err)
	}
	if userInfo.Subject != subject {
		return nil, errors.New("the subject of the UserInfo response is not that of the ID token")
	}
	err = userInfo.Claims(&claims)
	return claims, err
}

func (c *oidcClient) getGroupsClaim() string { return cmp.Or(c.config.GroupsClaim, "groups") }

func (c *oidcClient) parseIdentity(subject string, claims map[string]any) (identity, error) {
	if subject == "" {
		return identity{}, errors.New("the OpenID token has no sub claim")
	}
	nameClaim := c.config.UsernameClaim
	if nameClaim == "" && claims["email_verified"] == true {
		nameClaim = "email"
	}
	name, _ := claims[nameClaim].(string)
	user := identity{subject: subject, name: oidcNamePrefix + cmp.Or(name, subject)}
	switch groups := claims[c.getGroupsClaim()].(type) {
	case string:
		user.groups = []string{groups}
	case []any:
		for _, element := range groups {
			if group, isString := element.(string); isString {
				user.groups = append(user.groups, group)
			}
		}
	}
	return user, checkName("username", user.name)
}
