package ui

import (
	"errors"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// dagPageData is the data common to all pages of a dag.
type dagPageData struct {
	Dag *service.Dag
	URL string
	// ImportErrors contains the diagnostics of the dag's file, if its latest content did not compile.
	ImportErrors []store.ImportError
	// Deployment is nil unless the dag is in a bundle.
	Deployment      *store.Deployment
	FailingWatchers []service.Watcher
}

func withDag(handler func(*requestContext, *dagPageData) error) func(*requestContext) error {
	return func(rc *requestContext) error {
		id := rc.r.PathValue("dag")
		dag, err := rc.svc.Dags().GetDag(rc.ctx, id)
		if errors.Is(err, errcode.ErrNotFound) {
			// A dag executed only by `dagc run` has runs but no dag record.
			if _, err := rc.svc.FindRun(rc.ctx, id, service.Latest); err == nil {
				return rc.redirect(buildURL("/runs", "dag", id))
			}
		}
		if err != nil {
			return err
		}
		rc.dag = dag
		importErrors, err := rc.svc.Dags().ListImportErrors(rc.ctx, store.ImportErrorFilter{File: dag.File})
		if err != nil {
			return err
		}
		deployment, err := rc.svc.Dags().FindDeployment(rc.ctx, dag.Dir, time.Time{})
		if err != nil {
			return err
		}
		watchers, err := rc.svc.Assets().ListWatchers(rc.ctx, store.WatcherFilter{DagID: id, IsFailing: true})
		if err != nil {
			return err
		}
		return handler(rc, &dagPageData{dag, dagURL(id), importErrors.Items, deployment, watchers})
	}
}

// loadGraph returns the graph of the dag version with the given hash.
func loadGraph(rc *requestContext, version string) (*ir.Graph, error) {
	dag, err := rc.svc.Dags().GetVersion(rc.ctx, version)
	if err != nil {
		return nil, err
	}
	return ir.NewGraph(dag)
}

// listSortedTaskIDs returns the task IDs of graph in topological order.
func listSortedTaskIDs(graph *ir.Graph) []string {
	ids := make([]string, len(graph.Dag.Tasks))
	for i, task := range graph.Order() {
		ids[i] = graph.Dag.Tasks[task].ID
	}
	return ids
}

// listLatestRuns returns page p of a dag's served runs, sorted by ascending logical date within the page.
func listLatestRuns(rc *requestContext, dag string, p *pager) (runs []*service.Run, err error) {
	filter := store.RunFilter{DagID: dag, Served: true, Order: "-logical_date", Page: p.Page}
	if runs, err = rc.svc.ListRuns(rc.ctx, filter); err != nil {
		return nil, err
	}
	slices.Reverse(runs)
	p.Total, err = rc.svc.CountRuns(rc.ctx, filter)
	return runs, err
}

func findRuns(rc *requestContext, dag string) (page listPage[*service.Run], err error) {
	page.Pager = newPager(rc, rowsPerPage)
	filter := store.RunFilter{DagID: dag, Backfill: int64(rc.getInt("backfill", 0)), Page: page.Pager.Page}
	if state := rc.FormValue("state"); state == "late" {
		filter.Late = true
		filter.States = listActiveRunStates()
	} else if state != "" {
		filter.States = []engine.RunState{engine.RunState(state)}
	}
	if page.Items, err = rc.svc.ListRuns(rc.ctx, filter); err != nil {
		return page, err
	}
	page.Pager.Total, err = rc.svc.CountRuns(rc.ctx, filter)
	enableLiveUpdates(rc, dag, "")
	return page, err
}

func serveRunsPage(rc *requestContext) error {
	runs, err := findRuns(rc, rc.FormValue("dag"))
	if err != nil {
		return err
	}
	return rc.render("runs", runs)
}

func serveDagRunsPage(rc *requestContext, f *dagPageData) error {
	runs, err := findRuns(rc, f.Dag.ID)
	if err != nil {
		return err
	}
	return rc.render("dag_runs", struct {
		*dagPageData
		listPage[*service.Run]
	}{f, runs})
}

func serveDocsPage(rc *requestContext, f *dagPageData) error {
	graph, err := loadGraph(rc, f.Dag.Version)
	if err != nil {
		return err
	}
	assets, err := rc.svc.Assets().ListAssets(rc.ctx, store.AssetFilter{DagIDs: []string{f.Dag.ID}, Limit: rowsPerPage})
	if err != nil {
		return err
	}
	zone, err := timetable.Location(graph.Dag.Schedule.Timezone)
	if err != nil {
		return err
	}
	page := struct {
		*dagPageData
		listPage[*ir.Task]
		Definition *ir.Dag
		Zone       *time.Location
		Assets     []service.Asset
	}{f, listPage[*ir.Task]{Pager: newPager(rc, tasksPerPage)}, graph.Dag, zone, assets.Items}
	for _, task := range page.Pager.paginate(graph.Order()) {
		page.Items = append(page.Items, graph.Dag.Tasks[task])
	}
	return rc.render("docs", page)
}

func setDagPaused(rc *requestContext, f *dagPageData) error {
	_, err := rc.sendRequest(request.Pause{DagIDs: []string{f.Dag.ID}, Paused: rc.hasField("paused")})
	if rc.hasField("paused") {
		return rc.finishForm(err, rc.getReferrer(), f.Dag.ID+" is paused. Runs in progress go on.")
	}
	return rc.finishForm(err, rc.getReferrer(), f.Dag.ID+" is active.")
}
