package mask

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"dagc/stdlib/value"
)

// minFragmentLength is the minimum length of a line of a secret, or of a secret in base64, that is masked. A shorter
// one, such as the opening brace of a key file, would match unrelated text.
const minFragmentLength = 6

// maxNestedLength is the maximum length of a secret whose nested encodings are masked, in bytes.
const maxNestedLength = 4096

const alphanumerics = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

// listEncodings returns the distinct encodings in which programs commonly print secret.
func listEncodings(secret string) [][]byte {
	encodings := []string{secret, strings.TrimSpace(secret)}
	if strings.Trim(secret, alphanumerics+"-_.") != "" { // No format escapes these characters.
		encodings = slices.Concat(encodings, listURLEncodings(secret), listHTMLEncodings(secret), listQuotedEncodings(secret))
		encodings = append(encodings, listNestedEncodings(secret)...)
	}
	if len(secret) >= minFragmentLength {
		encodings = append(encodings, listBase64Encodings(secret)...)
	}
	slices.Sort(encodings)
	var distinct [][]byte
	for _, encoding := range slices.Compact(encodings) {
		if encoding != "" {
			distinct = append(distinct, []byte(encoding))
		}
	}
	return distinct
}

// listLines returns the lines of a multi-line secret that are masked individually.
func listLines(secret string) (lines []string) {
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if len(line) >= minFragmentLength && line != strings.TrimSpace(secret) {
			lines = append(lines, line)
		}
	}
	return lines
}

// unescapedURLChars lists, for each common percent-encoder, the punctuation that it leaves unescaped.
var unescapedURLChars = []string{
	"-_.~",                 // RFC 3986, Go's QueryEscape, Python's quote_plus
	"-_.~/",                // Python's quote
	"-_.",                  // PHP's urlencode
	"-_.*",                 // URLSearchParams, Java's URLEncoder
	"-_.!*()",              // .NET's UrlEncode
	"-_.~!*'()",            // encodeURIComponent, jq 1.6's @uri
	"-_.~!*'();,/?:@&=+$#", // encodeURI
	"-_.~$&+=:@",           // Go's PathEscape
	"-_.~$&+,;=",           // Go's Userinfo
	"-_.~!*'()$&+,%",       // the password of a WHATWG URL
}

func listURLEncodings(secret string) (encodings []string) {
	for _, punctuation := range unescapedURLChars {
		for _, format := range []string{"%%%02X", "%%%02x"} {
			encoded := escapeURL(secret, format, punctuation)
			encodings = append(encodings, encoded, strings.ReplaceAll(encoded, "%20", "+"))
		}
	}
	return encodings
}

// listHTMLEncodings returns secret as escaped for HTML or XML. Libraries differ in their entities for quotes.
func listHTMLEncodings(secret string) (encodings []string) {
	escaped := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(secret)
	for _, doubleQuote := range []string{`"`, "&quot;", "&#34;"} {
		for _, singleQuote := range []string{"'", "&#39;", "&#039;", "&#x27;", "&apos;"} {
			encodings = append(encodings, strings.ReplaceAll(strings.ReplaceAll(escaped, `"`, doubleQuote), "'", singleQuote))
		}
	}
	return encodings
}

// listQuotedEncodings returns secret as it appears inside a string literal of JSON, Go, Python, a shell or SQL.
func listQuotedEncodings(secret string) []string {
	return append(listLiteralEncodings(secret),
		trimQuotes(strconv.Quote(secret)),
		strings.ReplaceAll(secret, "'", `'"'"'`), strings.ReplaceAll(secret, "'", "''"),
		addBackslashes(secret, " !\"$&'()*,;<>?[\\]^`{|}"), // printf %q
		addBackslashes(secret, "\"$\\`"),                   // declare -p
	)
}

// listLiteralEncodings returns text as it appears inside a string literal of JSON or Python, or in a shell's trace.
func listLiteralEncodings(text string) []string {
	htmlSafeJSON, _ := json.Marshal(text)
	plainJSON, _ := value.ToJSON(text)
	jsonContent := trimQuotes(string(plainJSON))
	encodings := []string{
		jsonContent, escapeNonASCII(jsonContent), trimQuotes(string(htmlSafeJSON)), strings.ReplaceAll(text, "'", `'\''`),
	}
	escaped := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(text) // Also bash's $'…'.
	pythonBytes := escapeBytes(escaped, `\x%02x`, func(c byte) bool { return c >= ' ' && c <= '~' })
	for _, repr := range []string{escaped, pythonBytes, escapePythonASCII(escaped)} {
		encodings = append(encodings, repr, addBackslashes(repr, "'"))
	}
	return encodings
}

// listNestedEncodings returns secret under each pair of the most common encodings, as in a printed request body.
// Every encoding is a separate search of the text, so the rarer ones are not composed.
func listNestedEncodings(secret string) (encodings []string) {
	if len(secret) > maxNestedLength {
		return nil
	}
	for _, inner := range listCommonEncodings(secret) {
		encodings = append(encodings, listCommonEncodings(inner)...)
	}
	return encodings
}

// listCommonEncodings returns the distinct literal and URL encodings of text that listNestedEncodings composes.
func listCommonEncodings(text string) []string {
	encodings := listLiteralEncodings(text)
	for _, punctuation := range []string{"-_.~", "-_.~/", "-_.~!*'()"} {
		encodings = append(encodings, escapeURL(text, "%%%02X", punctuation))
	}
	encodings = append(encodings, url.QueryEscape(text))
	slices.Sort(encodings)
	return slices.Compact(encodings)
}

// listBase64Encodings returns, in both alphabets, secret encoded by itself, and the characters that depend only on
// secret at each of its three possible alignments in a longer input.
func listBase64Encodings(secret string) (encodings []string) {
	for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		encodings = append(encodings, alphabet.EncodeToString([]byte(secret)))
		for offset := range 3 {
			encoded := alphabet.EncodeToString(append(make([]byte, offset), secret...))
			encodings = append(encodings, encoded[(offset*8+5)/6:(offset+len(secret))*8/6])
		}
	}
	return encodings
}

func trimQuotes(quoted string) string {
	return strings.TrimSuffix(strings.TrimPrefix(quoted, `"`), `"`)
}

// escapeBytes formats each byte of text with format, except those for which isUnescaped is true.
func escapeBytes(text, format string, isUnescaped func(byte) bool) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if isUnescaped(c) {
			escaped = append(escaped, c)
		} else {
			escaped = fmt.Appendf(escaped, format, c)
		}
	}
	return string(escaped)
}

func addBackslashes(text, specialChars string) string {
	return escapeBytes(text, `\%c`, func(c byte) bool { return strings.IndexByte(specialChars, c) < 0 })
}

// escapeNonASCII escapes JSON text as Python's json module does.
func escapeNonASCII(text string) string {
	var escaped []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return string(escaped)
}

// escapePythonASCII escapes the non-ASCII characters of text as Python's ascii function does.
func escapePythonASCII(text string) string {
	var escaped []byte
	for _, r := range text {
		switch {
		case r < utf8.RuneSelf:
			escaped = append(escaped, byte(r))
		case r <= 0xff:
			escaped = fmt.Appendf(escaped, `\x%02x`, r)
		case r <= 0xffff:
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		default:
			escaped = fmt.Appendf(escaped, `\U%08x`, r)
		}
	}
	return string(escaped)
}

// escapeURL formats each byte of text with format, except alphanumerics and those in punctuation.
func escapeURL(text, format, punctuation string) string {
	unescapedChars := alphanumerics + punctuation
	return escapeBytes(text, format, func(c byte) bool { return strings.IndexByte(unescapedChars, c) >= 0 })
}
