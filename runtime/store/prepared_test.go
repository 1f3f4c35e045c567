package store

import "testing"

func TestIsCacheable_AcceptsOnlyFirstPages(t *testing.T) {
	t.Parallel()
	for query, expected := range map[string]bool{
		"SELECT id FROM runs":                                                   true,
		"SELECT id FROM runs LIMIT 10 OFFSET 0":                                 true,
		"SELECT id FROM runs LIMIT 10 OFFSET 10":                                false,
		"SELECT id FROM (SELECT id FROM runs LIMIT 10 OFFSET 0) r ORDER BY id":  true,
		"SELECT id FROM (SELECT id FROM runs LIMIT 10 OFFSET 10) r ORDER BY id": false,
	} {
		if actual := isCacheable(query, 0); actual != expected {
			t.Errorf("isCacheable(%q) = %t, expected %t", query, actual, expected)
		}
	}
}
