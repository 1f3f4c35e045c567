package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/oauth2"

	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// nonHTTPConnTypes are the connection types that belong to other actions.
var nonHTTPConnTypes = []string{"sqlite", "postgres", "redshift", "mysql", "mariadb", "smtp", "smtps"}

// call is a prepared request and the client that sends it.
type call struct {
	try    *action.Try
	client *http.Client
	// request has no body; each copy that is sent gets body.
	request *http.Request
	body    []byte
	// tokenSource is nil unless the connection uses OAuth.
	tokenSource oauth2.TokenSource
	// displayName identifies the request in logs and errors.
	displayName string
	// closeIdleConnections releases the connections of a dedicated transport.
	closeIdleConnections func()
}

func newCall(ctx context.Context, try *action.Try) (*call, error) {
	connection, err := try.Conn("conn")
	if err != nil {
		return nil, err
	}
	// A dag's default connection is often a database connection, whose credentials must not be sent over HTTP.
	if connection == nil || slices.Contains(nonHTTPConnTypes, connection.Type) {
		connection = &conn.Connection{}
	}
	target, err := buildTargetURL(try, connection)
	if err != nil {
		return nil, err
	}
	c := &call{try: try}
	method, contentType := http.MethodGet, ""
	if try.Has("json") || try.Has("body") {
		method = http.MethodPost
		if c.body, contentType, err = encodeBody(try); err != nil {
			return nil, err
		}
	}
	if c.request, err = http.NewRequestWithContext(ctx, cmp.Or(try.String("method"), method), target.String(), nil); err != nil {
		return nil, err
	}
	if err := c.setHeaders(connection, contentType); err != nil {
		return nil, err
	}
	// Omit the query, which often contains API keys, and omit the path if the URL contains a secret.
	c.displayName = c.request.Method + " " + target.Scheme + "://" + target.Host
	if urlText, _ := value.Text(try.Template("http")); !try.ContainsSecret(urlText) {
		c.displayName += target.EscapedPath()
	}
	if err := c.setClient(connection.Extra); err != nil {
		return nil, err
	}
	return c, c.setTokenSource(ctx, connection)
}

func buildTargetURL(try *action.Try, c *conn.Connection) (*url.URL, error) {
	text, err := renderURL(try.Template("http"))
	if err != nil {
		return nil, err
	}
	base := buildBaseURL(c)
	if scheme, _, absolute := strings.Cut(text, "://"); base != "" && (!absolute || strings.ContainsAny(scheme, "/?#")) {
		if text != "" && text[0] != '?' {
			text = "/" + strings.TrimPrefix(text, "/")
			base = strings.TrimSuffix(base, "/")
		}
		text = base + text
	}
	target, err := parseURL(text)
	if err != nil {
		return nil, err
	}
	if base != "" {
		connectionURL, err := parseURL(base)
		if err != nil {
			return nil, fmt.Errorf("the connection %q: %w", try.String("conn"), err)
		}
		if !isTrustedOrigin(connectionURL, target) {
			return nil, fmt.Errorf("the URL leads to %s://%s, but the login of the connection %q is for %s://%s",
				target.Scheme, target.Host, try.String("conn"), connectionURL.Scheme, connectionURL.Host)
		}
	}
	parameters, _ := try.Fields["query"].(map[string]value.Value)
	query, err := encodeForm(parameters)
	if err != nil {
		return nil, fmt.Errorf("query: %w", err)
	}
	if target.RawQuery != "" && query != "" {
		target.RawQuery += "&"
	}
	target.RawQuery += query
	return target, nil
}

// buildBaseURL returns the base URL of c. As in Airflow, the scheme comes from c.Host or else from c.Schema;
// any other c.Schema is a path prefix.
func buildBaseURL(c *conn.Connection) string {
	if c.Host == "" {
		return ""
	}
	scheme, path := "http", c.Schema
	if c.Schema == "http" || c.Schema == "https" {
		scheme = c.Schema
		path = ""
	} else if c.Type == "https" {
		scheme = c.Type
	}
	host := c.Host
	if hostScheme, remainder, ok := strings.Cut(host, "://"); ok {
		scheme = hostScheme
		host = remainder
	}
	host, prefix, _ := strings.Cut(host, "/")
	if strings.Count(host, ":") > 1 && !strings.ContainsAny(host, "[@") {
		host = "[" + host + "]"
	}
	if c.Port != 0 {
		host += ":" + strconv.Itoa(c.Port)
	}
	parts := slices.DeleteFunc([]string{host, prefix, path}, func(part string) bool { return part == "" })
	return scheme + "://" + escapeInvalidBytes(strings.Join(parts, "/"))
}

// parseURL parses an absolute HTTP URL. Its errors do not quote text, which may be a secret.
func parseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil {
		return nil, errors.New("the URL is not valid: check its host and port, and write a % that stands for itself as %25")
	}
	if parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, errors.New("the URL must start with http:// or https:// and a host, unless `conn` gives them")
	}
	return parsed, nil
}

// encodeForm URL-encodes parameters. A list repeats its name, and a nil value is omitted.
func encodeForm(parameters map[string]value.Value) (string, error) {
	var pairs []string
	for _, name := range value.Keys(parameters) {
		if parameters[name] == nil {
			continue
		}
		texts, err := toStrings(parameters[name])
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		for _, text := range texts {
			pairs = append(pairs, conn.Escape(name)+"="+conn.Escape(text))
		}
	}
	return strings.Join(pairs, "&"), nil
}

func encodeBody(try *action.Try) (data []byte, contentType string, err error) {
	if try.Has("json") {
		data, err = value.ToJSON(try.Fields["json"])
		return data, "application/json", err
	}
	if fields, isForm := try.Fields["body"].(map[string]value.Value); isForm {
		text, err := encodeForm(fields)
		return []byte(text), "application/x-www-form-urlencoded", err
	}
	text, err := value.Text(try.Fields["body"])
	return []byte(text), "text/plain; charset=utf-8", err
}

// setHeaders applies the defaults, the connection's headers and the task's headers, in increasing
// precedence.
func (c *call) setHeaders(connection *conn.Connection, contentType string) error {
	header := c.request.Header
	header.Set("User-Agent", "dagc")
	if run := c.try.Context; run != nil && run.TraceParent != "" {
		header.Set("Traceparent", run.TraceParent)
	}
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	switch {
	case usesOAuth(connection): // The login and the password are sent only to the token endpoint.
	case connection.Login != "":
		c.request.SetBasicAuth(connection.Login, connection.Password)
	case connection.Password != "":
		header.Set("Authorization", "Bearer "+connection.Password)
	}
	for name := range connection.Extra {
		isSetting := slices.Contains(clientSettings, name) || usesOAuth(connection) && slices.Contains(oauthSettings, name)
		if !isSetting {
			header.Set(name, connection.Extra.Text(name))
		}
	}
	for name, text := range c.try.Pairs("headers") {
		header.Set(name, text)
	}
	for name, texts := range header {
		if err := checkHeader(name, texts[0]); err != nil {
			return err
		}
	}
	c.request.Host = cmp.Or(header.Get("Host"), c.request.Host)
	return nil
}
