package controller

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// writeBatch contains the writes of one transaction. Their inputs must be read and encrypted beforehand, since the
// vault may itself have to write.
type writeBatch []func(*store.Tx) error

func (w *writeBatch) add(write func(*store.Tx) error) { *w = append(*w, write) }

func (w writeBatch) apply(tx *store.Tx) error {
	for _, write := range w {
		if err := write(tx); err != nil {
			return err
		}
	}
	return nil
}

// commit executes the writes w, if there are any, in one transaction with the audit entries of the current request.
func (s *shared) commit(ctx context.Context, w ...func(*store.Tx) error) error {
	if len(w) == 0 {
		return nil
	}
	return s.cfg.Store.Write(ctx, writeBatch(append(w, s.writeAuditEntries)).apply)
}

// commitChange commits write, and then calls notifyChanged for ref.
func (s *shared) commitChange(ctx context.Context, ref request.RunRef, write func(*store.Tx) error) error {
	err := s.commit(ctx, write)
	if err == nil {
		s.notifyChanged(ref)
	}
	return err
}

// newAuditEntries returns the audit entries of req, which the actor in ctx has sent.
func newAuditEntries(ctx context.Context, req request.Request) (entries []*store.AuditEntry) {
	declaration := req.Declare()
	for _, target := range declaration.AuditTargets {
		entries = append(entries, auth.NewAuditEntry(ctx, declaration.Operation, target))
	}
	return entries
}

// updateAuditTarget calls update for each audit entry of the current request, to add values that are known only once
// it is applied.
func (s *shared) updateAuditTarget(update func(*auth.Target)) {
	for _, entry := range s.auditEntries {
		update(&entry.AuditTarget)
	}
}

// writeAuditEntries is the last write of a request's transaction.
func (s *shared) writeAuditEntries(tx *store.Tx) error {
	return tx.AddAuditEntries(s.auditEntries...)
}
