package store

import (
	"context"
	"time"
)

// Webhook is an HTTP endpoint that posts the events of one asset, or triggers one dag.
type Webhook struct {
	Name string `json:"name"`
	// Exactly one of URI and DagID is set.
	URI   string `json:"uri,omitempty"`
	DagID string `json:"dag_id,omitempty"`
	// IgnoresUnknownFields drops the fields of a body that are not params of DagID, instead of rejecting them.
	IgnoresUnknownFields bool `json:"ignore_unknown_fields,omitempty"`
	// SecretName names the vault secret that signs each delivery. If it is empty, TokenHash is the digest of the
	// bearer token that each delivery carries.
	SecretName string    `json:"hmac_secret,omitempty"`
	TokenHash  string    `json:"-"`
	CreatedBy  string    `json:"created_by"`
	Created    time.Time `json:"created_at"`
}

const webhookColumns = `name, uri, dag_id, ignores_unknown_fields, secret_name, token_hash, created_by, created_at`

func (w *Webhook) fields() []any {
	return []any{&w.Name, &w.URI, &w.DagID, &w.IgnoresUnknownFields, &w.SecretName, &w.TokenHash, &w.CreatedBy, unixMicros{&w.Created}}
}

// ListWebhooks returns every webhook, by name.
func (q Queries) ListWebhooks(ctx context.Context) ([]Webhook, error) {
	return q.queryAll(ctx, (*Webhook).fields, `SELECT `+webhookColumns+` FROM webhooks ORDER BY name`)
}

// GetWebhook returns the webhook name, or ErrNotFound.
func (q Queries) GetWebhook(ctx context.Context, name string) (*Webhook, error) {
	return q.queryOne(ctx, (*Webhook).fields, `SELECT `+webhookColumns+` FROM webhooks WHERE name = ?`, name)
}

// AddWebhook records w, whose name must be new.
func (tx *Tx) AddWebhook(w *Webhook) error {
	_, err := tx.exec(`INSERT INTO webhooks (`+webhookColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		w.Name, w.URI, w.DagID, w.IgnoresUnknownFields, w.SecretName, w.TokenHash, w.CreatedBy, unixMicros{&w.Created})
	return err
}

// DeleteWebhook deletes the webhook name, or returns ErrNotFound. Its receipts remain, so that a webhook that is
// created again with a new credential accepts no delivery twice.
func (tx *Tx) DeleteWebhook(name string) error {
	return tx.execExpectingRow("webhook", `DELETE FROM webhooks WHERE name = ?`, name)
}

// WebhookReceipt records a delivery that had an idempotency key.
type WebhookReceipt struct {
	Webhook, KeyDigest, BodyDigest string
	// EventID, or else DagID and RunID, identify what the delivery created.
	EventID      int64
	DagID, RunID string
	Created      time.Time
}

// GetWebhookReceipt returns the receipt of the delivery to webhook with keyDigest, or ErrNotFound.
func (q Queries) GetWebhookReceipt(ctx context.Context, webhook, keyDigest string) (*WebhookReceipt, error) {
	return q.queryOne(ctx, func(r *WebhookReceipt) []any {
		return []any{&r.Webhook, &r.KeyDigest, &r.BodyDigest, &r.EventID, &r.DagID, &r.RunID, unixMicros{&r.Created}}
	}, `SELECT webhook, key_digest, body_digest, event_id, dag_id, run_id, created_at FROM webhook_receipts
		WHERE webhook = ? AND key_digest = ?`, webhook, keyDigest)
}

// AddWebhookReceipt records r.
func (tx *Tx) AddWebhookReceipt(r *WebhookReceipt) error {
	_, err := tx.exec(`INSERT INTO webhook_receipts (webhook, key_digest, body_digest, event_id, dag_id, run_id, created_at)
		VALUES (?, ?, ?, ?, ?, ?, ?)`, r.Webhook, r.KeyDigest, r.BodyDigest, r.EventID, r.DagID, r.RunID, unixMicros{&r.Created})
	return err
}
