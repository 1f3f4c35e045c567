package protocol

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// ParseServer parses a server's URL. Since credentials and secrets are sent to it, it must be https or a
// loopback address, unless allowPlainHTTP is set.
func ParseServer(text string, allowPlainHTTP bool) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, errors.New("a server's URL must be like https://dagc.example.com:8080, without a login")
	}
	if u.Scheme == "http" && !allowPlainHTTP && !isLoopback(u.Hostname()) {
		return nil, fmt.Errorf("%s would carry secrets unencrypted: use https, or --plain-http if the network encrypts them itself", u)
	}
	return u, nil
}

// isLoopback reports whether host is localhost or a loopback address.
func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
