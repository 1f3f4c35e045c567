package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// definitionHandlers implements the routes for dags' definitions, versions and sources.
type definitionHandlers struct{ *API }

func (a definitionHandlers) addDefinitionRoutes() {
	a.addJSONRoute(newRoute("GET", "/dags/{dag_id}/details", "get_dag_details", auth.Read), a.getDagDetails)
	a.addJSONRoute(newRoute("GET", "/dags/{dag_id}/tasks", "get_tasks", auth.Read), a.listTasks)
	a.addJSONRoute(newRoute("GET", "/dags/{dag_id}/tasks/{task_id}", "get_task", auth.Read), a.getTask)
	a.addVersionRoutes()
	a.addRoute(newRoute("GET", "/dagSources/{dag_id}", "get_dag_source", auth.Read), a.getDagSource)
}

type dagDetailsResponse struct {
	DagResponse
	Catchup          bool                     `json:"catchup"`
	Timeout          *string                  `json:"dag_run_timeout" format:"duration"`
	Assets           *assetExpression         `json:"asset_expression"`
	Doc              *string                  `json:"doc_md"`
	StartDate        *time.Time               `json:"start_date"`
	EndDate          *time.Time               `json:"end_date"`
	PausedOnCreation bool                     `json:"is_paused_upon_creation"`
	Params           map[string]paramResponse `json:"params"`
	NativeTemplates  bool                     `json:"render_template_as_native_obj"`
	SearchPath       []string                 `json:"template_search_path"`
	Timezone         string                   `json:"timezone"`
	LastParsed       time.Time                `json:"last_parsed"`
	DefaultArgs      rawObject                `json:"default_args"`
	Concurrency      int                      `json:"concurrency"`
	Version          *dagVersionResponse      `json:"latest_dag_version"`
	Team             *string                  `json:"team_name"`
	IsFavorite       bool                     `json:"is_favorite"`
	ActiveRuns       int                      `json:"active_runs_count"`
	Overlap          ir.Overlap               `json:"overlap" enum:"queue,skip,cancel"`
	SkippedTicks     store.SkippedTicks       `json:"skipped_ticks" doc:"The ticks that overlap has skipped, with the latest 20 logical dates."`
}

// assetExpression is a condition on assets. Exactly one field is set.
type assetExpression struct {
	Asset map[string]string `json:"asset,omitempty"`
	All   []assetExpression `json:"all,omitempty"`
	Any   []assetExpression `json:"any,omitempty"`
}

func describeAssetCondition(condition ir.AssetCondition) assetExpression {
	if condition.URI != "" {
		return assetExpression{Asset: map[string]string{"uri": condition.URI, "name": condition.URI, "group": assetGroup}}
	}
	return assetExpression{All: mapSlice(condition.All, describeAssetCondition), Any: mapSlice(condition.Any, describeAssetCondition)}
}

type paramResponse struct {
	Value       json.RawMessage `json:"value"`
	Description *string         `json:"description"`
	Type        string          `json:"type" doc:"As the dag declares it."`
}

func (a definitionHandlers) getDagDetails(ctx context.Context, in *DagPath) (r dagDetailsResponse, err error) {
	record, err := a.svc.Dags().GetDag(ctx, in.DagID)
	if err != nil {
		return r, err
	}
	c := a.newRequestCache(ctx)
	d, err := c.getDefinition(record.Version)
	if err != nil {
		return r, err
	}
	r = dagDetailsResponse{
		Catchup: d.Schedule.Catchup, Team: nilIfZero(record.Team), Doc: nilIfZero(d.Meta.Doc), StartDate: toNullableUTC(d.Schedule.StartDate),
		EndDate: toNullableUTC(d.Schedule.EndDate), PausedOnCreation: d.Paused, Params: map[string]paramResponse{}, Timezone: d.Schedule.Timezone,
		LastParsed: record.Loaded, Concurrency: d.MaxActiveTasks, Overlap: cmp.Or(d.Schedule.Overlap, ir.OverlapQueue),
		SkippedTicks: store.SkippedTicks{Count: record.SkippedTicks.Count, Dates: append([]time.Time{}, record.SkippedTicks.Dates...)},
	}
	if d.Schedule.Assets != nil {
		r.Assets = new(describeAssetCondition(*d.Schedule.Assets))
	}
	favorites, favoritesErr := a.svc.Dags().ListDags(ctx, store.DagFilter{
		Conditions: store.Conditions{newEqualCondition("dag_id", d.ID)}, Stale: true, IsFavorite: new(true), FavoriteOf: auth.ActorFromContext(ctx).Name,
	}, 0)
	r.IsFavorite = favorites.Total > 0
	r.ActiveRuns, err = a.svc.CountRuns(ctx, store.RunFilter{DagID: d.ID, Unfinished: true, State: engine.RunRunning})
	if err = cmp.Or(favoritesErr, err); err != nil {
		return r, err
	}
	if d.Timeout > 0 {
		r.Timeout = new(fmt.Sprintf("PT%.fS", time.Duration(d.Timeout).Seconds()))
	}
	for _, p := range d.Params {
		r.Params[p.Name] = paramResponse{p.Default, nilIfZero(p.Meta.Doc), p.Type.String()}
	}
	if r.DagResponse, err = c.describeDag(*record); err == nil {
		r.Version, err = c.getVersion(d.ID, d.Hash)
	}
	return r, err
}

func (a definitionHandlers) findVersion(ctx context.Context, dagID string, matches func(store.VersionInfo) bool) (store.VersionInfo, error) {
	items, err := a.svc.Dags().ListVersions(ctx, dagID)
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], nil
	}
	return store.VersionInfo{}, cmp.Or(err, error(newProblem(http.StatusNotFound, "dag `%s` has no such version", dagID)))
}

type dagSourceResponse struct {
	Content string `json:"content"`
	DagID   string `json:"dag_id"`
	DagName string `json:"dag_display_name"`
	Number  int    `json:"version_number"`
}

func (a definitionHandlers) getDagSource(ctx context.Context, in *struct {
	DagPath
	Accept
	Number int `query:"version_number" minimum:"1"`
}) (*huma.StreamResponse, error) {
	format, err := in.negotiateFormat(jsonType, textType)
	if err != nil {
		return nil, err
	}
	record, err := a.svc.Dags().GetDag(ctx, in.DagID)
	if err != nil {
		return nil, err
	}
	version, err := a.findVersion(ctx, in.DagID, func(v store.VersionInfo) bool {
		return v.Number == in.Number || in.Number == 0 && v.Hash == record.Version
	})
	if err != nil {
		return nil, err
	}
	dag, dagErr := a.svc.Dags().GetVersion(ctx, version.Hash)
	sources, err := a.svc.Dags().GetSources(ctx, version.Hash)
	return newStreamResponse(func(w http.ResponseWriter, _ *http.Request) {
		setContentType(w, format)
		if text := sources[dag.Meta.Span.File]; format == textType {
			_, _ = io.WriteString(w, text)
		} else {
			_ = json.NewEncoder(w).Encode(dagSourceResponse{text, dag.ID, dag.ID, version.Number})
		}
	}), cmp.Or(dagErr, err)
}
