package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// taskPageData is the data common to all pages of a task, a mapped element or a hook.
type taskPageData struct {
	*runPageData
	Task service.Summary
	// Definition is nil for a hook.
	Definition *ir.Task
	Tries      []service.Try
	// Try is the selected try, or nil if the task has not started.
	Try *service.Try
	// Links is empty unless Try is the latest.
	Links []service.Link
}

// hasLatestTry reports whether the selected try is the one whose XComs and links are stored.
func (f *taskPageData) hasLatestTry() bool {
	return f.Definition != nil && f.Try != nil && f.Try.Number == f.Task.Tries
}

func withTask(handler func(*requestContext, *taskPageData) error) func(*requestContext) error {
	return withRun(func(rc *requestContext, run *runPageData) (err error) {
		f := &taskPageData{runPageData: run}
		if f.Task, err = findTask(rc, run, rc.parseTaskKey()); err != nil {
			return err
		}
		if f.Task.Hook == "" {
			f.Definition = run.graph.Dag.Task(f.Task.ID)
		}
		if f.Tries, err = rc.svc.Instances().ListTries(rc.ctx, f.Run, &f.Task.Task); err != nil {
			return err
		}
		tryNumber := rc.getInt("try", f.Task.Tries)
		if i := slices.IndexFunc(f.Tries, func(t service.Try) bool { return t.Number == tryNumber }); i >= 0 {
			f.Try = &f.Tries[i]
		} else if rc.hasField("try") {
			return newNotFoundError("`%s` has no try %d", f.Task.Key(), tryNumber)
		}
		if f.hasLatestTry() {
			if f.Links, err = rc.svc.Instances().ListLinks(rc.ctx, f.Run, f.Task.Key()); err != nil {
				return err
			}
		}
		return handler(rc, f)
	})
}

func findTask(rc *requestContext, f *runPageData, key engine.Key) (service.Summary, error) {
	var tasks []service.Task
	var err error
	if key.Hook != "" {
		tasks, err = rc.svc.Instances().ListHooks(rc.ctx, f.Run, key.Task, key.Index)
	} else if f.graph.Dag.Task(key.Task) != nil {
		var summaries []service.Summary
		if summaries, err = summarizeTasks(rc, f.Run, []string{key.Task}); err != nil {
			return service.Summary{}, err
		} else if key.Index == engine.Unmapped {
			return summaries[0], nil
		}
		tasks, err = rc.svc.Instances().ListElements(rc.ctx, f.Run, &summaries[0], "", store.Page{Offset: key.Index, Limit: 1})
	}
	if i := slices.IndexFunc(tasks, func(t service.Task) bool { return t.Key() == key }); i >= 0 {
		return service.Summary{Task: tasks[i]}, err
	}
	return service.Summary{}, cmp.Or(err, newNotFoundError("run %s of `%s` has no task `%s`", f.Run.RunID, f.Run.DagID, key))
}

// ActionURL returns the URL of an action on the task, such as "/clear".
func (f *taskPageData) ActionURL(path string) string { return addTaskQuery(f.URL+path, f.Task.Key()) }

// Owner returns the task that an element or a hook belongs to.
func (f *taskPageData) Owner() engine.Key {
	if f.Task.Hook != "" {
		return engine.Key{Task: f.Task.ID, Index: f.Task.MapIndex}
	}
	return engine.Key{Task: f.Task.ID, Index: engine.Unmapped}
}

// SourceURL returns the URL of the task's definition, or "" for a hook or a dag that is not served.
func (f *taskPageData) SourceURL() string {
	if f.Definition == nil || f.Dag == nil {
		return ""
	}
	return sourceURL(f.graph.Dag, f.Definition.Meta.Span)
}

// listUpstream returns up to tasksPerPage direct upstream tasks.
func listUpstream(rc *requestContext, f *taskPageData) ([]service.Summary, error) {
	if f.Definition == nil {
		return nil, nil
	}
	return summarizeTasks(rc, f.Run, f.Definition.Upstream[:min(len(f.Definition.Upstream), tasksPerPage)])
}

// explainState returns the reason for the task's state, or "" if the state needs no explanation.
func explainState(rc *requestContext, f *taskPageData) (string, error) {
	switch task := &f.Task; {
	case task.State == engine.Running && task.Cause == "", task.State == engine.Success && task.Cause == "":
		return "", nil
	case task.State == engine.Failed && task.Cause == engine.ByItself:
		return fmt.Sprintf("Failed on try %d: %s", task.Tries, truncate(task.Message, 2000)), nil
	case task.State.IsTerminal() && (task.Cause == engine.ByMarkSuccess || task.Cause == engine.ByMarkFailed):
		mark, err := rc.svc.Causes().ExplainMark(rc.ctx, f.Run, &task.Task)
		return fmt.Sprintf("%s was %s.", task.Key(), mark), err
	}
	return rc.svc.Instances().ExplainState(rc.ctx, f.Run, f.Task.Key())
}

func serveTaskPage(rc *requestContext, f *taskPageData) (err error) {
	if f.Task.Elements > 0 {
		return serveElementsPage(rc, f)
	}
	page := struct {
		*taskPageData
		Notice    stateNotice
		Approvals []store.Approval
		Upstream  []service.Summary
		Log       *logView
	}{taskPageData: f}
	explanation, err := explainState(rc, f)
	if err != nil {
		return err
	}
	if page.Notice, err = loadTaskNotice(rc, f.runPageData, &f.Task.Task, explanation); err != nil {
		return err
	}
	if f.Task.Tries == 0 || f.Task.State == engine.None || f.Task.State == engine.UpstreamFailed {
		if page.Upstream, err = listUpstream(rc, f); err != nil {
			return err
		}
	}
	if f.Try == nil {
		return rc.render("task", page)
	}
	if f.Definition != nil {
		approvals, err := rc.svc.Instances().ListApprovals(rc.ctx, store.ApprovalFilter{
			DagID: f.Run.DagID, RunID: f.Run.RunID, Task: f.Task.ID, MapIndex: &f.Task.MapIndex, Try: f.Try.Number,
		})
		page.Approvals = approvals.Items
		if err != nil {
			return err
		}
	}
	if len(page.Approvals) > 0 && f.Task.State == engine.Deferred {
		page.Notice.Text = "" // It would only repeat the question.
	}
	if page.Log, err = readLog(rc, f.Run, f.Task.Key(), f.Try.Number); err != nil {
		return err
	}
	if rc.hasField("q") {
		rc.EventsURL = "" // Each refresh would search the whole log again.
	}
	return rc.render("task", page)
}

func serveElementsPage(rc *requestContext, f *taskPageData) error {
	state := engine.State(rc.FormValue("state"))
	p := newPager(rc, tasksPerPage)
	p.Total = f.Task.Counts[state]
	if state == "" || state == engine.None {
		state = ""
		p.Total = f.Task.Elements
	}
	elements, err := listElements(rc, f, state, &p)
	if err != nil {
		return err
	}
	rows := toSummaries(elements)
	if err := setRowReasons(rc, f.runPageData, rows); err != nil {
		return err
	}
	notice, err := loadMappedNotice(rc, f)
	if err != nil {
		return err
	}
	return rc.render("elements", struct {
		*taskPageData
		listPage[service.Summary]
		Counts []stateCount
		Notice stateNotice
	}{f, listPage[service.Summary]{rows, p}, listCounts(f.Task.Counts), notice})
}

// listElements returns page p of the elements in state. If the request has a search, it sets p.Total.
func listElements(rc *requestContext, f *taskPageData, state engine.State, p *pager) ([]service.Task, error) {
	if !rc.hasField("q") {
		return rc.svc.Instances().ListElements(rc.ctx, f.Run, &f.Task, state, p.Page)
	}
	rc.EventsURL = "" // Each refresh would search every element again.
	matches, err := rc.svc.Causes().SearchElements(rc.ctx, f.Run, f.Task.ID, state, rc.FormValue("q"), p.Page)
	p.Total = matches.Total
	return matches.Items, err
}

// maxShownXComs bounds the XComs on the details page of a task.
const maxShownXComs = 100

func serveTaskDetailsPage(rc *requestContext, f *taskPageData) (err error) {
	page := struct {
		*taskPageData
		Upstream, Hooks []service.Summary
		Output          json.RawMessage
		XComs           []store.XCom
		// OmittedXComCount is the number of XComs beyond maxShownXComs.
		OmittedXComCount int
	}{taskPageData: f}
	if f.hasLatestTry() {
		xcoms, err := rc.svc.Instances().ListXComs(rc.ctx, store.XComFilter{
			Run: f.Run.Record.ID, Task: f.Task.ID, Indexes: []int{f.Task.MapIndex}, ReadValues: true, Limit: maxShownXComs,
		})
		if err != nil {
			return err
		}
		page.OmittedXComCount = xcoms.Total - len(xcoms.Items)
		page.XComs = slices.DeleteFunc(xcoms.Items, func(xcom store.XCom) bool { return xcom.IsOutput })
	}
	if f.Try != nil {
		if page.Output, err = rc.svc.Instances().GetTryOutput(rc.ctx, f.Run, f.Task.Key(), f.Try.Number); err != nil {
			return err
		}
	}
	if page.Upstream, err = listUpstream(rc, f); err != nil {
		return err
	}
	if f.Definition != nil {
		hooks, err := rc.svc.Instances().ListHooks(rc.ctx, f.Run, f.Task.ID, f.Task.MapIndex)
		page.Hooks = toSummaries(hooks)
		if err != nil {
			return err
		}
	}
	return rc.render("task_details", page)
}
