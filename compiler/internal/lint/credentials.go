package lint

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/lang"
	"dagc/lang/diag"
)

// credentialPattern matches one credential format. For speed, pattern is applied only to text that contains
// one of hints. Its capture group, or else the whole match, is the credential.
type credentialPattern struct {
	name    string
	hints   []string
	pattern func() *regexp.Regexp
}

func compileLazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	credentialPatterns = []credentialPattern{
		{"an AWS access key", []string{"AKIA", "ASIA"}, compileLazily(`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`)},
		{"an access token", []string{"ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "sk_live_", "sk-", "AIza"},
			compileLazily(`\b(?:gh[pos]_|github_pat_|glpat-|xox[abprs]-|sk_live_|sk-|AIza)[\w-]*\d[\w-]{16,}`)},
		{"a webhook's secret address", []string{"hooks.slack.com"}, compileLazily(`hooks\.slack\.com/services/\w+/\w+/\w{16,}`)},
		{"a private key", []string{"PRIVATE KEY"}, compileLazily(`-----BEGIN [A-Z ]*PRIVATE KEY-----`)},
		{"a password in a URL", []string{"://"}, compileLazily(`://[^\s/:@]*:([^\s/@$<{*%][^\s/@]{2,})@`)},
		{"a bearer token", []string{"Bearer "}, compileLazily(`Bearer [\w.~+/-]{20,}`)},
		{"a password or key", []string{"assw", "ASSW", "ecret", "ECRET", "oken", "OKEN", "_key", "_KEY"},
			compileLazily(`(?i)(?:password|passwd|secret|token|api_key|access_key)(?:=|\s*[=:]\s*["'])["']?([a-z0-9+!#@_-]{6,})(?:["'\s&;]|$)`)},
	}
	sensitiveName = compileLazily(`(?i)(password|passwd|secret|token|api_?key|access_key)$`)
	opaque        = compileLazily(`^[^\s/]*(\d[^\s/]*[A-Za-z]|[A-Za-z][^\s/]*\d)[^\s/]*$`)
	// placeholder matches what people write where a credential would be.
	placeholder = compileLazily(`(?i)redact|masked|hidden|removed|scrubbed|placeholder|example|sample|dummy|fake|todo|your|(change|replace)[_-]?(me|it|this)|xxx+$|xxxx|` +
		`^((my|db|the|some)[_-]?)?(pass(w(or)?d)?|pwd|secret|token|(api|access)[_-]?key)$|^(none|null|unset|unknown|not[_-]?set|0+)$`)
	plainWord = compileLazily(`^[A-Za-z_-]{1,16}$`)
)

// checkCredentials warns of string literals that look like credentials. Those of tests are made up.
func checkCredentials(file *lang.File) (warnings diag.List) {
	var tests []diag.Span
	for _, stmt := range file.Stmts {
		if _, ok := stmt.(*lang.TestDecl); ok {
			tests = append(tests, stmt.Span())
		}
	}
	for i, t := range file.Tokens {
		if t.Literal == nil {
			continue
		}
		name, span := findCredential(t, i >= 2 && file.Tokens[i-2].Is("sql"))
		if name == "" && isSensitiveValue(file.Tokens, i) {
			name = "a password or key"
			span = t.Span
		}
		if name != "" && !slices.ContainsFunc(tests, func(test diag.Span) bool { return test.Contains(span) }) {
			warnings.Errorf(span, "credential", "this looks like %s, which would be stored and shown in plain text", name).AsWarning().
				Helpf("store it with `dagc secrets set NAME` and write `secrets.NAME`, or use a connection")
		}
	}
	return warnings
}

// findCredential returns the first credential in a string. In a query a plain word is
// data, as in `where token = 'expired'`.
func findCredential(t lang.Token, isQuery bool) (name string, span diag.Span) {
	for segment, text := range t.Literal.Text {
		for _, s := range credentialPatterns {
			if !slices.ContainsFunc(s.hints, func(hint string) bool { return strings.Contains(text, hint) }) {
				continue
			}
			for _, match := range s.pattern().FindAllStringSubmatchIndex(text, -1) {
				secret := text[match[len(match)-2]:match[len(match)-1]]
				if !placeholder().MatchString(secret) && (!isQuery || !plainWord().MatchString(secret)) {
					return s.name, t.Span.Source.Span(t.Literal.Offset(segment, match[0]), t.Literal.Offset(segment, match[1]-1)+1)
				}
			}
		}
	}
	return "", diag.Span{}
}

// isSensitiveValue reports whether the string at i is an opaque word given to a name such as `password`.
func isSensitiveValue(tokens []lang.Token, i int) bool {
	literal := tokens[i].Literal
	if i < 2 || len(literal.Interpolations) > 0 || len(literal.Verbatim) < 6 || strings.Contains(literal.Verbatim, " ") || !tokens[i-1].Is("=") && !tokens[i-1].Is(":") {
		return false
	}
	name := tokens[i-2].Text
	if i >= 4 && name == "string" && tokens[i-3].Is(":") {
		name = tokens[i-4].Text
	}
	return len(name) >= len("token") && sensitiveName().MatchString(strings.Trim(name, `"'`)) &&
		opaque().MatchString(literal.Verbatim) && !placeholder().MatchString(literal.Verbatim)
}
