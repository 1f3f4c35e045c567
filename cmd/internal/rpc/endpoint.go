package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"

	"dagc/runtime/cluster/protocol"
)

// Endpoint is a server, with the token that authenticates each request to it.
type Endpoint struct {
	url       *url.URL
	token     string
	transport *http.Transport
}

// ParseServerURL parses the URL of a server to which a token may be sent: https, or http to a loopback address.
func ParseServerURL(text string) (*url.URL, error) {
	if _, err := protocol.ParseServer(text, true); err != nil {
		return nil, err
	}
	serverURL, err := protocol.ParseServer(text, false)
	if err != nil {
		return nil, fmt.Errorf("%s would carry the token unencrypted; use https", text)
	}
	return serverURL, nil
}

// NewEndpoint returns the endpoint at serverURL, which ParseServerURL returned. Nil roots are those of the system.
func NewEndpoint(serverURL *url.URL, token string, roots *x509.CertPool) *Endpoint {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return &Endpoint{serverURL, token, transport}
}

// Host returns the server's host and port.
func (e *Endpoint) Host() string { return e.url.Host }

// Post sends body to path. It follows no redirect, which could take the token to another address.
func (e *Endpoint) Post(ctx context.Context, path string, query url.Values, header http.Header, body []byte) (*http.Response, error) {
	target := e.url.JoinPath(path)
	target.RawQuery = query.Encode()
	httpRequest, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	httpRequest.Header = header.Clone()
	httpRequest.Header.Set("Authorization", "Bearer "+e.token)
	response, err := e.transport.RoundTrip(httpRequest)
	if err != nil {
		return nil, fmt.Errorf("the request to %s failed: %w", e.Host(), err)
	}
	return response, nil
}
