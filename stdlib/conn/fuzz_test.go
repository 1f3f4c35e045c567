package conn

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzParse_RoundTripsThroughURI checks that the URI of a parsed URI denotes the same connection.
func FuzzParse_RoundTripsThroughURI(f *testing.F) {
	for _, seed := range []string{
		"postgres://ada:p%40ss@a:5432,b:5433/shop?sslmode=require&n=1", "http://https://example.com:8443/v1",
		"sqlite://%2Ftmp%2FA.db", "mysql://[fe80::1%25Eth0]:3306", `aws://?__extra__={"a":{"b":null},"c":"1"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		expected, err := parseURI(uri)
		if err != nil || !utf8.ValidString(decodePercent(uri)) {
			t.Skip()
		}
		actual, err := Parse(expected.URI())
		if err != nil || !reflect.DeepEqual(actual.Record(), expected.Record()) {
			t.Fatalf("%s: actual %+v (%v), expected %+v", expected.URI(), actual, err, expected)
		}
	})
}

// FuzzRedacted checks that a password in the extra is hidden and masked whatever its siblings are, and that
// Unredacted restores the connection.
func FuzzRedacted(f *testing.F) {
	const password = "Zq8secret"
	f.Add("https://ada:hunter22@example.com/?token=abcdefgh", `[1, "x"]`)
	f.Add("example.com", "123456789012345678901234567890")
	f.Add("example.com", "1e999")
	f.Fuzz(func(t *testing.T, host, sibling string) {
		if !json.Valid([]byte(sibling)) || strings.Contains(host+sibling, password) || strings.Contains(host, "*") {
			t.Skip()
		}
		account := json.RawMessage(`{"password": "` + password + `", "sibling": ` + sibling + `}`)
		stored := Connection{Type: "http", Host: host, Extra: Extra{"account": account}}
		redacted := stored.Redacted()
		if strings.Contains(redacted.URI(), password) || !slices.Contains(stored.Sensitive(), password) {
			t.Fatalf("the password is visible in %s, or missing from %q", redacted.URI(), stored.Sensitive())
		}
		if actual := redacted.Unredacted(stored); !reflect.DeepEqual(actual, stored) {
			t.Fatalf("actual %+v, expected %+v", actual, stored)
		}
	})
}
