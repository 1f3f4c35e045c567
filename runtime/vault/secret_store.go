package vault

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
)

const (
	// cacheTTL is how long a response of a SecretStore is reused, also one that the entry does not exist.
	cacheTTL = 30 * time.Second
	// fetchTimeout includes the wait for one of the maxConcurrentFetches slots.
	fetchTimeout         = 20 * time.Second
	maxConcurrentFetches = 16
)

// SecretStore is an external source of variables, secrets and connections. It must be safe for concurrent use.
type SecretStore interface {
	// Fetch returns the text of an entry, whose kind is "variable", "secret" or "connection". It returns false only
	// if the store has responded that the entry does not exist. Its errors must not contain the text.
	Fetch(ctx context.Context, kind, name string) (text string, exists bool, err error)
}

// SetSecretStore makes v look up each entry in secretStore, after the environment and before the database. It must be
// called before any other use of v.
func (v *Vault) SetSecretStore(secretStore SecretStore) {
	v.external = &cachedStore{store: secretStore, slots: semaphore.NewWeighted(maxConcurrentFetches), responses: Snapshot{}}
}

// fetchEntry returns the secret store's response for id, from the Snapshot in ctx if that has one. Without a secret
// store, no entry exists.
func (v *Vault) fetchEntry(ctx context.Context, id entryID) response {
	if v.external == nil {
		return response{}
	}
	if prefetched, ok := snapshotFromContext(ctx)[id]; ok {
		return prefetched
	}
	if problem := findNameProblem(id.name, v.policy.HasTeams()); problem != "" {
		return response{err: fmt.Errorf("the %s %q cannot be looked up in the secret store: its name %s", id.kind, id.name, problem)}
	}
	return v.external.getResponse(ctx, id)
}

// findNameProblem returns why name could address another entry or be parsed as an option, or "".
func findNameProblem(name string, hasTeams bool) string {
	isRelative := func(segment string) bool { return segment == "" || segment == "." || segment == ".." }
	switch {
	case slices.ContainsFunc(strings.Split(name, "/"), isRelative):
		return "has a path segment that is empty, `.` or `..`"
	case hasTeams && strings.Contains(name, "/"):
		return "contains `/`, which could address the path of a team"
	case strings.HasPrefix(name, "-"):
		return "starts with `-`"
	case strings.ContainsFunc(name, unicode.IsControl) || name != strings.TrimSpace(name):
		return "contains a control character, or starts or ends with whitespace"
	}
	return ""
}

// cachedStore adds a cache, a timeout and a concurrency limit to a SecretStore. It never caches an error.
type cachedStore struct {
	store SecretStore
	slots *semaphore.Weighted
	calls singleflight.Group

	mu        sync.Mutex
	responses Snapshot
	// nextEviction is when expired responses are next deleted.
	nextEviction time.Time
}

func (c *cachedStore) getResponse(ctx context.Context, id entryID) response {
	c.mu.Lock()
	cached := c.responses[id]
	c.mu.Unlock()
	if cached.isFresh() {
		return cached
	}
	// The callers share one call, so none of them may cancel it.
	call := c.calls.DoChan(id.kind+"/"+id.name, func() (any, error) { return c.fetchResponse(context.WithoutCancel(ctx), id), nil })
	select {
	case result := <-call:
		return result.Val.(response)
	case <-ctx.Done():
		return newErrorResponse(id, ctx.Err())
	}
}

func (c *cachedStore) fetchResponse(ctx context.Context, id entryID) response {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var fetched response
	err := c.slots.Acquire(ctx, 1)
	if err == nil {
		defer c.slots.Release(1)
		fetched.text, fetched.exists, err = c.store.Fetch(ctx, id.kind, id.name)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return newErrorResponse(id, fmt.Errorf("no response within the timeout of %v", fetchTimeout))
	case err != nil:
		return newErrorResponse(id, err)
	case len(fetched.text) > MaxEntryBytes || !utf8.ValidString(fetched.text):
		return newErrorResponse(id, fmt.Errorf("it is not UTF-8 text of at most %d MiB", MaxEntryBytes>>20))
	}
	fetched.expiry = time.Now().Add(cacheTTL)
	c.putResponse(id, fetched)
	return fetched
}

func (c *cachedStore) putResponse(id entryID, fetched response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.nextEviction) {
		maps.DeleteFunc(c.responses, func(_ entryID, r response) bool { return !r.isFresh() })
		c.nextEviction = fetched.expiry
	}
	c.responses[id] = fetched
}

func newErrorResponse(id entryID, cause error) response {
	return response{err: fmt.Errorf("cannot read the %s %q from the secret store: %w", id.kind, id.name, cause)}
}
