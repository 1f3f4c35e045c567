package external

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"dagc/runtime/vault"
)

const (
	caVariable        = "VAULT_CACERT"
	namespaceVariable = "VAULT_NAMESPACE"
	// maxResponseBytes allows for the JSON escapes of the largest entry.
	maxResponseBytes = 8 * vault.MaxEntryBytes
	maxRedirects     = 3
)

// session sends authenticated requests to Vault's HTTP API.
type session struct {
	address *url.URL
	// tokenPath is a file that contains the token. It is read for each request, since an agent replaces it.
	tokenPath string
	// These are the settings of an AppRole login.
	roleID, secretIDPath, authMount string

	clientOnce sync.Once
	client     *http.Client
	clientErr  error

	mu    sync.Mutex
	token string
}

// apiResponse is a response of Vault, of any status.
type apiResponse struct {
	url    *url.URL
	status int

	Data             json.RawMessage
	Errors, Warnings []string
	Auth             struct {
		ClientToken string `json:"client_token"`
	}
}

// isMissingEntry distinguishes a missing or deleted entry from the status 404 of a missing mount or of a proxy.
func (r *apiResponse) isMissingEntry() bool {
	return r.status == http.StatusNotFound && len(r.Errors)+len(r.Warnings) == 0 && (r.Errors != nil || r.Data != nil)
}

func (r *apiResponse) newError() error {
	messages := strings.Fields(strings.Join(slices.Concat(r.Errors, r.Warnings), "; "))
	return fmt.Errorf("%s responded with status %d: %s", r.url, r.status, cmp.Or(strings.Join(messages, " "), http.StatusText(r.status)))
}

func (s *session) checkCredentials() error {
	switch {
	case (s.roleID == "") != (s.secretIDPath == ""):
		return errors.New("an AppRole login needs both role_id and secret_id_path")
	case s.roleID != "" && s.tokenPath != "":
		return errors.New("both role_id and token_path are set; expected one credential")
	case s.roleID != "":
		s.token = ""
	}
	return nil
}

// readPath sends a GET request. With AppRole, it logs in again if Vault rejects the token, which may have expired.
func (s *session) readPath(ctx context.Context, path string) (*apiResponse, error) {
	token, err := s.getToken(ctx, "")
	if err != nil {
		return nil, err
	}
	response, err := s.sendRequest(ctx, http.MethodGet, path, token, nil)
	if err != nil || response.status != http.StatusForbidden || s.roleID == "" {
		return response, err
	}
	if token, err = s.getToken(ctx, token); err != nil {
		return nil, err
	}
	return s.sendRequest(ctx, http.MethodGet, path, token, nil)
}

// getToken returns the current token, after an AppRole login if that is rejectedToken or there is none.
func (s *session) getToken(ctx context.Context, rejectedToken string) (string, error) {
	if s.tokenPath != "" {
		return readCredential(s.tokenPath)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token != rejectedToken {
		return s.token, nil
	}
	if s.roleID == "" {
		return "", fmt.Errorf("there is no credential for Vault; set $%s, or the option token_path, or role_id and secret_id_path", TokenVariable)
	}
	secretID, err := readCredential(s.secretIDPath)
	if err != nil {
		return "", err
	}
	body, err := json.Marshal(map[string]string{"role_id": s.roleID, "secret_id": secretID})
	if err != nil {
		return "", err
	}
	response, err := s.sendRequest(ctx, http.MethodPost, "auth/"+s.authMount+"/login", "", body)
	if err != nil {
		return "", err
	}
	if response.Auth.ClientToken == "" {
		return "", response.newError()
	}
	s.token = response.Auth.ClientToken
	return s.token, nil
}

func readCredential(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the credential for Vault: %w", err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), nil
}

func (s *session) sendRequest(ctx context.Context, method, path, token string, body []byte) (*apiResponse, error) {
	s.clientOnce.Do(func() { s.client, s.clientErr = newHTTPClient(os.Getenv(caVariable)) })
	if s.clientErr != nil {
		return nil, s.clientErr
	}
	target := *s.address
	target.Path = strings.TrimSuffix(target.Path, "/") + "/v1/" + path
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Vault-Request", "true")
	if token != "" {
		request.Header.Set("X-Vault-Token", token)
	}
	if namespace := os.Getenv(namespaceVariable); namespace != "" {
		request.Header.Set("X-Vault-Namespace", namespace)
	}
	httpResponse, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer httpResponse.Body.Close()
	response := &apiResponse{url: &target, status: httpResponse.StatusCode}
	// The decoder's error could quote a part of a secret.
	if json.NewDecoder(io.LimitReader(httpResponse.Body, maxResponseBytes)).Decode(response) != nil {
		return nil, fmt.Errorf("%s responded with %s and a body that is not Vault's JSON", &target, httpResponse.Status)
	}
	return response, nil
}

// newHTTPClient returns a client that trusts only the certificates in caFile, or the system's if that is empty.
func newHTTPClient(caFile string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read $%s: %w", caVariable, err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("$%s is %s, which contains no PEM certificate", caVariable, caFile)
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}, nil
}

// checkRedirect allows only the redirect of a standby server to the active one, since the token is sent there too.
func checkRedirect(request *http.Request, previous []*http.Request) error {
	isDowngrade := previous[0].URL.Scheme == "https" && request.URL.Scheme != "https"
	if request.Response.StatusCode != http.StatusTemporaryRedirect || isDowngrade || len(previous) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}
