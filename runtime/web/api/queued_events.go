package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// AssetPath names an asset.
type AssetPath struct {
	AssetID int64 `path:"asset_id" minimum:"1"`
}

// QueueQuery limits an operation to the older queued events.
type QueueQuery struct {
	Before time.Time `query:"before"`
}

// queueSelection selects queued events. A zero field matches all.
type queueSelection struct {
	dagID   string
	assetID int64
	before  time.Time
}

type (
	assetQueueRequest struct {
		AssetPath
		QueueQuery
	}
	dagQueueRequest struct {
		DagPath
		QueueQuery
	}
	dagAssetQueueRequest struct {
		DagPath
		AssetPath
		QueueQuery
	}
)

func (a assetHandlers) addQueueRoutes() {
	a.addQueueRoutePair("/assets/{asset_id}/queuedEvents", "asset_queued_events", a.listQueuedEvents,
		func(in *assetQueueRequest) queueSelection { return queueSelection{"", in.AssetID, in.Before} })
	a.addQueueRoutePair("/dags/{dag_id}/assets/queuedEvents", "dag_asset_queued_events", a.listQueuedEvents,
		func(in *dagQueueRequest) queueSelection { return queueSelection{in.DagID, 0, in.Before} })
	a.addQueueRoutePair("/dags/{dag_id}/assets/{asset_id}/queuedEvents", "dag_asset_queued_event", a.getQueuedEvent,
		func(in *dagAssetQueueRequest) queueSelection { return queueSelection{in.DagID, in.AssetID, in.Before} })
}

// addQueueRoutePair adds the routes that read and delete the queued events at path.
func (a assetHandlers) addQueueRoutePair[In, Out any](
	path, idSuffix string, read func(context.Context, queueSelection) (Out, error), getSelection func(*In) queueSelection,
) {
	a.addJSONRoute(newRoute("GET", path, "get_"+idSuffix, auth.Read), func(ctx context.Context, in *In) (Out, error) {
		return read(ctx, getSelection(in))
	})
	a.addNoContentRoute(newRoute("DELETE", path, "delete_"+idSuffix, auth.DeleteQueuedEvents), func(ctx context.Context, in *In) error {
		return a.deleteQueuedEvents(ctx, getSelection(in))
	})
}

type queuedEventResponse struct {
	DagID     string    `json:"dag_id"`
	DagName   string    `json:"dag_display_name"`
	AssetID   int64     `json:"asset_id"`
	Timestamp time.Time `json:"created_at"`
}

type queuedEventCollectionResponse struct {
	Events []queuedEventResponse `json:"queued_events"`
	Total
}

// findQueuedEvents returns, as Airflow does, one entry for each dag and asset: its oldest queued event. uri is that
// of the selected asset, if there is one.
func (a assetHandlers) findQueuedEvents(ctx context.Context, selection queueSelection) (_ []queuedEventResponse, uri string, _ error) {
	if selection.assetID != 0 {
		asset, err := a.getAsset(ctx, selection.assetID)
		if err != nil {
			return nil, "", err
		}
		uri = asset.URI
	}
	queued, err := a.svc.Assets().ListQueuedAssets(ctx, store.QueueFilter{DagID: selection.dagID, URI: uri, Before: selection.before})
	events := mapSlice(queued, func(q store.QueuedAsset) queuedEventResponse {
		return queuedEventResponse{q.DagID, q.DagID, q.AssetID, q.Since}
	})
	return events, uri, cmp.Or(err, a.requireDag(ctx, selection.dagID))
}

func newNotQueuedError() error { return newProblem(http.StatusNotFound, "no such event is queued") }

func (a assetHandlers) listQueuedEvents(ctx context.Context, selection queueSelection) (queuedEventCollectionResponse, error) {
	events, _, err := a.findQueuedEvents(ctx, selection)
	return queuedEventCollectionResponse{events, Total{len(events)}}, err
}

func (a assetHandlers) getQueuedEvent(ctx context.Context, selection queueSelection) (queuedEventResponse, error) {
	events, _, err := a.findQueuedEvents(ctx, selection)
	if len(events) == 0 {
		return queuedEventResponse{}, cmp.Or(err, newNotQueuedError())
	}
	return events[0], err
}

func (a assetHandlers) deleteQueuedEvents(ctx context.Context, selection queueSelection) error {
	events, uri, err := a.findQueuedEvents(ctx, selection)
	if err != nil || len(events) == 0 {
		return cmp.Or(err, newNotQueuedError())
	}
	dagIDs := slices.Compact(mapSlice(events, func(event queuedEventResponse) string { return event.DagID }))
	return a.sendRequest(ctx, request.DeleteQueuedEvents{DagIDs: dagIDs, URI: uri, Before: selection.before})
}
