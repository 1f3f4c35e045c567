package controller

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// webhookReceiver applies each delivery of a webhook once. The receipt of a delivery is committed with its effect.
type webhookReceiver struct {
	*shared
	assets  *assetManager
	trigger *runTrigger
}

func (r *webhookReceiver) deliverWebhook(ctx context.Context, req request.DeliverWebhook) (delivery request.WebhookDelivery, err error) {
	var body bytes.Buffer
	if len(req.Body) > 0 && json.Compact(&body, req.Body) != nil {
		return delivery, errcode.Invalid("body", "it must be JSON")
	}
	receipt := &store.WebhookReceipt{
		Webhook: req.Webhook, KeyDigest: computeDigest([]byte(req.IdempotencyKey)),
		BodyDigest: computeDigest(body.Bytes()), Created: r.now(),
	}
	if req.IdempotencyKey != "" {
		earlier, err := r.cfg.Store.GetWebhookReceipt(ctx, req.Webhook, receipt.KeyDigest)
		switch {
		case err == nil && earlier.BodyDigest != receipt.BodyDigest:
			return delivery, errcode.New(errcode.ErrConflict, "an earlier delivery had the same idempotency key and another body")
		case err == nil:
			return request.WebhookDelivery{EventID: earlier.EventID, DagID: earlier.DagID, RunID: earlier.RunID, IsDuplicate: true}, nil
		case !errors.Is(err, errcode.ErrNotFound):
			return delivery, err
		}
	}
	writeReceipt := func(tx *store.Tx) error {
		if req.IdempotencyKey == "" {
			return nil
		}
		return tx.AddWebhookReceipt(receipt)
	}
	if req.URI != "" {
		partitioning, err := r.cfg.Store.GetAssetPartitioning(ctx, req.URI)
		if err != nil {
			return delivery, err
		}
		post := request.PostEvent{URI: req.URI, Partition: findPartitionField(partitioning, body.Bytes()), Extra: body.Bytes()}
		delivery.EventID, err = r.assets.postEventWith(ctx, post, func(tx *store.Tx, event *store.Event) error {
			receipt.EventID = event.ID
			return writeReceipt(tx)
		})
		return delivery, err
	}
	trigger := request.Trigger{DagID: req.DagID, Params: body.Bytes()}
	if req.IgnoresUnknownFields {
		if trigger.Params, err = r.selectParams(ctx, req.DagID, body.Bytes()); err != nil {
			return delivery, err
		}
	}
	created, err := r.trigger.createManualRun(ctx, getActorName(ctx), trigger, func(tx *store.Tx, run *store.Run) error {
		receipt.DagID = run.DagID
		receipt.RunID = run.RunID
		return writeReceipt(tx)
	})
	return request.WebhookDelivery{DagID: created.Record.DagID, RunID: created.Record.RunID}, err
}

// selectParams returns the fields of the JSON object body that are params of the dag dagID.
func (r *webhookReceiver) selectParams(ctx context.Context, dagID string, body json.RawMessage) (json.RawMessage, error) {
	_, version, err := r.findDeclaredDag(ctx, dagID)
	if err != nil || len(body) == 0 {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil {
		return nil, errcode.Invalid("body", "it must be a JSON object")
	}
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
		return !slices.ContainsFunc(version.Params, func(p ir.Param) bool { return p.Name == name })
	})
	return json.Marshal(fields)
}
