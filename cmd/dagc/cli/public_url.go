package cli

import (
	"net/url"
	"strings"
)

const publicURLUsage = "the `URL` at which users open the UI, for run_url and failure.log_url"

// parsePublicURL returns the value of --public-url without a trailing slash. The UI is served at the root of its
// origin, so the URL cannot have a path.
func parsePublicURL(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	origin := strings.TrimSuffix(text, "/")
	parsed, err := url.Parse(origin)
	isHTTP := err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https")
	if !isHTTP || parsed.Hostname() == "" || origin != parsed.Scheme+"://"+parsed.Host {
		return "", newUsageError("--public-url must be a scheme and a host with an optional port, as in https://dagc.example.com")
	}
	return origin, nil
}
