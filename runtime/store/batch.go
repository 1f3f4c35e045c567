package store

import (
	"context"
	"sync"
)

// Batch groups concurrent writes into one commit.
type Batch struct {
	store *Store
	// commitMu is held while one group is written and the next accumulates.
	commitMu sync.Mutex
	mu       sync.Mutex
	next     *commitGroup
}

type commitGroup struct {
	changes []func(*Tx) error
	done    chan struct{}
	err     error
}

// NewBatch returns a batch of writes to the store.
func (s *Store) NewBatch() *Batch { return &Batch{store: s} }

// Write is like Store.Write, except that the changes in one commit share its error and use the ctx of the
// first.
func (b *Batch) Write(ctx context.Context, change func(*Tx) error) error {
	b.mu.Lock()
	isLeader := b.next == nil
	if isLeader {
		b.next = &commitGroup{done: make(chan struct{})}
	}
	g := b.next
	g.changes = append(g.changes, change)
	b.mu.Unlock()
	if isLeader {
		b.commit(ctx, g)
	}
	<-g.done
	return g.err
}

func (b *Batch) commit(ctx context.Context, g *commitGroup) {
	defer close(g.done)
	b.commitMu.Lock()
	defer b.commitMu.Unlock()
	// The group accepts changes until the store's write lock is acquired.
	closeGroup := sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.next = nil
	})
	defer closeGroup()
	g.err = b.store.Write(ctx, func(tx *Tx) error {
		closeGroup()
		for _, change := range g.changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		return nil
	})
}
