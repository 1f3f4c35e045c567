package conn

import (
	"regexp"
	"strings"
	"sync"
)

var hostListPattern = sync.OnceValue(func() *regexp.Regexp {
	const address = `(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::\d+)?`
	return regexp.MustCompile(`^` + address + `(?:,` + address + `)+$`)
})

// isHostList reports whether text is several hosts with optional ports, as in a:5432,b:5433. Such a list is stored
// whole in Connection.Host, since Port is a single number.
func isHostList(text string) bool { return hostListPattern().MatchString(text) }

// escapeHost percent-encodes host for a URI. A list with ports keeps its separators, so that other clients can parse it.
func escapeHost(host string) string {
	if isHostList(host) && strings.Contains(host, ":") {
		return host
	}
	return Escape(host)
}
