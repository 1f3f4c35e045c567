package api

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// assetGroup is the group of every asset. It is Airflow's default group.
const assetGroup = "asset"

// assetHandlers implements the routes for assets.
type assetHandlers struct{ *API }

func (a assetHandlers) addAssetRoutes() {
	a.addRebuildRoutes()
	a.addFilteredRoute(newRoute("GET", "/assets", "get_assets", auth.Read), a.listAssets,
		matchPatterns("name", "uri"), matchPatterns("uri", "uri"), matchAny("uri", "uri", textValue))
	a.addJSONRoute(newRoute("GET", "/assets/{asset_id}", "get_asset", auth.Read), func(ctx context.Context, in *AssetPath) (assetResponse, error) {
		asset, err := a.getAsset(ctx, in.AssetID)
		if err != nil {
			return assetResponse{}, err
		}
		return a.describeAsset(ctx, asset)
	})
	a.addJSONRoute(newRoute("POST", "/assets/{asset_id}/materialize", "materialize_asset", auth.TriggerRun), a.materializeAsset)
	a.addAliasRoutes()
	a.addFilteredRoute(newRoute("GET", "/assets/events", "get_asset_events", auth.Read), a.listEvents,
		matchPatterns("name", "uri"), matchOne("source_map_index", "map_index", integerValue))
	a.addJSONRoute(newRoute("POST", "/assets/events", "create_asset_event", auth.PostAssetEvent), a.postEvent)
	a.addJSONRoute(newRoute("GET", runPath+"/upstreamAssetEvents", "get_upstream_asset_events", auth.Read), func(ctx context.Context, in *RunPath) (assetEventCollectionResponse, error) {
		run, err := a.svc.FindRun(ctx, in.DagID, in.RunID)
		if err != nil {
			return assetEventCollectionResponse{}, err
		}
		return a.findEvents(ctx, store.EventFilter{ConsumedBy: run.Record.ID, OldestFirst: true})
	})
	a.addQueueRoutes()
	a.addPartitionRoutes()
}

type assetResponse struct {
	ID        int64              `json:"id"`
	Name      string             `json:"name" doc:"Its URI."`
	URI       string             `json:"uri"`
	Group     string             `json:"group"`
	Created   time.Time          `json:"created_at"`
	Updated   time.Time          `json:"updated_at"`
	Consumers []assetReference   `json:"scheduled_dags"`
	Producers []assetReference   `json:"producing_tasks"`
	Readers   []assetReference   `json:"consuming_tasks"`
	Aliases   []aliasResponse    `json:"aliases"`
	Watchers  []watcherReference `json:"watchers"`
	Last      *lastAssetEvent    `json:"last_asset_event"`
	Late      bool               `json:"is_late" doc:"Whether it has had no event within its freshness. Airflow has no such field."`
	Freshness *service.Freshness `json:"freshness,omitempty" doc:"Airflow has no such field."`
}

type assetReference struct {
	DagID   string    `json:"dag_id"`
	TaskID  string    `json:"task_id,omitempty"`
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`
}

type watcherReference struct {
	Name      string    `json:"name"`
	TriggerID int       `json:"trigger_id" doc:"Always 0."`
	Created   time.Time `json:"created_date" doc:"That of the asset."`
}

type lastAssetEvent struct {
	Timestamp *time.Time `json:"timestamp"`
}

type assetCollectionResponse struct {
	Assets []assetResponse `json:"assets"`
	Total
}

func (a assetHandlers) describeAsset(ctx context.Context, asset service.Asset) (assetResponse, error) {
	watchers, err := a.svc.Assets().ListWatchers(ctx, store.WatcherFilter{URI: asset.URI})
	created := asset.Created
	return assetResponse{
		ID: asset.ID, Name: asset.URI, URI: asset.URI, Group: assetGroup, Created: created, Updated: cmp.Or(asset.Updated, created),
		Consumers: mapSlice(asset.Consumers, func(dag string) assetReference { return assetReference{dag, "", created, created} }),
		Producers: mapSlice(asset.Producers, func(l store.AssetLink) assetReference { return assetReference{l.DagID, l.Task, created, created} }),
		Readers:   []assetReference{}, Aliases: mapSlice(asset.Aliases, describeAlias),
		Last: &lastAssetEvent{toNullableUTC(asset.Updated)},
		Late: asset.Freshness != nil && asset.Freshness.IsLate, Freshness: asset.Freshness,
		Watchers: mapSlice(watchers, func(w service.Watcher) watcherReference { return watcherReference{Name: w.Name, Created: created} }),
	}, err
}

func (a assetHandlers) getAsset(ctx context.Context, id int64) (service.Asset, error) {
	listing, err := a.svc.Assets().ListAssets(ctx, store.AssetFilter{ID: id})
	return getSingleItem(listing, err, "asset", id)
}

func (a assetHandlers) listAssets(ctx context.Context, in *struct {
	Listing
	DagIDs []string `query:"dag_ids,explode" maxItems:"1000"`
	Active bool     `query:"only_active" default:"true"`
}, conditions store.Conditions) (assetCollectionResponse, error) {
	order, err := parseStoreOrder(ordering[string]{"id": "id", "name": "uri", "uri": "uri", "created_at": "created_at"}, in.OrderBy, "id")
	if err != nil {
		return assetCollectionResponse{}, err
	}
	listing, err := a.svc.Assets().ListAssets(ctx, store.AssetFilter{
		Conditions: conditions, DagIDs: in.DagIDs, Active: in.Active, Order: order, Page: in.toPage(),
	})
	assets, describeErr := tryMapSlice(listing.Items, func(asset service.Asset) (assetResponse, error) { return a.describeAsset(ctx, asset) })
	return assetCollectionResponse{assets, Total{listing.Total}}, cmp.Or(err, describeErr)
}

type assetEventResponse struct {
	ID          int64          `json:"id"`
	AssetID     int64          `json:"asset_id"`
	URI         string         `json:"uri"`
	Name        string         `json:"name"`
	Group       string         `json:"group"`
	Extra       lazyObject     `json:"extra" doc:"What was posted, or the producer's output; under the key output, unless it is an object."`
	TaskID      *string        `json:"source_task_id"`
	DagID       *string        `json:"source_dag_id"`
	RunID       *string        `json:"source_run_id"`
	Index       int            `json:"source_map_index"`
	Runs        []runReference `json:"created_dagruns"`
	Timestamp   time.Time      `json:"timestamp"`
	Partition   *string        `json:"partition_key"`
	LogicalDate *time.Time     `json:"logical_date" doc:"The start of its partition, or else the logical date of its run."`
}

type runReference struct {
	RunID         string     `json:"run_id"`
	DagID         string     `json:"dag_id"`
	LogicalDate   time.Time  `json:"logical_date"`
	Started       time.Time  `json:"start_date"`
	Ended         *time.Time `json:"end_date"`
	State         string     `json:"state"`
	IntervalStart *time.Time `json:"data_interval_start"`
	IntervalEnd   *time.Time `json:"data_interval_end"`
	Partition     *string    `json:"partition_key"`
	IsTriggering  bool       `json:"triggering" doc:"Whether the event is the latest that the run consumed."`
}

type assetEventCollectionResponse struct {
	Events []assetEventResponse `json:"asset_events"`
	Total
}

func (a assetHandlers) describeEvent(ctx context.Context, e service.Event) (assetEventResponse, error) {
	runs, err := tryMapSlice(e.Runs, func(r *service.Run) (runReference, error) {
		latest, err := a.svc.Assets().ListEvents(ctx, store.EventFilter{ConsumedBy: r.Record.ID, OmitOutputs: true, Limit: 1})
		return runReference{
			r.RunID, r.DagID, r.LogicalDate.UTC(), cmp.Or(r.Started, r.Created).UTC(), toNullableUTC(r.Ended), string(toAirflowRunState(r.State)),
			toNullableUTC(r.IntervalStart), toNullableUTC(r.IntervalEnd), nilIfZero(r.Partition), len(latest.Items) > 0 && latest.Items[0].ID == e.ID,
		}, err
	})
	extra := func() (rawObject, error) {
		output, err := a.svc.Assets().GetEventOutput(ctx, e.ID)
		if len(output) > 0 && output[0] != '{' {
			output = slices.Concat([]byte(`{"output":`), output, []byte(`}`))
		}
		return rawObject(output), err
	}
	return assetEventResponse{
		ID: e.ID, AssetID: e.AssetID, URI: cmp.Or(e.ResolvedURI, e.URI), Name: cmp.Or(e.ResolvedURI, e.URI), Group: assetGroup, Extra: extra,
		TaskID: nilIfZero(e.Task), DagID: nilIfZero(e.DagID), RunID: nilIfZero(e.RunID), Index: e.MapIndex, Timestamp: e.At,
		Partition: nilIfZero(e.Partition), LogicalDate: toNullableUTC(e.LogicalDate),
		Runs: runs,
	}, err
}

func (a assetHandlers) findEvents(ctx context.Context, f store.EventFilter) (assetEventCollectionResponse, error) {
	f.OmitOutputs = true
	listing, err := a.svc.Assets().ListEvents(ctx, f)
	events, describeErr := tryMapSlice(listing.Items, func(e service.Event) (assetEventResponse, error) { return a.describeEvent(ctx, e) })
	return assetEventCollectionResponse{events, Total{listing.Total}}, cmp.Or(err, describeErr)
}

func (a assetHandlers) listEvents(ctx context.Context, in *struct {
	Listing
	AssetID   int64     `query:"asset_id" minimum:"1"`
	DagID     string    `query:"source_dag_id"`
	RunID     string    `query:"source_run_id"`
	TaskID    string    `query:"source_task_id"`
	Partition string    `query:"partition_key" maxLength:"250"`
	GTE       time.Time `query:"timestamp_gte"`
	GT        time.Time `query:"timestamp_gt"`
	LTE       time.Time `query:"timestamp_lte"`
	LT        time.Time `query:"timestamp_lt"`
}, conditions store.Conditions) (assetEventCollectionResponse, error) {
	order, err := parseStoreOrder(ordering[string]{
		"id": "id", "timestamp": "id", "source_dag_id": "dag_id", "source_run_id": "run_id", "source_task_id": "task", "source_map_index": "map_index",
	}, in.OrderBy)
	if err != nil {
		return assetEventCollectionResponse{}, err
	}
	return a.findEvents(ctx, store.EventFilter{
		AssetID: in.AssetID, DagID: in.DagID, RunID: in.RunID, Task: in.TaskID, At: newTimeRange(in.GTE, in.GT, in.LTE, in.LT),
		Partition: in.Partition, Conditions: conditions, Order: order, OldestFirst: true, Page: in.toPage(),
	})
}

type assetEventBody struct {
	AssetID   int64     `json:"asset_id" minimum:"1"`
	Extra     rawObject `json:"extra,omitempty"`
	Partition string    `json:"partition_key,omitempty" doc:"Required if the asset has partitions."`
	Access    onlyNull  `json:"access_control,omitzero"`
}

func (a assetHandlers) postEvent(ctx context.Context, in *struct{ Body assetEventBody }) (assetEventResponse, error) {
	asset, err := a.getAsset(ctx, in.Body.AssetID)
	if err != nil {
		return assetEventResponse{}, err
	}
	id, err := request.Do(ctx, a.svc, "", request.PostEvent{URI: asset.URI, Partition: in.Body.Partition, Extra: json.RawMessage(in.Body.Extra)})
	if err != nil {
		return assetEventResponse{}, err
	}
	listing, err := a.svc.Assets().ListEvents(ctx, store.EventFilter{ID: id, OmitOutputs: true})
	event, err := getSingleItem(listing, err, "event", id)
	if err != nil {
		return assetEventResponse{}, err
	}
	return a.describeEvent(ctx, event)
}
