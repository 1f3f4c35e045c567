package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// fakeProvider issues the invalid tokens that a real provider does not. Its authorization code is the token to return.
type fakeProvider struct {
	*httptest.Server
	key *rsa.PrivateKey

	mutex     sync.Mutex
	discovery oidctest.Server
	// codeVerifier is that of the last token request.
	codeVerifier string
}

func startFakeProvider(t *testing.T) (*fakeProvider, *OIDC) {
	p := &fakeProvider{key: testenv.Must(rsa.GenerateKey(rand.Reader, 2048))}
	p.discovery.PublicKeys = []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "key", Algorithm: oidc.RS256}}
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	p.discovery.SetIssuer(p.URL)
	db := testenv.Must(store.OpenMemory(t.Context()))
	t.Cleanup(func() { db.Close() })
	a := New(db)
	a.SetPolicy(&Policy{Groups: map[string]Role{"staff": Viewer}, OIDC: &OIDCConfig{Issuer: p.URL, ClientID: "dagc", APIAudience: "api"}})
	a.EnableOIDC("secret", "https://dagc.example")
	return p, a.OIDC()
}

func (p *fakeProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if r.Method != http.MethodPost {
		p.discovery.ServeHTTP(w, r)
		return
	}
	p.codeVerifier = r.FormValue("code_verifier")
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "opaque", "token_type": "Bearer", "id_token": r.FormValue("code")})
}

func (p *fakeProvider) signToken(nonce string, overrides map[string]any) string {
	claims := map[string]any{
		"iss": p.URL, "aud": "dagc", "sub": "42", "exp": time.Now().Add(time.Hour).Unix(), "nonce": nonce, "groups": []string{"staff"},
	}
	maps.Copy(claims, overrides)
	return oidctest.SignIDToken(p.key, "key", oidc.RS256, string(testenv.Must(json.Marshal(claims))))
}

func TestFinishLogin_ValidatesResponse(t *testing.T) {
	t.Parallel()
	provider, client := startFakeProvider(t)
	for _, c := range []struct {
		claims                      map[string]any
		query                       url.Values
		omitsCookie                 bool
		expectedError, expectedName string
	}{
		{expectedName: "oidc:42"},
		{claims: map[string]any{"email": "ada@example.com"}, expectedName: "oidc:42"},
		{claims: map[string]any{"email": "ada@example.com", "email_verified": true, "groups": "staff"}, expectedName: "oidc:ada@example.com"},
		{omitsCookie: true, expectedError: "did not start it"},
		{query: url.Values{"state": {"other"}}, expectedError: "did not start it"},
		{query: url.Values{"iss": {"https://other.example"}}, expectedError: "issuer"},
		{query: url.Values{"error": {"access_denied"}}, expectedError: "access_denied"},
		{query: url.Values{"code": {"unsigned"}}, expectedError: "malformed"},
		{claims: map[string]any{"nonce": "other"}, expectedError: "nonce"},
		{claims: map[string]any{"aud": "other"}, expectedError: "audience"},
		{claims: map[string]any{"aud": []string{"dagc", "other"}}, expectedError: "azp"},
		{claims: map[string]any{"azp": "other"}, expectedError: "azp"},
		{claims: map[string]any{"iss": "https://other.example"}, expectedError: "different provider"},
		{claims: map[string]any{"exp": 1}, expectedError: "expired"},
		{claims: map[string]any{"sub": ""}, expectedError: "no sub"},
		{claims: map[string]any{"groups": []string{"Staff"}}, expectedError: "no group"},
	} {
		start := httptest.NewRecorder()
		authURL := testenv.Must(client.StartLogin(start, httptest.NewRequestWithContext(t.Context(), http.MethodGet, OIDCLoginPath, nil), "/next"))
		request := testenv.Must(url.Parse(authURL)).Query()
		response := url.Values{"state": {request.Get("state")}, "code": {provider.signToken(request.Get("nonce"), c.claims)}}
		maps.Copy(response, c.query)
		callback := httptest.NewRequestWithContext(t.Context(), http.MethodGet, OIDCCallbackPath+"?"+response.Encode(), nil)
		if !c.omitsCookie {
			callback.AddCookie(testenv.Must(http.ParseSetCookie(start.Header().Get("Set-Cookie"))))
		}
		finish := httptest.NewRecorder()
		next, err := client.FinishLogin(finish, callback)
		page := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		for _, line := range finish.Header().Values("Set-Cookie") {
			page.AddCookie(testenv.Must(http.ParseSetCookie(line)))
		}
		if actor, _ := client.auth.AuthenticateCookie(page); actor.Name != c.expectedName {
			t.Errorf("%+v: the session is that of %q", c, actor.Name)
		}
		provider.mutex.Lock()
		hasVerifier := oauth2.S256ChallengeFromVerifier(provider.codeVerifier) == request.Get("code_challenge")
		provider.mutex.Unlock()
		if c.expectedError == "" && (err != nil || next != "/next" || !hasVerifier) {
			t.Errorf("%+v: error %v, next %q, PKCE verifier matches: %v", c, err, next, hasVerifier)
		} else if c.expectedError != "" && (err == nil || !strings.Contains(err.Error(), c.expectedError)) {
			t.Errorf("%+v: actual error %v", c, err)
		}
	}
}

func TestVerifyAccessToken_RejectsIDTokenAndWithdrawnKey(t *testing.T) {
	t.Parallel()
	provider, client := startFakeProvider(t)
	now := time.Now()
	if _, err := client.client.verifyAccessToken(t.Context(), provider.signToken("", nil), now); err == nil {
		t.Error("the API accepts an ID token of the pages")
	}
	token := provider.signToken("", map[string]any{"aud": "api"})
	if _, err := client.client.verifyAccessToken(t.Context(), token, now); err != nil {
		t.Fatal(err)
	}
	provider.mutex.Lock()
	provider.discovery.PublicKeys[0].PublicKey = testenv.Must(rsa.GenerateKey(rand.Reader, 1024)).Public()
	provider.mutex.Unlock()
	if _, err := client.client.verifyAccessToken(t.Context(), token, now.Add(providerCacheLifetime)); err == nil {
		t.Error("the API accepts a token whose key the provider has withdrawn")
	}
}
