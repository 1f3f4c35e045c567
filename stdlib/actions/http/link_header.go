package http

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The grammar of a Link header is in RFC 8288, section 3. A target or a quoted value may contain `,` and `;`.
const linkParameter = `;\s*([^\s;,=]+)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^;,]*))?\s*`

var (
	linkPattern          = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<([^>]*)>\s*((?:` + linkParameter + `)*)`) })
	linkParameterPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(linkParameter) })
)

// findNextLink returns the target of the link whose relation is "next", or "".
func findNextLink(header http.Header) string {
	for _, link := range linkPattern().FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		for _, parameter := range linkParameterPattern().FindAllStringSubmatch(link[2], -1) {
			relations := strings.Fields(strings.ToLower(strings.Trim(parameter[2], `"'`)))
			if strings.EqualFold(parameter[1], "rel") && slices.Contains(relations, "next") {
				return strings.TrimSpace(link[1])
			}
		}
	}
	return ""
}
