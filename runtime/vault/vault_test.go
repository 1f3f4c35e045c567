package vault_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/runtime/errcode"
	"dagc/runtime/home"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/spec/ir"
	"dagc/stdlib/conn"
)

func openStore(t *testing.T) (*store.Store, string) {
	t.Setenv("DAGC_KEY", "")
	dir := t.TempDir()
	s, err := home.Home{Dir: dir}.OpenStore(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s, dir
}

func putEntries[T any](t *testing.T, collection vault.Collection[T], entries map[string]T) {
	t.Helper()
	if _, err := collection.Put(t.Context(), entries, vault.Overwrite); err != nil {
		t.Fatal(err)
	}
}

func TestLookup_PrefersEnvironmentToStore(t *testing.T) {
	s, dir := openStore(t)
	v := vault.New(s, dir)
	needs := ir.Needs{Vars: []string{"absent", "a", "b"}, Secrets: []string{"absent", "s", "t"}, Conns: []string{"absent", "c", "d"}}
	if _, err := v.Lookup(t.Context(), needs); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "vault.key")); err == nil {
		t.Error("a key was created before anything was encrypted")
	}

	putEntries(t, v.Variables(), map[string]vault.Variable{"a": {Value: "stored"}, "b": {Value: "hidden"}, "unasked": {}})
	putEntries(t, v.Secrets(), map[string]string{"s": "stored"})
	putEntries(t, v.Connections(), map[string]conn.Connection{"c": {Type: "mysql", Port: 1}})
	t.Setenv("AIRFLOW_VAR_B", "")
	t.Setenv("DAGC_SECRET_T", "env")
	t.Setenv("AIRFLOW_CONN_D", "postgresql://h")
	actual, err := vault.New(s, dir).Lookup(t.Context(), needs)
	expected := vault.Values{
		Vars: map[string]string{"a": "stored", "b": ""}, Secrets: map[string]string{"s": "stored", "t": "env"},
		Conns: map[string]conn.Connection{"c": {Type: "mysql", Port: 1}, "d": {Type: "postgres", Host: "h"}},
	}
	if diff := cmp.Diff(expected, actual); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}

	t.Setenv("AIRFLOW_CONN_D", "postgres://me:pass/word@h")
	if _, err := v.Lookup(t.Context(), needs); !errors.Is(err, errcode.ErrInvalid) || strings.Contains(err.Error(), "pass/") {
		t.Errorf("the error is %v", err)
	}
}

// Processes that first use the key concurrently must all get the same key.
func TestSeal_ConcurrentFirstUsesShareOneKey(t *testing.T) {
	s, dir := openStore(t)
	ciphertexts := make([][]byte, 8)
	var group sync.WaitGroup
	for i := range ciphertexts {
		group.Go(func() { ciphertexts[i], _ = vault.New(s, dir).Seal(t.Context(), []byte("plain")) })
	}
	group.Wait()
	v := vault.New(s, dir)
	for _, data := range ciphertexts {
		if plaintext, err := v.Open(t.Context(), data); string(plaintext) != "plain" {
			t.Errorf("actual %q (%v)", plaintext, err)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, "vault.key")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key file is %v (%v)", info, err)
	}
}

func TestGet_RejectsCiphertextOfAnotherEntry(t *testing.T) {
	s, dir := openStore(t)
	v := vault.New(s, dir)
	putEntries(t, v.Secrets(), map[string]string{"a": "x"})
	ciphertext, err := s.GetVaultEntry(t.Context(), "secret", "a")
	if err := errors.Join(err, s.Write(t.Context(), func(tx *store.Tx) error { return tx.PutVaultEntry("secret", "b", ciphertext) })); err != nil {
		t.Fatal(err)
	}
	if actual, err := v.Secrets().Get(t.Context(), "b"); err == nil {
		t.Errorf("actual %q", actual)
	}
}

func TestUpdate_ConcurrentWritesAreNotLost(t *testing.T) {
	const writerCount = 8
	s, dir := openStore(t)
	var (
		group        sync.WaitGroup
		createdCount atomic.Int64
	)
	for range writerCount {
		group.Go(func() {
			collection := vault.New(s, dir).Variables()
			if _, err := collection.Put(t.Context(), map[string]vault.Variable{"a": {}}, vault.Fail); err == nil {
				createdCount.Add(1)
			}
			if _, err := collection.Update(t.Context(), "a", func(v *vault.Variable) { v.Value += "x" }); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	collection := vault.New(s, dir).Variables()
	if actual, err := collection.GetStored(t.Context(), "a"); len(actual.Value) != writerCount || createdCount.Load() != 1 {
		t.Errorf("%d writers created it, and its value is %q (%v)", createdCount.Load(), actual.Value, err)
	}
	if _, err := collection.Update(t.Context(), "b", func(*vault.Variable) {}); !errors.Is(err, errcode.ErrNotFound) {
		t.Errorf("updating a missing entry: %v", err)
	}
}
