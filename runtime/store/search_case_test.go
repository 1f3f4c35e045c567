package store

import (
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

func TestSearch_IgnoresCaseAsDocumented(t *testing.T) {
	s := newStore(t)
	for _, uri := range []string{"s3://ÉTAT", "s3://état", "s3://etat"} {
		mustWrite(t, s, func(tx *Tx) error { return tx.addAsset(uri, baseDate) })
	}
	expectedURIs := map[string][]string{
		"ETAT": {"s3://etat"},
		"État": {"s3://ÉTAT"},
		"éTAT": {"s3://état"},
	}
	if strings.HasPrefix(s.name, "mysql") {
		expectedURIs["État"] = []string{"s3://ÉTAT", "s3://état"}
		expectedURIs["éTAT"] = expectedURIs["État"]
	}
	for text, expected := range expectedURIs {
		for _, filter := range []AssetFilter{{Search: text}, {Pattern: text}} {
			var actual []string
			for _, asset := range testenv.Must(s.ListAssets(t.Context(), filter)).Items {
				actual = append(actual, asset.URI)
			}
			assertEqual(t, actual, expected)
		}
	}
}
