package controller

import (
	"context"

	"dagc/runtime/request"
	"dagc/runtime/store"
)

func (m *assetManager) deleteQueuedEvents(ctx context.Context, req request.DeleteQueuedEvents) error {
	var writes writeBatch
	for _, dagID := range req.DagIDs {
		if _, err := m.findDag(ctx, dagID); err != nil {
			return err
		}
		writes.add(func(tx *store.Tx) error {
			return tx.DeleteQueuedEvents(store.QueueFilter{DagID: dagID, URI: req.URI, Before: req.Before})
		})
	}
	err := m.commit(ctx, writes...)
	m.publishChange(request.RunRef{})
	return err
}
