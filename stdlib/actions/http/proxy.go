package http

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"dagc/stdlib/conn"
)

// proxyTable maps a scheme, "all", or either followed by "://" and a hostname, to a proxy, as in Python's requests.
type proxyTable map[string]*url.URL

// parseProxies reads the extras proxy and proxies. Each is a URL or an object of URLs, and proxies takes precedence.
// Errors do not quote a URL, which may contain a password.
func parseProxies(extra conn.Extra) (proxyTable, error) {
	proxies := proxyTable{}
	for _, name := range []string{"proxy", "proxies"} {
		addresses := map[string]string{"all": extra.Text(name)}
		if strings.HasPrefix(strings.TrimSpace(extra.Text(name)), "{") {
			object, err := conn.ParseExtra(extra.Text(name))
			if err != nil {
				return nil, fmt.Errorf("the connection's %s is not a valid JSON object", name)
			}
			clear(addresses)
			for key := range object {
				addresses[key] = object.Text(key)
			}
		}
		for key, address := range addresses {
			if address == "" || key == "no_proxy" {
				continue
			}
			if !strings.Contains(address, "://") {
				address = "http://" + address
			}
			proxyURL, err := url.Parse(address)
			if err != nil || proxyURL.Hostname() == "" {
				return nil, fmt.Errorf("the connection's %s is neither a URL nor an object of URLs", name)
			}
			proxies[key] = proxyURL
		}
	}
	return proxies, nil
}

// selectProxy returns the most specific proxy for request, or else the one that the environment configures.
func (p proxyTable) selectProxy(request *http.Request) (*url.URL, error) {
	scheme := request.URL.Scheme
	host := "://" + request.URL.Hostname()
	if proxyURL := cmp.Or(p[scheme+host], p[scheme], p["all"+host], p["all"]); proxyURL != nil {
		return proxyURL, nil
	}
	return http.ProxyFromEnvironment(request)
}
