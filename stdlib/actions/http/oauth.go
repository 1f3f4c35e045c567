package http

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"dagc/stdlib/conn"
)

// oauthSettings are the extras of a connection that uses OAuth client credentials. They are not sent as headers.
var oauthSettings = []string{"token_url", "scope", "audience"}

func usesOAuth(connection *conn.Connection) bool { return connection.Extra.Text("token_url") != "" }

// setTokenSource prepares the client credentials grant, unless the request already has an Authorization header.
func (c *call) setTokenSource(ctx context.Context, connection *conn.Connection) error {
	if !usesOAuth(connection) || c.request.Header.Get("Authorization") != "" {
		return nil
	}
	config := clientcredentials.Config{
		ClientID: connection.Login, ClientSecret: connection.Password, TokenURL: connection.Extra.Text("token_url"),
		Scopes: strings.Fields(connection.Extra.Text("scope")),
	}
	if _, err := parseURL(config.TokenURL); err != nil {
		return errors.New("the connection's token_url must be an absolute http:// or https:// URL")
	}
	if config.ClientID == "" {
		return errors.New("a connection with a token_url needs the client id as its login")
	}
	if audience := connection.Extra.Text("audience"); audience != "" {
		config.EndpointParams = url.Values{"audience": {audience}}
	}
	// A redirect could forward the client secret to another origin.
	tokenClient := *c.client
	tokenClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.tokenSource = config.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, &tokenClient))
	return nil
}

// authorize adds the access token to request. The token is requested again shortly before it expires.
func (c *call) authorize(request *http.Request) error {
	if c.tokenSource == nil {
		return nil
	}
	token, err := c.tokenSource.Token()
	if err != nil {
		// err is not wrapped, since wrapTransportError would reduce a url.Error to its cause and drop this context.
		return errors.New("cannot get an OAuth access token: " + strings.Join(strings.Fields(err.Error()), " "))
	}
	if !c.try.ContainsSecret(token.AccessToken) {
		c.try.AddSecret(token.AccessToken)
	}
	token.SetAuthHeader(request)
	return nil
}
