package api

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/runtime/web"
)

// webhookHandlers implements the routes for webhooks and watchers, which Airflow does not have.
type webhookHandlers struct{ *API }

func (a webhookHandlers) addWebhookRoutes() {
	a.addJSONRoute(newRoute("GET", "/assets/watchers", "get_asset_watchers", auth.Read), a.listWatchers)
	a.addJSONRoute(newRoute("GET", "/webhooks", "get_webhooks", auth.ReadWebhooks), a.listWebhooks)
	a.addJSONRoute(newRoute("POST", "/webhooks", "create_webhook", auth.CreateWebhook).withCreatedStatus(), a.createWebhook)
	a.addNoContentRoute(newRoute("DELETE", "/webhooks/{webhook_name}", "delete_webhook", auth.DeleteWebhook), func(ctx context.Context, in *WebhookPath) error {
		return a.svc.Webhooks().DeleteWebhook(ctx, in.Name)
	})
	// The service authenticates a delivery with the webhook's own credential.
	a.addJSONRoute(newRoute("POST", "/webhooks/{webhook_name}/deliveries", "deliver_webhook", noAuthRequired), a.deliverWebhook)
}

// WebhookPath is the path parameter of a webhook.
type WebhookPath struct {
	Name string `path:"webhook_name"`
}

type watcherCollectionResponse struct {
	Watchers []service.Watcher `json:"watchers"`
	Total
}

func (a webhookHandlers) listWatchers(ctx context.Context, in *struct {
	Paging
	URI   string `query:"uri"`
	DagID string `query:"dag_id"`
}) (watcherCollectionResponse, error) {
	watchers, err := a.svc.Assets().ListWatchers(ctx, store.WatcherFilter{URI: in.URI, DagID: in.DagID})
	return watcherCollectionResponse{store.Paginate(watchers, in.toPage()), Total{len(watchers)}}, err
}

type webhookCollectionResponse struct {
	Webhooks []store.Webhook `json:"webhooks"`
	Total
}

func (a webhookHandlers) listWebhooks(ctx context.Context, in *struct{ Paging }) (webhookCollectionResponse, error) {
	webhooks, err := a.svc.Webhooks().ListWebhooks(ctx)
	return webhookCollectionResponse{append([]store.Webhook{}, store.Paginate(webhooks, in.toPage())...), Total{len(webhooks)}}, err
}

type webhookBody struct {
	Name                 string `json:"name"`
	URI                  string `json:"uri,omitempty" doc:"The asset whose events it posts."`
	DagID                string `json:"dag_id,omitempty" doc:"The dag that it triggers."`
	SecretName           string `json:"hmac_secret,omitempty" doc:"The name of the secret that signs its deliveries, instead of a token."`
	IgnoresUnknownFields bool   `json:"ignore_unknown_fields,omitempty" doc:"Drop the fields of a body that are not params of the dag."`
}

type createdWebhookResponse struct {
	store.Webhook
	Token string `json:"token,omitempty" doc:"It is shown only now."`
}

func (a webhookHandlers) createWebhook(ctx context.Context, in *struct{ Body webhookBody }) (createdWebhookResponse, error) {
	body := in.Body
	webhook := store.Webhook{Name: body.Name, URI: body.URI, DagID: body.DagID, SecretName: body.SecretName, IgnoresUnknownFields: body.IgnoresUnknownFields}
	token, err := a.svc.Webhooks().CreateWebhook(ctx, &webhook)
	return createdWebhookResponse{webhook, token}, err
}

// deliveryInput keeps the request, since a signature covers the exact bytes of a body that may be empty.
type deliveryInput struct {
	WebhookPath
	request *http.Request
}

// Resolve implements huma.Resolver.
func (in *deliveryInput) Resolve(c huma.Context) []error {
	in.request, _ = humago.Unwrap(c)
	return nil
}

func (a webhookHandlers) deliverWebhook(ctx context.Context, in *deliveryInput) (request.WebhookDelivery, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, in.request.Body, web.MaxBodyBytes))
	if err != nil {
		return request.WebhookDelivery{}, newBodyTooLargeError()
	}
	return a.svc.Webhooks().DeliverCall(ctx, &service.WebhookCall{Name: in.Name, RemoteAddr: in.request.RemoteAddr, Header: in.request.Header, Body: body})
}

func newBodyTooLargeError() *problem {
	return newProblem(http.StatusRequestEntityTooLarge, "the request body is incomplete or exceeds the limit of %d bytes", web.MaxBodyBytes)
}
