package auth

import (
	"context"
	"errors"
	"sync"
	"time"

	"dagc/runtime/store"
)

// tokenLookup lets concurrent requests with one token share a query. A request shares only a query that begins after
// it has arrived, so a revocation still has immediate effect. The zero value is ready to use.
type tokenLookup struct {
	mu sync.Mutex
	// latest contains, by hash, the last unfinished query.
	latest map[string]*tokenQuery
}

type tokenQuery struct {
	// hasBegun is guarded by tokenLookup.mu.
	hasBegun bool
	// done is closed once tokens and err are set.
	done   chan struct{}
	tokens []store.Token
	err    error
}

// listTokens returns the unexpired token with hash, or none. The caller must not modify the slice.
func (l *tokenLookup) listTokens(ctx context.Context, db *store.Store, hash string) ([]store.Token, error) {
	query, previous, isNew := l.joinQuery(hash)
	if isNew {
		if previous != nil {
			<-previous.done
		}
		l.beginQuery(query)
		query.tokens, query.err = db.ListTokens(ctx, store.TokenFilter{Hash: hash}, time.Now())
		l.endQuery(hash, query)
	}
	<-query.done
	if errors.Is(query.err, context.Canceled) && ctx.Err() == nil { // The request that ran the query was cancelled.
		return l.listTokens(ctx, db, hash)
	}
	return query.tokens, query.err
}

// joinQuery returns a query for hash that has not begun. If it is new, the caller must run it after previous.
func (l *tokenLookup) joinQuery(hash string) (query, previous *tokenQuery, isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if previous = l.latest[hash]; previous != nil && !previous.hasBegun {
		return previous, nil, false
	}
	if l.latest == nil {
		l.latest = map[string]*tokenQuery{}
	}
	query = &tokenQuery{done: make(chan struct{})}
	l.latest[hash] = query
	return query, previous, true
}

func (l *tokenLookup) beginQuery(query *tokenQuery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	query.hasBegun = true
}

func (l *tokenLookup) endQuery(hash string, query *tokenQuery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest[hash] == query {
		delete(l.latest, hash)
	}
	close(query.done)
}
