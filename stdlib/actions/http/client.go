package http

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"dagc/stdlib/conn"
)

const (
	maxRedirects = 10
	// pokeTimeout prevents an unresponsive server from occupying a sensor's slot.
	pokeTimeout = time.Minute
)

// clientSettings are the connection extras that are not sent as headers.
var clientSettings = []string{
	"timeout", "verify", "verify_ssl", "cert", "proxy", "proxies", "allow_redirects", "max_redirects",
	"stream", "trust_env", "check_response", // Airflow's settings, which are ignored.
}

// sharedTransport lets the instances of a mapped task share a connection pool.
var sharedTransport = sync.OnceValue(func() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return transport
})

func (c *call) setClient(extra conn.Extra) (err error) {
	// The jar lasts for one try.
	jar, err := cookiejar.New(nil)
	if err != nil {
		return err
	}
	c.client = &http.Client{Transport: sharedTransport(), Jar: jar}
	c.closeIdleConnections = func() {}
	if c.try.IsSensor() && !c.try.Has("save_to") {
		c.client.Timeout = pokeTimeout
	}
	if text := extra.Text("timeout"); text != "" {
		if c.client.Timeout, err = time.ParseDuration(text + "s"); err != nil {
			return errors.New("the connection's timeout is not a number of seconds")
		}
	}
	limit, err := strconv.Atoi(cmp.Or(extra.Text("max_redirects"), strconv.Itoa(maxRedirects)))
	if err != nil {
		return errors.New("the connection's max_redirects is not a whole number")
	}
	c.client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if extra.Text("allow_redirects") != "" && !extra.Bool("allow_redirects") {
			return http.ErrUseLastResponse
		}
		if len(via) > limit {
			return fmt.Errorf("there were more than %d redirects", limit)
		}
		return c.prepareRedirect(next, via)
	}
	return c.setTransport(extra)
}

// setTransport creates a dedicated transport if extra has proxy or TLS settings.
func (c *call) setTransport(extra conn.Extra) error {
	proxies, err := parseProxies(extra)
	if err != nil {
		return err
	}
	verify := cmp.Or(extra.Text("verify"), extra.Text("verify_ssl"))
	if len(proxies) == 0 && verify+extra.Text("cert") == "" {
		return nil
	}
	// verify is true, false, or the path of a CA bundle.
	verifyEnabled, parseErr := strconv.ParseBool(verify)
	if parseErr == nil {
		verify = ""
	}
	transport := sharedTransport().Clone()
	if transport.TLSClientConfig, err = c.try.TLS(verify, extra.Text("cert"), ""); err != nil {
		return err
	}
	transport.TLSClientConfig.InsecureSkipVerify = parseErr == nil && !verifyEnabled
	transport.Proxy = proxies.selectProxy
	c.client.Transport = transport
	c.closeIdleConnections = transport.CloseIdleConnections
	return nil
}

// prepareRedirect validates and adjusts the request next. Any header may be a credential, so after a
// cross-origin redirect only an allowlist of headers is sent.
func (c *call) prepareRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	origin := next.URL.Scheme + "://" + next.URL.Host
	if dataLoss := describeDataLoss(via[len(via)-1], next); dataLoss != "" {
		return fmt.Errorf("following the redirect (%s) to %s would %s; use the new URL", next.Response.Status, origin, dataLoss)
	}
	fmt.Fprintf(c.try.Log, "%s: %s, to %s\n", c.displayName, next.Response.Status, origin)
	next.Header.Del("Referer")
	if !slices.ContainsFunc(append(slices.Clip(via), next), func(r *http.Request) bool { return !isTrustedOrigin(first.URL, r.URL) }) {
		return nil
	}
	if next.ContentLength > 0 && c.try.ContainsSecret(string(c.body)) {
		return fmt.Errorf("it redirects to %s, which is not sent a body that holds a secret", origin)
	}
	maps.DeleteFunc(next.Header, func(name string, _ []string) bool {
		return !slices.Contains([]string{"Accept", "Content-Type", "Range", "User-Agent"}, name)
	})
	return nil
}

// describeDataLoss returns what net/http discards by redirecting previous to next, or "" if the redirect is safe. A
// 303, and a 302 that answers a POST with another resource, mean that the server has processed the request.
func describeDataLoss(previous, next *http.Request) string {
	status := next.Response.StatusCode
	switch {
	case status != http.StatusMovedPermanently && status != http.StatusFound:
		return ""
	case status == http.StatusFound && previous.Method == http.MethodPost && !isRelocation(previous.URL, next.URL):
		return ""
	case previous.Method != next.Method:
		return "turn the " + previous.Method + " into a GET"
	case previous.ContentLength > 0:
		return "drop the request body"
	}
	return ""
}

// isRelocation reports whether to has the same path as from, under another origin or with another trailing slash.
func isRelocation(from, to *url.URL) bool {
	isIdentical := from.Scheme == to.Scheme && from.Host == to.Host && from.Path == to.Path
	return !isIdentical && strings.TrimSuffix(from.Path, "/") == strings.TrimSuffix(to.Path, "/")
}

// isTrustedOrigin reports whether credentials for the URL from may be sent to the URL to: both have the same
// origin, or to is the HTTPS upgrade of port 80 on the same host.
func isTrustedOrigin(from, to *url.URL) bool {
	formatSchemeAndPort := func(u *url.URL) string {
		return u.Scheme + ":" + cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return strings.EqualFold(from.Hostname(), to.Hostname()) && (formatSchemeAndPort(from) == formatSchemeAndPort(to) || formatSchemeAndPort(from) == "http:80" && formatSchemeAndPort(to) == "https:443")
}
