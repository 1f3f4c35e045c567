package vault_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/vault"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
)

// fakeStore is a vault.SecretStore that records the names that it is asked for. The name "slow" never gets a response.
type fakeStore struct {
	mu      sync.Mutex
	entries map[string]string
	err     error
	names   []string
}

func (f *fakeStore) Fetch(ctx context.Context, _, name string) (string, bool, error) {
	if name == "slow" {
		<-ctx.Done()
		return "", false, ctx.Err()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.names = append(f.names, name)
	text, exists := f.entries[name]
	return text, exists, f.err
}

func TestLookup_OrdersEnvironmentSecretStoreAndDatabase(t *testing.T) {
	v := vault.New(openStore(t))
	v.SetSecretStore(&fakeStore{entries: map[string]string{"a": "external", "b": "external"}})
	putEntries(t, v.Secrets(), map[string]string{"a": "stored", "b": "stored", "c": "stored"})
	t.Setenv("DAGC_SECRET_A", "env")
	actual := testenv.Must(v.Lookup(t.Context(), ir.Needs{Secrets: []string{"a", "b", "c", "d"}}))
	if diff := cmp.Diff(map[string]string{"a": "env", "b": "external", "c": "stored"}, actual.Secrets); diff != "" {
		t.Error(diff)
	}
}

func TestLookup_CachesResponsesButNotErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secretStore := &fakeStore{entries: map[string]string{"a": "first"}}
		v := vault.New(nil, "")
		v.SetSecretStore(secretStore)
		assertLookup := func(name, expected string) {
			t.Helper()
			values, err := v.Lookup(t.Context(), ir.Needs{Vars: []string{name}})
			actual := values.Vars[name]
			if err != nil {
				actual = err.Error()
			}
			if actual != expected {
				t.Errorf("actual %q, expected %q", actual, expected)
			}
		}
		assertLookup("a", "first")
		secretStore.entries["a"] = "second"
		secretStore.err = errors.New("outage")
		assertLookup("a", "first")
		time.Sleep(31 * time.Second)
		assertLookup("a", `cannot read the variable "a" from the secret store: outage`)
		secretStore.err = nil
		assertLookup("a", "second")
		assertLookup("slow", `cannot read the variable "slow" from the secret store: no response within the timeout of 20s`)
	})
}

func TestLookup_NeverFetchesForbiddenNames(t *testing.T) {
	secretStore := &fakeStore{}
	v := vault.New(openStore(t))
	v.SetSecretStore(secretStore)
	v.SetPolicy(testenv.Must(auth.ParsePolicy([]byte("teams: {finance: {directories: [finance], connections: [finance_*]}}"))))
	ctx := auth.WithDag(t.Context(), "outsider")
	for name, expected := range map[string]string{
		"finance_db": "belongs to the team", "x/../finance_db": "path segment", "finance/db": "contains `/`", "--help": "starts with `-`",
	} {
		needs := ir.Needs{Conns: []string{name}}
		for _, ctx := range []context.Context{ctx, vault.WithSnapshot(ctx, v.Prefetch(ctx, needs))} {
			if _, err := v.Lookup(ctx, needs); err == nil || errors.Is(err, errcode.ErrNotFound) || !strings.Contains(err.Error(), expected) {
				t.Errorf("%s: actual error %v, expected %q", name, err, expected)
			}
		}
	}
	if secretStore.names != nil {
		t.Errorf("the secret store was asked for %q", secretStore.names)
	}
}
