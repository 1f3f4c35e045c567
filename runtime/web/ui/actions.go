package ui

import (
	"errors"
	"strings"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
)

// parseTarget returns the task that the form names (nil for the whole run) and the URL to return to.
func parseTarget(rc *requestContext, f *runPageData) (tasks []engine.Target, backURL string) {
	key := rc.parseTaskKey()
	if key.Task == "" {
		return nil, f.URL
	}
	return []engine.Target{{ID: key.Task, Index: key.Index}}, taskURL(f.URL, key)
}

// renderPreview renders the task instances that a change would affect, and its confirmation button.
func renderPreview(rc *requestContext, page string, f *runPageData, affected []request.Instance, err error) error {
	if err != nil && !rc.handleClientError(err) {
		return err
	}
	rc.EventsURL = "" // The preview must not refresh before the user confirms it.
	_, backURL := parseTarget(rc, f)
	expected := f.RunPrecondition()
	expected.Preview = request.HashInstances(affected)
	p := newPager(rc, tasksPerPage)
	items := p.paginate(affected)
	return rc.render(page, struct {
		*runPageData
		listPage[request.Instance]
		Key      engine.Key
		Back     string
		Expected request.Precondition
	}{f, listPage[request.Instance]{items, p}, rc.parseTaskKey(), backURL, expected})
}

func clearTasks(rc *requestContext, f *runPageData) error {
	tasks, backURL := parseTarget(rc, f)
	cleared, err := rc.sendRequest(request.Clear{
		DagID: f.Run.DagID, RunID: f.Run.RunID, Tasks: tasks, DryRun: !rc.isPost(), Expected: rc.expected,
		Upstream: rc.hasField("upstream"), Downstream: rc.hasField("downstream"), OnlyFailed: rc.hasField("failed"), Latest: rc.hasField("latest"),
	})
	if !rc.isPost() {
		return renderPreview(rc, "clear", f, cleared, err)
	}
	toast := english.Plural(len(cleared), "task", "") + " will run again"
	if f.Dag != nil && f.Dag.Paused && f.Run.Record.Status.Done {
		toast += " once the dag is unpaused"
	}
	return rc.finishForm(err, backURL, toast+".")
}

func markTasks(rc *requestContext, f *runPageData) error {
	tasks, backURL := parseTarget(rc, f)
	marked, err := rc.sendRequest(request.Mark{
		RunRef: f.Run.Ref(), Tasks: tasks, State: engine.State(rc.FormValue("state")), DryRun: !rc.isPost(), Expected: rc.expected,
		Output: strings.TrimSpace(rc.FormValue("output")),
	})
	if rc.hasField("output") && errors.Is(err, errcode.ErrInvalid) { // The form is shown again with what was typed.
		marked, _ = rc.sendRequest(request.Mark{RunRef: f.Run.Ref(), Tasks: tasks, State: engine.State(rc.FormValue("state")), DryRun: true})
		return renderPreview(rc, "mark", f, marked, err)
	}
	if !rc.isPost() {
		return renderPreview(rc, "mark", f, marked, err)
	}
	return rc.finishForm(err, backURL, "Marked "+english.Plural(len(marked), "task", "")+" as "+rc.FormValue("state")+".")
}

func cancelRun(rc *requestContext, f *runPageData) error {
	_, err := rc.sendRequest(request.Cancel{RunRef: f.Run.Ref(), Expected: rc.expected})
	return rc.finishForm(err, f.URL, "The run is cancelled.")
}

func answerApproval(rc *requestContext, f *runPageData) error {
	key := rc.parseTaskKey()
	req := request.Approve{
		RunRef: f.Run.Ref(), TaskID: key.Task, MapIndex: key.Index, Answer: rc.FormValue("answer"), Expected: rc.expected,
		Choices: rc.r.Form["answer"], ParamTexts: map[string]string{},
	}
	for field := range rc.r.Form {
		if name, isParam := strings.CutPrefix(field, "param."); isParam {
			req.ParamTexts[name] = rc.FormValue(field)
		}
	}
	_, err := rc.sendRequest(req)
	if err == nil {
		rememberAnswer(rc, req.RunRef, key)
	}
	return rc.finishForm(err, rc.getReferrer(), "Answered "+key.String()+": "+strings.Join(req.Choices, ", "))
}
