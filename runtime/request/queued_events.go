package request

import (
	"time"

	"dagc/runtime/auth"
)

// DeleteQueuedEvents discards the asset events that wait for a run of DagIDs, so that they start none.
type DeleteQueuedEvents struct {
	withReply[Done]
	DagIDs []string `json:"dag_ids"`
	// URI is empty for every asset.
	URI string `json:"uri,omitempty"`
	// Before, unless it is zero, keeps the events from that time on.
	Before time.Time `json:"before,omitzero"`
}

var _ = register[DeleteQueuedEvents]()

// Declare implements Request.
func (r DeleteQueuedEvents) Declare() Declaration {
	targets := make([]auth.Target, len(r.DagIDs))
	for i, dagID := range r.DagIDs {
		targets[i] = auth.Target{DagID: dagID, Name: r.URI}
	}
	return newAudited("DeleteQueuedEvents", auth.DeleteQueuedEvents, targets...)
}
