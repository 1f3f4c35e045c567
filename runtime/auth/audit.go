package auth

import (
	"context"
	"errors"
	"time"

	"dagc/runtime/store"
)

// Target identifies what an operation changed. It must not contain a secret.
type Target = store.AuditTarget

// ErrUnchanged is returned by the callback of WriteAudited if it changed nothing, so that no audit entry is written.
var ErrUnchanged = errors.New("nothing has changed")

// WriteAudited authorizes op for the actor in ctx, and runs change in one transaction with the audit entry. change may
// fill in target.
func WriteAudited(ctx context.Context, s *store.Store, op Operation, target *Target, change func(*store.Tx) error) error {
	if err := Authorize(ctx, op); err != nil {
		return err
	}
	err := s.Write(ctx, func(tx *store.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		return tx.AddAuditEntries(NewAuditEntry(ctx, op, *target))
	})
	if errors.Is(err, ErrUnchanged) {
		return nil
	}
	return err
}

// NewAuditEntry returns an audit entry for op on target, by the actor in ctx, at the current time.
func NewAuditEntry(ctx context.Context, op Operation, target Target) *store.AuditEntry {
	actor := ActorFromContext(ctx)
	return &store.AuditEntry{At: time.Now(), User: actor.Name, Via: string(actor.Via), Address: actor.Address, Operation: string(op), AuditTarget: target}
}

// ListAuditEntries returns a page of the audit log, the newest first.
func (a *Auth) ListAuditEntries(ctx context.Context, f store.AuditFilter) (store.Listing[store.AuditEntry], error) {
	if err := Authorize(ctx, ReadAudit); err != nil {
		return store.Listing[store.AuditEntry]{}, err
	}
	return a.store.ListAuditEntries(ctx, f)
}
