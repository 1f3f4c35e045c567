package store

import (
	"context"
	"database/sql"
	"strings"
	"sync"
)

// SQLite takes several times longer to prepare a small query than to run it, and its driver, unlike
// PostgreSQL's, has no statement cache.

// maxCachedStatements limits the size of each statement cache.
const maxCachedStatements = 256

// isCacheable excludes the later pages of a listing, each of which has distinct SQL.
func isCacheable(query string, cachedCount int) bool {
	return cachedCount < maxCachedStatements && strings.Count(query, " OFFSET ") == strings.Count(query, " OFFSET 0")
}

// cachingReader is a querier that caches prepared statements. Closing db closes them.
type cachingReader struct {
	db         *sql.DB
	mutex      sync.Mutex
	statements map[string]*sql.Stmt
}

func (p *cachingReader) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	p.mutex.Lock()
	stmt, count := p.statements[query], len(p.statements)
	p.mutex.Unlock()
	if stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	if !isCacheable(query, count) {
		return p.db.QueryContext(ctx, query, args...)
	}
	stmt, err := p.db.PrepareContext(ctx, query) //nolint:sqlclosecheck // It is kept.
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	if p.statements == nil {
		p.statements = map[string]*sql.Stmt{}
	}
	p.statements[query] = stmt
	p.mutex.Unlock()
	return stmt.QueryContext(ctx, args...)
}

// cachingTxReader is the querier of a transaction. It caches prepared statements and ignores cancellation.
type cachingTxReader struct{ tx *Tx }

func (p cachingTxReader) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if p.tx.prepared[query] == nil && !isCacheable(query, len(p.tx.prepared)) {
		return uncancellableConn{p.tx.conn}.QueryContext(ctx, query, args...)
	}
	stmt, err := p.tx.prepare(query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(context.WithoutCancel(ctx), args...)
}
