package ui

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// runPageData is the data common to all pages of a run.
type runPageData struct {
	Run *service.Run
	URL string
	// Dag is nil if no server has loaded one with the run's dag id.
	Dag *service.Dag
	// Deployment is nil unless the run is pinned to a bundle.
	Deployment *store.Deployment
	graph      *ir.Graph
}

func findRun(rc *requestContext) (*service.Run, error) {
	return rc.svc.FindRun(rc.ctx, rc.r.PathValue("dag"), rc.r.PathValue("run"))
}

func withRun(handler func(*requestContext, *runPageData) error) func(*requestContext) error {
	return func(rc *requestContext) (err error) {
		f := &runPageData{}
		if f.Run, err = findRun(rc); err != nil {
			return err
		}
		f.URL = runURL(f.Run.DagID, f.Run.RunID)
		if rc.r.PathValue("run") != f.Run.RunID && !rc.isPost() {
			// Redirect `latest` to the run's ID, so that refreshes and forms do not target a newer run.
			const runSegmentCount = len([...]string{"", "dags", "DAG", "runs", "RUN"})
			subpath := strings.Split(rc.Path(), "/")[runSegmentCount:]
			return rc.redirect(buildURL(strings.Join(append([]string{f.URL}, subpath...), "/") + "?" + rc.r.URL.RawQuery))
		}
		if f.graph, err = loadGraph(rc, f.Run.Version); err != nil {
			return err
		}
		if f.Dag, err = rc.svc.Dags().GetDag(rc.ctx, f.Run.DagID); err != nil && !errors.Is(err, errcode.ErrNotFound) {
			return err
		}
		rc.dag = f.Dag
		if f.Deployment, err = rc.svc.Dags().FindDeployment(rc.ctx, f.Run.Record.Dir, f.Run.Created); err != nil {
			return err
		}
		enableLiveUpdates(rc, f.Run.DagID, f.Run.RunID)
		return handler(rc, f)
	}
}

// Served reports whether a server schedules the run, and therefore can modify it.
func (f *runPageData) Served() bool { return f.Run.File == "" }

// Outdated reports whether the dag has another version or directory than the run.
func (f *runPageData) Outdated() bool { return f.Served() && isOutdated(f.Run, f.Dag) }

func isOutdated(run *service.Run, dag *service.Dag) bool {
	return dag != nil && !dag.Stale && (dag.Version != run.Version || dag.GetTaskDir() != run.Record.Dir && dag.Dir != run.Record.Dir)
}

// IsFailureAllowed reports whether the run's task with this id has allow_failure.
func (f *runPageData) IsFailureAllowed(id string) bool { return f.graph.Dag.Task(id).AllowFailure }

func summarizeTasks(rc *requestContext, run *service.Run, tasks []string) ([]service.Summary, error) {
	summaries, err := rc.svc.Instances().ListSummaries(rc.ctx, []*service.Run{run}, tasks)
	if err != nil {
		return nil, err
	}
	return summaries[0], nil
}

// summarizeRun returns the summary of every task of a run, in topological order.
func summarizeRun(rc *requestContext, f *runPageData) ([]service.Summary, error) {
	return summarizeTasks(rc, f.Run, listSortedTaskIDs(f.graph))
}

type stateCount struct {
	State engine.State
	Count int
}

func listCounts(counts map[engine.State]int) (stateCounts []stateCount) {
	for _, state := range service.States() {
		if counts[state] > 0 {
			stateCounts = append(stateCounts, stateCount{state, counts[state]})
		}
	}
	return stateCounts
}

func countTasks(summaries []service.Summary) []stateCount {
	counts := map[engine.State]int{}
	for _, s := range summaries {
		counts[s.State]++
	}
	return listCounts(counts)
}

// runAlerts contains the failed tasks and pending approvals of a run.
type runAlerts struct {
	Failed    []service.Task
	Approvals []store.Approval
}

func loadRunAlerts(rc *requestContext, f *runPageData) (runAlerts, error) {
	const maxAlerts = 3
	failed, err := rc.svc.Causes().ListFailedTasks(rc.ctx, f.Run, f.graph, maxAlerts)
	if err != nil {
		return runAlerts{}, err
	}
	approvals, err := listApprovals(rc, store.ApprovalFilter{DagID: f.Run.DagID, RunID: f.Run.RunID, Limit: maxAlerts})
	return runAlerts{failed, approvals.Items}, err
}

// taskTable is the template data of a table of tasks.
type taskTable struct {
	RunURL string
	Tasks  []service.Summary
}

// Table returns the table of some of the run's tasks.
func (f *runPageData) Table(tasks []service.Summary) taskTable { return taskTable{f.URL, tasks} }

func toSummaries(tasks []service.Task) []service.Summary {
	summaries := make([]service.Summary, len(tasks))
	for i, task := range tasks {
		summaries[i].Task = task
	}
	return summaries
}

func serveRunTasksPage(rc *requestContext, f *runPageData) error {
	summaries, err := summarizeTasks(rc, f.Run, filterBySearch(rc, listSortedTaskIDs(f.graph)))
	if err != nil {
		return err
	}
	hooks, err := rc.svc.Instances().ListHooks(rc.ctx, f.Run, "", engine.Unmapped)
	if err != nil {
		return err
	}
	page := struct {
		*runPageData
		listPage[service.Summary]
		Counts []stateCount
		Hooks  []service.Summary
	}{f, listPage[service.Summary]{Pager: newPager(rc, tasksPerPage)}, countTasks(summaries), toSummaries(hooks)}
	state := engine.State(rc.FormValue("state"))
	page.Items = page.Pager.paginate(slices.DeleteFunc(summaries, func(s service.Summary) bool { return state != "" && s.State != state }))
	if err := setRowReasons(rc, f, page.Items); err != nil {
		return err
	}
	return rc.render("run_tasks", page)
}

func serveRunDetailsPage(rc *requestContext, f *runPageData) error {
	page := struct {
		*runPageData
		Params                         map[string]json.RawMessage
		ConsumedEvents, ProducedEvents store.Listing[service.Event]
	}{runPageData: f}
	var err error
	if len(f.Run.Params) > 0 {
		if err = json.Unmarshal(f.Run.Params, &page.Params); err != nil {
			return err
		}
	}
	firstPage := store.Page{Limit: rowsPerPage}
	if page.ConsumedEvents, err = listEvents(rc, store.EventFilter{ConsumedBy: f.Run.Record.ID, Page: firstPage}); err != nil {
		return err
	}
	if page.ProducedEvents, err = listEvents(rc, store.EventFilter{DagID: f.Run.DagID, RunID: f.Run.RunID, Page: firstPage}); err != nil {
		return err
	}
	return rc.render("run_details", page)
}
