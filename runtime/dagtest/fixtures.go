package dagtest

import (
	"context"
	"maps"
	"slices"
	"sync"

	"dagc/runtime/vault"
	"dagc/spec/ir"
	"dagc/stdlib/conn"
)

// fixtures is the scheduler.Vault with the values that a test sets. The store is in memory, so it does not
// encrypt.
type fixtures struct {
	vault.Values
	// mu guards Vars, which a `real` task may change.
	mu *sync.Mutex
}

// newFixtures returns the variables and secrets of test, and no connections.
func newFixtures(test *ir.Test) fixtures {
	vars := map[string]string{}
	maps.Copy(vars, test.Vars)
	return fixtures{vault.Values{Vars: vars, Secrets: test.Secrets, Conns: map[string]conn.Connection{}}, new(sync.Mutex)}
}

func (f fixtures) Lookup(_ context.Context, needs ir.Needs) (vault.Values, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return vault.Values{Vars: selectKeys(f.Vars, needs.Vars), Secrets: selectKeys(f.Secrets, needs.Secrets), Conns: selectKeys(f.Conns, needs.Conns)}, nil
}

func (f fixtures) ListVariableNames(context.Context) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.Vars)), nil
}

func (f fixtures) ChangeVariable(_ context.Context, name string, variable *vault.Variable) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if variable == nil {
		delete(f.Vars, name)
	} else {
		f.Vars[name] = variable.Value
	}
	return nil
}

func (fixtures) Seal(_ context.Context, plaintext []byte) ([]byte, error)  { return plaintext, nil }
func (fixtures) Open(_ context.Context, ciphertext []byte) ([]byte, error) { return ciphertext, nil }

func selectKeys[T any](entries map[string]T, names []string) map[string]T {
	selectedEntries := map[string]T{}
	for _, name := range names {
		if entry, ok := entries[name]; ok {
			selectedEntries[name] = entry
		}
	}
	return selectedEntries
}
