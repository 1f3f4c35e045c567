package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib/action"
)

// xcomHandlers implements the routes for XComs, task state and extra links.
type xcomHandlers struct{ *API }

func (a xcomHandlers) addXComRoutes() {
	a.addXComWriteRoutes()
	a.addFilteredRoute(newRoute("GET", taskPath+"/xcomEntries", "get_xcom_entries", auth.Read), a.listXComs,
		matchPatterns("xcom_key", "name"), matchPatterns("dag_display_name", "dag_id"), matchPatterns("run_id", "run_id"),
		matchPatterns("task_id", "task_id"), matchOne("map_index_filter", "map_index", integerValue),
		matchRange("logical_date", "logical_date", timeValue), matchRange("run_after", "run_after", timeValue),
		matchAny("teams", "team", textValue))
	a.addJSONRoute(newRoute("GET", taskPath+"/xcomEntries/{xcom_key}", "get_xcom_entry", auth.Read), a.getXCom)
	a.addJSONRoute(newRoute("GET", taskPath+"/links", "get_extra_links", auth.Read), a.listLinks)
	a.addTaskStateRoutes()
}

type xcomResponse struct {
	Key         string          `json:"key"`
	Timestamp   time.Time       `json:"timestamp"`
	LogicalDate time.Time       `json:"logical_date"`
	RunAfter    time.Time       `json:"run_after"`
	Index       int             `json:"map_index"`
	TaskID      string          `json:"task_id"`
	TaskName    string          `json:"task_display_name"`
	DagID       string          `json:"dag_id"`
	DagName     string          `json:"dag_display_name"`
	RunID       string          `json:"run_id"`
	Value       json.RawMessage `json:"value,omitempty" doc:"With secrets masked. Not in listings."`
}

type xcomCollectionResponse struct {
	Entries []xcomResponse `json:"xcom_entries"`
	Total
}

type extraLinkCollectionResponse struct {
	Links map[string]string `json:"extra_links"`
	Total
}

func describeXCom(x store.XCom) xcomResponse {
	return xcomResponse{
		Key: x.Name, Timestamp: x.Created.UTC(), LogicalDate: x.LogicalDate.UTC(), RunAfter: x.RunAfter.UTC(), Index: x.MapIndex,
		TaskID: x.Task, TaskName: x.Task, DagID: x.DagID, DagName: x.DagID, RunID: x.RunID, Value: x.Value.Masked,
	}
}

func (a xcomHandlers) listXComs(ctx context.Context, in *struct {
	TaskPath
	Listing
	Key     string `query:"xcom_key"`
	Indexes []int  `query:"map_index,explode" maxItems:"1000"`
}, conditions store.Conditions) (xcomCollectionResponse, error) {
	order, err := parseStoreOrder(ordering[string]{
		"key": "xcom_name", "dag_id": "r.dag_id", "run_id": "r.run_id", "task_id": "i.task", "map_index": "i.map_index",
		"timestamp": "xcom_time", "run_after": "r.run_after",
	}, in.OrderBy)
	if err != nil {
		return xcomCollectionResponse{}, err
	}
	filter := store.XComFilter{
		DagID: wildcardToEmpty(in.DagID), RunID: wildcardToEmpty(in.RunID), Task: wildcardToEmpty(in.TaskID),
		Indexes: in.Indexes, Name: in.Key, Conditions: conditions, Order: order, Page: in.toPage(),
	}
	if filter.DagID != "" && filter.RunID != "" {
		run, err := a.svc.FindRun(ctx, filter.DagID, filter.RunID)
		if err != nil {
			return xcomCollectionResponse{}, err
		}
		filter.Run = run.Record.ID
		filter.RunID = ""
	} else if err := a.requireDag(ctx, filter.DagID); err != nil {
		return xcomCollectionResponse{}, err
	}
	listing, err := a.svc.Instances().ListXComs(ctx, filter)
	return xcomCollectionResponse{mapSlice(listing.Items, describeXCom), Total{listing.Total}}, err
}

func (a xcomHandlers) getXCom(ctx context.Context, in *struct {
	TaskQuery
	Key         string `path:"xcom_key"`
	Deserialize bool   `query:"deserialize" doc:"A value is plain JSON either way."`
	Stringify   bool   `query:"stringify"`
}) (xcomResponse, error) {
	run, err := a.svc.FindRun(ctx, in.DagID, in.RunID)
	if err != nil {
		return xcomResponse{}, err
	}
	xcom, err := a.findXCom(ctx, run, engine.Key{Task: in.TaskID, Index: in.Index}, in.Key)
	if err == nil && in.Stringify && xcom.Value[0] != '"' {
		xcom.Value, err = json.Marshal(string(xcom.Value))
	}
	return xcom, err
}

func (a xcomHandlers) findXCom(ctx context.Context, run *service.Run, key engine.Key, name string) (xcomResponse, error) {
	listing, err := a.svc.Instances().ListXComs(ctx, store.XComFilter{
		Run: run.Record.ID, Task: key.Task, Indexes: []int{key.Index}, Name: name, ReadValues: true,
	})
	if err != nil {
		return xcomResponse{}, err
	}
	if len(listing.Items) == 0 {
		return xcomResponse{}, newProblem(http.StatusNotFound,
			"`%s` has no XCom `%s`; the output of a success is `%s`", key.Task, name, action.ReturnValueKey)
	}
	return describeXCom(listing.Items[0]), nil
}

func (a xcomHandlers) listLinks(ctx context.Context, in *struct{ TaskQuery }) (response extraLinkCollectionResponse, _ error) {
	run, key, err := a.findInstanceKey(ctx, &in.TaskQuery)
	if err != nil {
		return response, err
	}
	links, err := a.svc.Instances().ListLinks(ctx, run, key)
	response = extraLinkCollectionResponse{map[string]string{}, Total{len(links)}}
	for _, link := range links {
		response.Links[link.Name] = link.URL
	}
	return response, err
}
