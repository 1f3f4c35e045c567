package mask_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"dagc/runtime/internal/mask"
)

// FuzzWriter checks that the output has no secret, and does not depend on the size of the writes. In template, $ stands
// for the secret, and # for its base64 encoding, wrapped after 64 columns.
func FuzzWriter(f *testing.F) {
	f.Add("hunter22", "a $$ b\n#\n", uint8(3))
	f.Add("line one\nline two", "#\\n  #\\", uint8(0))
	f.Fuzz(func(t *testing.T, secret, template string, writeSize uint8) {
		if secret == "" || strings.Contains(secret, "*") || len(secret)+len(template) > 200 {
			t.Skip()
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("-", 45) + secret))
		text := strings.NewReplacer("$", secret, "#", encoded[:64]+"\n"+encoded[64:]).Replace(template)
		masker := mask.New(secret)
		expected := masker.String(text)
		var actual strings.Builder
		writer := masker.NewWriter(&actual)
		for chunk := range slices.Chunk([]byte(text), int(writeSize)+1) {
			if _, err := writer.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
		if err := writer.Flush(); err != nil || actual.String() != expected || strings.Contains(expected, secret) {
			t.Fatalf("actual %q (%v), expected %q, without the secret", actual.String(), err, expected)
		}
	})
}
