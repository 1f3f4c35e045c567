package api

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

// dagHandlers implements the routes for dags.
type dagHandlers struct{ *API }

func (a dagHandlers) addDagRoutes() {
	a.addStatisticsRoutes()
	a.addFilteredRoute(newRoute("GET", "/dags", "get_dags", auth.Read), a.listDags,
		matchPatterns("dag_id", "dag_id"), matchPatterns("dag_display_name", "dag_id"),
		matchBundleName("dag_id"), matchOne("bundle_version", "version", textValue),
		matchOne("has_import_errors", "has_import_errors", booleanValue), matchOne("is_scheduled", "is_scheduled", booleanValue),
		matchOne("has_asset_schedule", "has_asset_schedule", booleanValue), matchWith("asset_dependency", "scheduled_asset", store.Like, textValue),
		matchRange("dag_run_start_date", "run_started_at", timeValue), matchRange("dag_run_end_date", "run_ended_at", timeValue))
	a.addFilteredRoute(newRoute("PATCH", "/dags", "patch_dags", auth.PauseDag), a.patchDags, matchPatterns("dag_id", "dag_id"))
	for _, verb := range []string{"favorite", "unfavorite"} {
		a.addNoContentRoute(newRoute("POST", "/dags/{dag_id}/"+verb, verb+"_dag", auth.Read), func(ctx context.Context, in *DagPath) error {
			return a.svc.Dags().SetFavorite(ctx, in.DagID, verb == "favorite")
		})
	}
	a.addJSONRoute(newRoute("GET", "/dags/{dag_id}", "get_dag", auth.Read), func(ctx context.Context, in *DagPath) (DagResponse, error) {
		return a.getDag(ctx, in.DagID)
	})
	a.addJSONRoute(newRoute("PATCH", "/dags/{dag_id}", "patch_dag", auth.PauseDag), func(ctx context.Context, in *struct {
		DagPath
		Mask
		Body DagPatchBody
	}) (DagResponse, error) {
		if err := a.setPaused(ctx, in.Mask, in.Body, in.DagID); err != nil {
			return DagResponse{}, err
		}
		return a.getDag(ctx, in.DagID)
	})
	a.addNoContentRoute(newRoute("DELETE", "/dags/{dag_id}", "delete_dag", auth.DeleteDag), func(ctx context.Context, in *DagPath) error {
		return a.sendRequest(ctx, request.DeleteDag{DagID: in.DagID})
	})
	a.addFilteredRoute(newRoute("GET", "/dagTags", "get_dag_tags", auth.Read), a.listTags, matchPatterns("tag_name", "name"))
}

// DagPath names a dag.
type DagPath struct {
	DagID string `path:"dag_id"`
}

// DagResponse is a dag.
type DagResponse struct {
	DagID             string           `json:"dag_id"`
	Name              string           `json:"dag_display_name"`
	Paused            bool             `json:"is_paused"`
	State             string           `json:"scheduling_state" enum:"active,paused"`
	Stale             bool             `json:"is_stale"`
	Loaded            time.Time        `json:"last_parsed_time"`
	ParseDuration     *float64         `json:"last_parse_duration"`
	Expired           alwaysNull       `json:"last_expired"`
	Bundle            string           `json:"bundle_name"`
	BundleVersion     string           `json:"bundle_version" doc:"The version's hash."`
	File              string           `json:"relative_fileloc"`
	Path              string           `json:"fileloc"`
	FileToken         string           `json:"file_token"`
	Description       *string          `json:"description"`
	Summary           *string          `json:"timetable_summary"`
	Timetable         string           `json:"timetable_description"`
	IsPartitioned     bool             `json:"timetable_partitioned"`
	IsPeriodic        bool             `json:"timetable_periodic"`
	IsBackfillable    bool             `json:"is_backfillable"`
	AllowedRunTypes   []string         `json:"allowed_run_types" doc:"Null, since every type is allowed."`
	Tags              []dagTagResponse `json:"tags"`
	Owners            []string         `json:"owners"`
	MaxActiveTasks    int              `json:"max_active_tasks" doc:"0 if the dag sets no limit."`
	MaxActiveRuns     *int             `json:"max_active_runs"`
	MaxFailedRuns     int              `json:"max_consecutive_failed_dag_runs"`
	HasTaskLimits     bool             `json:"has_task_concurrency_limits"`
	HasImportErrors   bool             `json:"has_import_errors"`
	NextDate          *time.Time       `json:"next_dagrun_logical_date"`
	NextIntervalStart *time.Time       `json:"next_dagrun_data_interval_start"`
	NextIntervalEnd   *time.Time       `json:"next_dagrun_data_interval_end"`
	NextRunAfter      *time.Time       `json:"next_dagrun_run_after"`
}

type dagTagResponse struct {
	Name    string `json:"name"`
	DagID   string `json:"dag_id"`
	DagName string `json:"dag_display_name"`
}

type dagCollectionResponse struct {
	Dags []DagResponse `json:"dags"`
	Total
}

func (c *requestCache) describeDag(d service.Dag) (DagResponse, error) {
	limits, err := c.getTaskLimits(&d)
	if err != nil {
		return DagResponse{}, err
	}
	importErrors, err := c.svc.Dags().ListImportErrors(c.ctx, store.ImportErrorFilter{File: d.File})
	r := DagResponse{
		DagID: d.ID, Name: d.ID, Paused: d.Paused, Stale: d.Stale, Loaded: d.Loaded, Bundle: bundleName, BundleVersion: d.Version,
		File: d.File, Path: filepath.Join(d.Dir, filepath.Base(d.File)), FileToken: deriveUUID(d.File), Description: nilIfZero(d.Description),
		Summary: nilIfZero(d.Schedule.Cron), Timetable: timetable.Describe(d.Schedule), Owners: []string{},
		Tags:           mapSlice(d.Tags, func(tag string) dagTagResponse { return dagTagResponse{tag, d.ID, d.ID} }),
		MaxActiveTasks: limits.maxActiveTasks, MaxActiveRuns: nilIfZero(d.MaxActiveRuns), HasImportErrors: importErrors.Total > 0,
		HasTaskLimits: limits.hasPerTaskLimit, State: "active", IsPartitioned: d.Schedule.Partition != nil,
		IsPeriodic: d.Schedule.Cron != "" || len(d.Schedule.Crons) > 0 || d.Schedule.Every > 0,
	}
	r.IsBackfillable = r.IsPeriodic
	if d.Paused {
		r.State = "paused"
	}
	if s := d.Schedule; len(s.Crons) > 0 || s.Continuous || s.Every > 0 || s.Once || s.Assets != nil {
		r.Summary = new(timetable.Describe(s))
	}
	if d.Owner != "" {
		r.Owners = append(r.Owners, d.Owner)
	}
	if next := d.Next; next != nil {
		r.NextDate = toNullableUTC(next.LogicalDate)
		r.NextRunAfter = toNullableUTC(next.RunAfter)
		r.NextIntervalStart = toNullableUTC(next.IntervalStart)
		r.NextIntervalEnd = toNullableUTC(next.IntervalEnd)
	}
	return r, err
}

func (a dagHandlers) getDag(ctx context.Context, id string) (DagResponse, error) {
	dag, err := a.svc.Dags().GetDag(ctx, id)
	if err != nil {
		return DagResponse{}, err
	}
	return a.newRequestCache(ctx).describeDag(*dag)
}

// DagQuery contains the query parameters that filter dags.
type DagQuery struct {
	Paging
	Tags         []string     `query:"tags,explode" maxItems:"100"`
	TagsMatch    string       `query:"tags_match_mode" enum:"any,all"`
	Owners       []string     `query:"owners,explode" maxItems:"100"`
	ExcludeStale bool         `query:"exclude_stale" default:"true"`
	Paused       optionalBool `query:"paused"`
}

func (q *DagQuery) toFilter(conditions store.Conditions) store.DagFilter {
	return store.DagFilter{
		Conditions: conditions, Tags: q.Tags, AllTags: q.TagsMatch == "all", Owners: q.Owners, Stale: !q.ExcludeStale,
		Paused: q.Paused.value(), Page: q.toPage(),
	}
}

func (a dagHandlers) listDags(ctx context.Context, in *struct {
	DagQuery
	IsFavorite optionalBool    `query:"is_favorite"`
	RunStates  []string        `query:"dag_run_state,explode" enum:"queued,running,success,failed" maxItems:"100" doc:"Of the newest run."`
	LastState  engine.RunState `query:"last_dag_run_state" enum:"queued,running,success,failed"`
	OrderBy    []string        `query:"order_by,explode" maxItems:"10"`
}, conditions store.Conditions) (_ dagCollectionResponse, err error) {
	f := in.toFilter(conditions)
	f.LastState = in.LastState
	f.IsFavorite = in.IsFavorite.value()
	f.FavoriteOf = auth.ActorFromContext(ctx).Name
	if len(in.RunStates) > 0 {
		f.Conditions = append(f.Conditions, newEqualCondition("run_state", in.RunStates...))
	}
	f.Order, err = parseStoreOrder(ordering[string]{"dag_id": "dag_id", "dag_display_name": "dag_id", "next_dagrun": "next_run_at", "is_paused": "paused"}, in.OrderBy)
	if err != nil {
		return dagCollectionResponse{}, err
	}
	listing, err := a.svc.Dags().ListDags(ctx, f, 0)
	if err != nil {
		return dagCollectionResponse{}, err
	}
	dags, err := tryMapSlice(listing.Items, a.newRequestCache(ctx).describeDag)
	return dagCollectionResponse{dags, Total{listing.Total}}, err
}

// DagPatchBody pauses or unpauses a dag, with either of its fields.
type DagPatchBody struct {
	Paused *bool  `json:"is_paused,omitempty"`
	State  string `json:"scheduling_state,omitempty" enum:"active,paused"`
}

func (a dagHandlers) setPaused(ctx context.Context, mask Mask, body DagPatchBody, ids ...string) error {
	if err := mask.validateFields("is_paused", "scheduling_state"); err != nil {
		return err
	}
	hasPaused := body.Paused != nil && mask.includesField("is_paused")
	if hasState := body.State != "" && mask.includesField("scheduling_state"); hasPaused == hasState {
		return newValidationError("body.is_paused", "give either it or scheduling_state")
	}
	isPaused := body.State == "paused"
	if hasPaused {
		isPaused = *body.Paused
	}
	return a.sendRequest(ctx, request.Pause{DagIDs: ids, Paused: isPaused})
}

func (a dagHandlers) patchDags(ctx context.Context, in *struct {
	DagQuery
	Mask
	Pattern string `query:"dag_id_pattern"`
	Prefix  string `query:"dag_id_prefix_pattern"`
	Body    DagPatchBody
}, conditions store.Conditions) (dagCollectionResponse, error) {
	if in.Pattern == "" && in.Prefix == "" {
		return dagCollectionResponse{}, newProblem(http.StatusBadRequest, "dag_id_pattern: it or dag_id_prefix_pattern is required; ~ matches every dag")
	}
	listing, err := a.svc.Dags().ListDags(ctx, in.toFilter(conditions), 0)
	if err != nil {
		return dagCollectionResponse{}, err
	}
	ids := mapSlice(listing.Items, func(d service.Dag) string { return d.ID })
	if err := a.setPaused(ctx, in.Mask, in.Body, ids...); err != nil {
		return dagCollectionResponse{}, err
	}
	dags, err := tryMapSlice(ids, func(id string) (DagResponse, error) { return a.getDag(ctx, id) })
	return dagCollectionResponse{dags, Total{listing.Total}}, err
}

type dagTagCollectionResponse struct {
	Tags []string `json:"tags"`
	Total
}

func (a dagHandlers) listTags(ctx context.Context, in *Listing, conditions store.Conditions) (dagTagCollectionResponse, error) {
	items, err := a.svc.Dags().ListTags(ctx)
	if err != nil {
		return dagTagCollectionResponse{}, err
	}
	getName := func(tag store.NamedCount) string { return tag.Name }
	names := mapSlice(filterByName(items, conditions, getName), getName)
	page, total, err := sortAndPaginate(names, *in, comparisons[string]{"name": strings.Compare})
	return dagTagCollectionResponse{page, total}, err
}
