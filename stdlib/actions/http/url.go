package http

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// interpolationError reports the interpolation at index whose value is invalid at its position in the URL.
type interpolationError struct {
	index int
	error
}

func (e interpolationError) Error() string {
	return fmt.Sprintf("interpolation %d of the URL: %v", e.index+1, e.error)
}

// renderURL renders the template t as an absolute or relative URL.
func renderURL(t value.Template) (string, error) {
	url := escapeInvalidBytes(t.Text[0])
	for i, interpolation := range t.Interpolations {
		suffix := t.Text[i+1]
		text, err := encodeInterpolation(url, interpolation, suffix)
		if err != nil {
			return "", interpolationError{i, err}
		}
		// A trailing slash on the base URL is optional.
		if url == "" && strings.HasPrefix(suffix, "/") && !strings.ContainsAny(text, "?#") {
			text = strings.TrimSuffix(text, "/")
		}
		url += text + escapeInvalidBytes(suffix)
	}
	return url, nil
}

// encodeInterpolation encodes a value for the URL component between prefix and suffix.
func encodeInterpolation(prefix string, interpolation value.Value, suffix string) (string, error) {
	texts, err := toStrings(interpolation)
	if err != nil {
		return "", err
	}
	_, isRaw := interpolation.(value.Raw)
	_, authority, absolute := strings.Cut(prefix, "://")
	switch {
	case prefix == "" || isRaw:
		return escapeInvalidBytes(strings.TrimSpace(strings.Join(texts, "/"))), nil
	case strings.ContainsAny(prefix, "?#"):
		return escapeAll(texts, ","), nil
	case absolute && !strings.Contains(authority, "/"):
		return encodeAuthority(authority, strings.Join(texts, "."), suffix)
	}
	// head and tail are the literal text in the interpolation's first and last path segment.
	head := prefix[strings.LastIndexByte(prefix, '/')+1:]
	tail := suffix[:strings.IndexAny(suffix+"/", "/?#")]
	if len(texts) == 0 && head+tail == "" || slices.Contains(strings.Split(head+escapeAll(texts, "/")+tail, "/"), "") {
		return "", errors.New("it is empty, which would leave out a part of the path")
	}
	// Servers resolve dot segments even when the dots or the adjacent slashes are percent-encoded.
	for segment := range strings.FieldsFuncSeq(head+strings.Join(texts, "/")+tail, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment == "." || segment == ".." {
			return "", errors.New(`it contains "." or ".." as a path segment, which would address another path`)
		}
	}
	return escapeAll(texts, "/"), nil
}

func encodeAuthority(prefix, text, suffix string) (string, error) {
	authoritySuffix := suffix[:strings.IndexAny(suffix+"/", "/?#")]
	if strings.Contains(authoritySuffix, "@") || authoritySuffix == ":" && strings.HasSuffix(suffix, ":") && prefix == "" && !isHost(text) {
		return conn.Escape(text), nil // The value is in the userinfo.
	}
	if authoritySuffix == "" && prefix != "" && !strings.ContainsAny(prefix[len(prefix)-1:], ".:@") {
		return "", errors.New("it would be joined to the end of the host's name; put a / before it")
	}
	if !isHost(text) {
		return "", errors.New("it is in the host, which takes only letters, digits, dots, hyphens and a port")
	}
	return text, nil
}

func isHost(text string) bool {
	return text != "" && !strings.Contains(conn.Escape(strings.Replace(text, ":", "", 1)), "%")
}

// toStrings converts v, or each element if v is a list, to a string.
func toStrings(v value.Value) (texts []string, _ error) {
	list, isList := v.([]value.Value)
	if !isList {
		list = []value.Value{v}
	}
	for _, elem := range list {
		text, err := value.Text(elem)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func escapeAll(texts []string, separator string) string {
	escaped := make([]string, len(texts))
	for i, text := range texts {
		escaped[i] = conn.Escape(text)
	}
	return strings.Join(escaped, separator)
}

// escapeInvalidBytes percent-encodes the bytes that are invalid in a URL, such as spaces. If any remained,
// net/url would re-encode the path and turn an interpolated %2F into a slash.
func escapeInvalidBytes(text string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c <= ' ' || c >= 0x7f || strings.IndexByte("\"<>\\^`{|}", c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// formatURL renders t for display. Unresolved and masked values are not encoded.
func formatURL(t value.Template) string {
	formatted := t.Text[0]
	for i, interpolation := range t.Interpolations {
		text, err := encodeInterpolation(formatted, interpolation, t.Text[i+1])
		if _, isRaw := interpolation.(value.Raw); isRaw || err != nil || interpolation == conn.Placeholder {
			text, _ = value.Text(interpolation)
		}
		formatted += text + t.Text[i+1]
	}
	return formatted
}
