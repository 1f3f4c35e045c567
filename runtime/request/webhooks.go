package request

import (
	"encoding/json"

	"dagc/runtime/auth"
)

// DeliverWebhook posts an event of the asset URI, or else triggers the dag DagID, for an authenticated delivery. If the
// webhook has already accepted IdempotencyKey, it changes nothing and replies as it did then.
type DeliverWebhook struct {
	withReply[WebhookDelivery]
	Webhook        string `json:"webhook"`
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	URI            string `json:"uri,omitempty"`
	DagID          string `json:"dag_id,omitempty"`
	// Body is the event's output, or the run's params. It may be empty. Its field `partition` names the partition of an event.
	Body json.RawMessage `json:"body,omitempty"`
	// IgnoresUnknownFields is as in store.Webhook.
	IgnoresUnknownFields bool `json:"ignore_unknown_fields,omitempty"`
}

var _ = register[DeliverWebhook]()

// Declare implements Request.
func (r DeliverWebhook) Declare() Declaration {
	if r.URI != "" {
		return newAudited("DeliverWebhook", auth.PostAssetEvent, auth.Target{Name: r.URI})
	}
	return newAudited("DeliverWebhook", auth.TriggerRun, auth.Target{DagID: r.DagID})
}

// WebhookDelivery identifies the event or the run that a delivery created.
type WebhookDelivery struct {
	EventID int64  `json:"event_id,omitempty"`
	DagID   string `json:"dag_id,omitempty"`
	RunID   string `json:"dag_run_id,omitempty"`
	// IsDuplicate is true if an earlier delivery with the same idempotency key created it.
	IsDuplicate bool `json:"is_duplicate"`
}
