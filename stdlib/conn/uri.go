package conn

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// extraKey is the query parameter that contains the entire extra as JSON.
const extraKey = "__extra__"

// parseURI parses type://[protocol://]login:password@host:port/schema?extra. It does not use net/url, which
// rejects input that Airflow accepts: a percent-encoded path as the host, or an unescaped @ or % in a
// password.
func parseURI(uri string) (Connection, error) {
	connType, remainder, ok := cutScheme(uri)
	if !ok {
		return Connection{}, errors.New("it is neither JSON nor a URI such as postgres://login:password@host:5432/schema")
	}
	protocol, remainder, hasProtocol := cutScheme(remainder)
	remainder, _, _ = strings.Cut(remainder, "#")
	remainder, query, _ := strings.Cut(remainder, "?")
	authority, path, _ := strings.Cut(remainder, "/")
	c := Connection{Type: NormalizeType(connType), Schema: decodePercent(path)}

	if userinfo, address, ok := strings.CutLast(authority, "@"); ok {
		login, password, _ := strings.Cut(userinfo, ":")
		c.Login = decodePercent(login)
		c.Password = decodePercent(password)
		authority = address
	}
	host, port, _ := strings.Cut(authority, ":")
	if bracketed, suffix, ok := strings.Cut(authority, "]"); ok && strings.HasPrefix(bracketed, "[") {
		host = bracketed[1:]
		port = strings.TrimPrefix(suffix, ":")
	}
	// A hostname is lowercased, except for an IPv6 zone. A path keeps its case.
	c.Host = decodePercent(host)
	if !strings.Contains(c.Host, "/") {
		name, _, _ := strings.Cut(host, "%")
		c.Host = decodePercent(strings.ToLower(name) + host[len(name):])
	}
	if hasProtocol && c.Host != "" {
		c.Host = protocol + "://" + c.Host
	}
	var err error
	c.Port, err = parsePort(port)
	if err != nil && isHostList(authority) {
		c.Host = authority
	} else if err != nil {
		return Connection{}, fmt.Errorf("%w; in a password, write / as %%2F, ? as %%3F and # as %%23", err)
	}
	c.Extra, err = parseQuery(query)
	return c, err
}

// cutScheme splits "scheme://remainder". Without a scheme, remainder equals text.
func cutScheme(text string) (scheme, remainder string, ok bool) {
	scheme, remainder, ok = strings.Cut(text, "://")
	if !ok || scheme == "" || strings.ContainsAny(scheme, ":@/?#% ") {
		return "", text, false
	}
	return strings.ToLower(scheme), remainder, true
}

func parseQuery(query string) (Extra, error) {
	var extra Extra
	for pair := range strings.SplitSeq(strings.ReplaceAll(query, "+", " "), "&") {
		if pair == "" {
			continue
		}
		name, setting, _ := strings.Cut(pair, "=")
		name = decodePercent(name)
		setting = decodePercent(setting)
		if name == extraKey {
			return ParseExtra(setting)
		}
		if extra == nil {
			extra = Extra{}
		}
		extra[name] = json.RawMessage(setting)
		if !json.Valid(extra[name]) {
			extra[name], _ = json.Marshal(setting)
		}
	}
	return extra, nil
}

// decodePercent decodes %XX sequences and leaves any other % unchanged.
func decodePercent(text string) string {
	var decoded []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if b, err := hex.DecodeString(text[i+1 : i+3]); err == nil {
				decoded = append(decoded, b...)
				i += 2
				continue
			}
		}
		decoded = append(decoded, text[i])
	}
	return string(decoded)
}

// Escape percent-encodes everything except letters, digits and -_.~, so the result is valid in any URI
// component.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// URI serializes the connection, including its password, in a format that Parse accepts.
func (c Connection) URI() string {
	uri := strings.ReplaceAll(strings.ToLower(c.Type), "_", "-") + "://"
	protocol, host, ok := cutScheme(c.Host)
	if ok {
		uri += protocol + "://"
	}
	uri += Escape(c.Login)
	if c.Password != "" {
		uri += ":" + Escape(c.Password)
	}
	if c.Login+c.Password != "" {
		uri += "@"
	}
	uri += escapeHost(host)
	if c.Port != 0 {
		uri += ":" + strconv.Itoa(c.Port)
	}
	if c.Schema != "" || len(c.Extra) > 0 {
		uri += "/" + Escape(c.Schema)
	}
	if len(c.Extra) > 0 {
		uri += "?" + c.Extra.buildQuery().Encode()
	}
	return uri
}

// buildQuery returns one parameter per setting if all of them round-trip through parseQuery, and otherwise
// the single parameter extraKey.
func (e Extra) buildQuery() url.Values {
	query := url.Values{}
	for name, data := range e {
		setting := e.Text(name)
		if data[0] == '"' && (json.Valid([]byte(setting)) || name == extraKey) || data[0] == '{' || data[0] == '[' || data[0] == 'n' {
			encodedExtra, _ := json.Marshal(e)
			return url.Values{extraKey: {string(encodedExtra)}}
		}
		query.Set(name, setting)
	}
	return query
}
