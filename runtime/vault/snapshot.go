package vault

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"dagc/runtime/auth"
	"dagc/spec/ir"
)

type entryID struct{ kind, name string }

// response is the result of one lookup in a SecretStore.
type response struct {
	text   string
	exists bool
	err    error
	// expiry is zero if err is set.
	expiry time.Time
}

func (r response) isFresh() bool { return time.Now().Before(r.expiry) }

// Snapshot contains responses of the secret store, including its errors. It lets a caller that must not block call
// Prefetch on another goroutine, and then Lookup with WithSnapshot.
type Snapshot map[entryID]response

// IsFresh reports whether s has an unexpired response for each entry of needs.
func (s Snapshot) IsFresh(needs ir.Needs) bool {
	return !slices.ContainsFunc(listEntryIDs(needs), func(id entryID) bool { return !s[id].isFresh() })
}

type snapshotKey struct{}

// WithSnapshot returns a context in which Lookup uses the responses in snapshot, whatever their age.
func WithSnapshot(ctx context.Context, snapshot Snapshot) context.Context {
	if snapshot == nil {
		return ctx
	}
	return context.WithValue(ctx, snapshotKey{}, snapshot)
}

func snapshotFromContext(ctx context.Context) Snapshot {
	snapshot, _ := ctx.Value(snapshotKey{}).(Snapshot)
	return snapshot
}

// HasSecretStore reports whether SetSecretStore has been called.
func (v *Vault) HasSecretStore() bool { return v.external != nil }

// Prefetch fetches the entries of needs concurrently. It does not fetch one that the environment defines, or that
// Lookup denies to the dag of ctx.
func (v *Vault) Prefetch(ctx context.Context, needs ir.Needs) Snapshot {
	access, accessErr := v.policy.GetDagAccess(ctx, v.store, auth.DagFromContext(ctx))
	envNameFuncs := map[string]func(string) string{
		variableKind: v.Variables().EnvName, secretKind: v.Secrets().EnvName, connectionKind: v.Connections().EnvName,
	}
	ids := listEntryIDs(needs)
	responses := make([]response, len(ids))
	var fetches sync.WaitGroup
	for i, id := range ids {
		_, isOverridden := os.LookupEnv(envNameFuncs[id.kind](id.name))
		if accessErr != nil {
			responses[i].err = accessErr
		} else if err := access.AuthorizeNames(auth.ResourceKind(id.kind), id.name); err != nil {
			responses[i].err = err
		} else if isOverridden {
			responses[i].expiry = time.Now().Add(cacheTTL)
		} else {
			fetches.Go(func() { responses[i] = v.fetchEntry(ctx, id) })
		}
	}
	fetches.Wait()
	snapshot := make(Snapshot, len(ids))
	for i, id := range ids {
		snapshot[id] = responses[i]
	}
	return snapshot
}

func listEntryIDs(needs ir.Needs) (ids []entryID) {
	appendIDs := func(kind string, names []string) {
		for _, name := range names {
			ids = append(ids, entryID{kind, name})
		}
	}
	appendIDs(variableKind, needs.Vars)
	appendIDs(secretKind, needs.Secrets)
	appendIDs(connectionKind, needs.Conns)
	return ids
}
