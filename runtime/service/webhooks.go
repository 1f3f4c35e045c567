package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

const (
	maxWebhookNameBytes   = 100
	webhookNameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
)

// Webhooks manages the endpoints through which other systems post an event or trigger a dag.
type Webhooks struct{ svc *Service }

// Webhooks returns the operations on webhooks.
func (s *Service) Webhooks() Webhooks { return Webhooks{s} }

// ListWebhooks returns the webhooks by name.
func (w Webhooks) ListWebhooks(ctx context.Context) ([]store.Webhook, error) {
	if err := auth.Authorize(ctx, auth.ReadWebhooks); err != nil {
		return nil, err
	}
	return w.svc.store.ListWebhooks(ctx)
}

// CreateWebhook stores webhook, and sets its TokenHash, CreatedBy and Created. The token is empty for a webhook with a
// SecretName, and cannot be retrieved later.
func (w Webhooks) CreateWebhook(ctx context.Context, webhook *store.Webhook) (token string, err error) {
	if err := auth.Authorize(ctx, auth.CreateWebhook); err != nil {
		return "", err
	}
	if err := w.validateWebhook(ctx, webhook); err != nil {
		return "", err
	}
	if webhook.SecretName == "" {
		token, webhook.TokenHash = auth.NewWebhookToken()
	}
	webhook.CreatedBy = auth.ActorFromContext(ctx).Name
	webhook.Created = w.svc.clock.Now()
	target := &auth.Target{Name: webhook.Name, DagID: webhook.DagID, Detail: webhook.URI}
	return token, auth.WriteAudited(ctx, w.svc.store, auth.CreateWebhook, target, func(tx *store.Tx) error {
		if _, err := tx.GetWebhook(ctx, webhook.Name); err == nil {
			return errcode.New(errcode.ErrConflict, "the webhook `%s` exists; delete it first", webhook.Name)
		} else if !errors.Is(err, errcode.ErrNotFound) {
			return err
		}
		return tx.AddWebhook(webhook)
	})
}

func isWebhookName(name string) bool {
	return name != "" && len(name) <= maxWebhookNameBytes && strings.Trim(name, webhookNameCharacters) == ""
}

func (w Webhooks) validateWebhook(ctx context.Context, webhook *store.Webhook) error {
	switch {
	case !isWebhookName(webhook.Name):
		return errcode.Invalid("name", "the name of a webhook has 1 to %d letters, digits, _ and -", maxWebhookNameBytes)
	case (webhook.URI == "") == (webhook.DagID == ""):
		return errcode.New(errcode.ErrInvalid, "a webhook has either an asset or a dag")
	case webhook.IgnoresUnknownFields && webhook.DagID == "":
		return errcode.New(errcode.ErrInvalid, "only the webhook of a dag can ignore unknown fields")
	case ir.IsAlias(webhook.URI):
		return errcode.Invalid("uri", "%s is an alias, whose events come only from tasks", webhook.URI)
	}
	if webhook.SecretName != "" {
		if secret, err := w.getSecret(ctx, webhook); err != nil {
			return err
		} else if secret == "" {
			return errcode.New(errcode.ErrNotFound, "the secret `%s` is missing or empty; store it with `dagc secrets set`", webhook.SecretName)
		}
	}
	if webhook.DagID != "" {
		_, err := w.svc.store.GetDag(ctx, webhook.DagID)
		if errors.Is(err, errcode.ErrNotFound) {
			return errcode.New(errcode.ErrNotFound, "there is no dag `%s`", webhook.DagID)
		}
		return err
	}
	assets, err := w.svc.store.ListAssets(ctx, store.AssetFilter{URI: webhook.URI})
	if err == nil && assets.Total == 0 {
		return errcode.New(errcode.ErrNotFound, "no dag updates or is scheduled on the asset %q", webhook.URI)
	}
	return err
}

func (w Webhooks) getSecret(ctx context.Context, webhook *store.Webhook) (string, error) {
	values, err := w.svc.vault.Lookup(auth.WithDag(ctx, webhook.DagID), ir.Needs{Secrets: []string{webhook.SecretName}})
	return values.Secrets[webhook.SecretName], err
}

// DeleteWebhook deletes the webhook name, which revokes its credential.
func (w Webhooks) DeleteWebhook(ctx context.Context, name string) error {
	err := auth.WriteAudited(ctx, w.svc.store, auth.DeleteWebhook, &auth.Target{Name: name}, func(tx *store.Tx) error {
		if !isWebhookName(name) {
			return errcode.ErrNotFound
		}
		return tx.DeleteWebhook(name)
	})
	if errors.Is(err, errcode.ErrNotFound) {
		return errcode.New(errcode.ErrNotFound, "there is no webhook `%s`", name)
	}
	return err
}

// WebhookCall is an HTTP request to the webhook Name that has not been authenticated.
type WebhookCall struct {
	Name, RemoteAddr string
	Header           http.Header
	Body             []byte
}

// DeliverCall authenticates call with the credential of its webhook, and posts its event or triggers its dag.
func (w Webhooks) DeliverCall(ctx context.Context, call *WebhookCall) (delivery request.WebhookDelivery, err error) {
	webhook, key, err := w.authenticateCall(ctx, call)
	if err != nil {
		return delivery, err
	}
	body := bytes.TrimSpace(bytes.TrimPrefix(call.Body, []byte("\uFEFF")))
	if len(body) > 0 && (!json.Valid(body) || !utf8.Valid(body)) {
		return delivery, errcode.Invalid("body", "it must be empty, or JSON in UTF-8")
	}
	ctx = auth.WithActor(ctx, auth.NewWebhookActor(webhook.Name, call.RemoteAddr))
	return request.Do(ctx, w.svc, "", request.DeliverWebhook{
		Webhook: webhook.Name, IdempotencyKey: key, URI: webhook.URI, DagID: webhook.DagID,
		Body: body, IgnoresUnknownFields: webhook.IgnoresUnknownFields,
	})
}

func (w Webhooks) authenticateCall(ctx context.Context, call *WebhookCall) (webhook *store.Webhook, idempotencyKey string, err error) {
	if !isWebhookName(call.Name) {
		return nil, "", auth.ErrBadWebhookCredential
	}
	if webhook, err = w.svc.store.GetWebhook(ctx, call.Name); errors.Is(err, errcode.ErrNotFound) {
		return nil, "", auth.ErrBadWebhookCredential
	} else if err != nil {
		return nil, "", err
	}
	if webhook.SecretName == "" {
		idempotencyKey, err = auth.VerifyWebhookToken(call.Header, webhook.TokenHash)
		return webhook, idempotencyKey, err
	}
	secret, err := w.getSecret(ctx, webhook)
	if err != nil {
		return nil, "", err
	} else if secret == "" {
		return nil, "", fmt.Errorf("the secret `%s` of the webhook `%s` is missing or empty", webhook.SecretName, webhook.Name)
	}
	idempotencyKey, err = auth.VerifyWebhookSignature(call.Header, call.Body, secret, w.svc.clock.Now())
	return webhook, idempotencyKey, err
}
