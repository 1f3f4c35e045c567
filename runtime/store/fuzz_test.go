package store

import (
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"dagc/spec/testutil/testenv"
)

// skipInvalidText skips the texts that the API rejects.
func skipInvalidText(t *testing.T, texts ...string) {
	if text := strings.Join(texts, " "); !utf8.ValidString(text) || strings.Contains(text, "\x00") || len(text) > 1500 {
		t.Skip()
	}
}

func openFuzzStore(f *testing.F) *Store {
	s := testenv.Must(OpenMemory(f.Context()))
	f.Cleanup(func() { s.Close() })
	return s
}

// FuzzConditions checks that a filter of the REST API matches the same text in SQL and in memory.
func FuzzConditions(f *testing.F) {
	s := openFuzzStore(f)
	f.Add("a_C!%", "A_c!", "x")
	f.Add("日本\n'?", "日%?", `\`)
	f.Fuzz(func(t *testing.T, text, first, second string) {
		skipInvalidText(t, text, first, second)
		// SQLite ignores the case of ASCII letters only.
		hasOtherCase := func(r rune) bool { return r > unicode.MaxASCII && unicode.SimpleFold(r) != r }
		if first == "" || second == "" || strings.ContainsFunc(text+first+second, hasOtherCase) {
			t.Skip()
		}
		for _, operator := range []Operator{Equal, NotEqual, Like, Contains, HasPrefix} {
			conditions := Conditions{{"name", operator, []any{first, second}}}
			where := whereBuilder{args: []any{text}}
			where.addConditions(conditions, fieldSet{"name": "name"})
			actual := testenv.Must(s.countRows(t.Context(), "(SELECT ? AS name)", where)) == 1
			if expected := conditions.NewMatcher()(FieldValues{"name": text}); actual != expected {
				t.Fatalf("%s: actual %t, expected %t", operator, actual, expected)
			}
		}
	})
}

// FuzzScope checks that a scoped query returns a team's pool and file, and no other, whatever their names contain.
func FuzzScope(f *testing.F) {
	s := openFuzzStore(f)
	f.Add("sales_API", "Sales_*")
	f.Add("sales/a.dag", "sales")
	f.Add("équipe_api", "équipe_*")
	f.Add("ab/' FROM runs ?", "_%")
	f.Fuzz(func(t *testing.T, name, pattern string) {
		skipInvalidText(t, name, pattern)
		mustWrite(t, s, func(tx *Tx) error {
			_, err := tx.exec("DELETE FROM pools; DELETE FROM import_errors")
			return errors.Join(err, tx.PutPool(Pool{Name: name}), tx.SetImportError(name, "report", baseDate))
		})
		ctx := WithScope(t.Context(), &Scope{Teams: []string{pattern}, Directories: []string{pattern}, Pools: []string{pattern}})
		matches := func(name, pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, "*")
			return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
		}
		isVisible := len(testenv.Must(s.ListPools(ctx))) == 1
		if isVisible && !matches(strings.ToUpper(name), strings.ToUpper(pattern)) || !isVisible && matches(name, pattern) {
			t.Fatalf("the pool's visibility is %t", isVisible)
		}
		listing := testenv.Must(s.ListImportErrors(ctx, ImportErrorFilter{File: name}))
		if actual, expected := len(listing.Items) == 1, strings.HasPrefix(name, pattern+"/"); actual != expected {
			t.Fatalf("the file's visibility: actual %t, expected %t", actual, expected)
		}
	})
}
