package mask

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestString_MasksEscapedSecret(t *testing.T) {
	m := New("p@ss w'rd/é<\"")
	for _, encoding := range []string{
		`p@ss w'rd/é<\"`, `p@ss w'rd/\u00e9<\"`, `p@ss w'rd/é\u003c\"`, `p%40ss+w%27rd%2F%C3%A9%3C%22`, `p%40ss%20w%27rd/%C3%A9%3C%22`,
		`p@ss w'\''rd/é<"`, `p@ss\ w\'rd/é\<\"`, `p@ss w\'rd/é<"`, `p@ss w''rd/é<"`, "cEBzcyB3J3JkL8OpPCI",
	} {
		if actual := m.String("(" + encoding + ")"); actual != "(***)" {
			t.Errorf("%s gives %s", encoding, actual)
		}
	}
}

func TestString_MasksOverlapsAndSingleLines(t *testing.T) {
	m := New("abcd", "cdef", "{\n  first line\n}", "")
	if actual, expected := m.String("abcdef abc { first line }"), "*** abc { *** }"; actual != expected {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
}

func TestWriter_IsIndependentOfWriteBoundaries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomWord := func(maxLength int) string {
		text := make([]byte, 1+random.IntN(maxLength))
		for i := range text {
			text[i] = "aab\n"[random.IntN(4)]
		}
		return string(text)
	}
	for range 2000 {
		secrets, text := []string{randomWord(8), randomWord(4)}, randomWord(40)
		var actual strings.Builder
		w := New(secrets...).NewWriter(&actual)
		for remainder := text; remainder != ""; {
			n := 1 + random.IntN(min(5, len(remainder)))
			_, _ = w.Write([]byte(remainder[:n]))
			remainder = remainder[n:]
		}
		_ = w.Flush()
		if expected := New(secrets...).String(text); actual.String() != expected || strings.Contains(expected, secrets[0]) || strings.Contains(expected, secrets[1]) {
			t.Fatalf("%q in %q: actual %q, expected %q", secrets, text, actual.String(), expected)
		}
	}
}

func TestString_MasksBase64AtEachOffset(t *testing.T) {
	const secret = "correct-horse-battery"
	for _, prefix := range []string{"", "a", "ab", "user:"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(prefix + secret + "\n"))
		if actual := New(secret).String(encoded); len(actual) > len(encoded)-len(secret) {
			t.Errorf("after %q it gives %s", prefix, actual)
		}
	}
}

func TestString_MasksURLHTMLAndBytesEncodings(t *testing.T) {
	masker := New(`ó(7)! *~&'<"`)
	for encoder, encoded := range map[string]string{
		"encodeURIComponent": `%C3%B3(7)!%20*~%26'%3C%22`,
		"URLSearchParams":    `%C3%B3%287%29%21+*%7E%26%27%3C%22`,
		"Python html.escape": `ó(7)! *~&amp;&#x27;&lt;&quot;`,
		"Go html":            `ó(7)! *~&amp;&#39;&lt;&#34;`,
		"XML text":           `ó(7)! *~&amp;'&lt;"`,
		"Python bytes":       `\xc3\xb3(7)! *~&\'<"`,
	} {
		if actual := masker.String("[" + encoded + "]"); actual != "[***]" {
			t.Errorf("%s: actual %s", encoder, actual)
		}
	}
}

func TestWriter_MasksWrappedBase64(t *testing.T) {
	const secret = "correct-horse-battery"
	for _, lineBreak := range []string{"\n", "\r\n", `\n`, "\n    "} {
		for padding := 39; padding < 57; padding += 3 {
			encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", padding) + secret))
			wrapped := encoded[:76] + lineBreak + encoded[76:] + "\n"
			expected := encoded[:padding/3*4] + "***\n"
			var streamed strings.Builder
			w := New(secret).NewWriter(&streamed)
			for _, c := range []byte(wrapped) {
				_, _ = w.Write([]byte{c})
			}
			_ = w.Flush()
			if actual := New(secret).String(wrapped); actual != expected || streamed.String() != expected {
				t.Errorf("%q: actual %q, streamed %q", wrapped, actual, streamed.String())
			}
		}
	}
}

func TestIn_ReturnsOnlyThePartOfASecretThatOccurs(t *testing.T) {
	masker := New(`{"user": "bob", "auth": {"key": "inner-value"}}`, "postgres://u:p%40ssword@h/db", "first line\nsecond line")
	const text = "bob inner-value p@ssword second line"
	if actual := masker.String(text); actual != "bob *** *** ***" {
		t.Errorf("actual %q", actual)
	}
	if actual := strings.Join(masker.FindSecrets(text), ","); actual != "inner-value,p@ssword,second line" {
		t.Errorf("actual %q", actual)
	}
}

func TestString_MasksSecretEncodedTwice(t *testing.T) {
	masker := New(`Tr0ub"ador\9x`, "pä€ss😀")
	for encoders, encoded := range map[string]string{
		"JSON in JSON":  `Tr0ub\\\"ador\\\\9x`,
		"JSON in repr":  `Tr0ub\\"ador\\\\9x`,
		"JSON in a URL": `Tr0ub%5C%22ador%5C%5C9x`,
		"URL in a URL":  `Tr0ub%2522ador%255C9x`,
		"ASCII JSON":    `p\\u00e4\\u20acss\\ud83d\\ude00`,
		"Python ascii":  `p\xe4\u20acss\U0001f600`,
	} {
		if actual := masker.String("[" + encoded + "]"); actual != "[***]" {
			t.Errorf("%s: actual %s", encoders, actual)
		}
	}
}
