package ui

import (
	"cmp"
	"html/template"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// maxLinkedBlockers bounds the runs, and the holders of a pool, that a notice links.
const maxLinkedBlockers = 5

// stateNotice explains the state of a run or a task, and links what it waits for.
type stateNotice struct {
	State any
	Text  string
	// Pool is the pool that a task waits for, and Holders contains some of the tasks that have its slots.
	Pool    string
	Holders []request.PoolTask
	// BlockingRuns contains some of the runs that must end first.
	BlockingRuns []*service.Run
}

// utcTimePattern matches a time in an explanation, but not one inside a run id.
var utcTimePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:at|until|since|by) \d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
})

// localizeTimes converts the times in explanation to the user's time zone.
func (rc *requestContext) localizeTimes(explanation string) string {
	return utcTimePattern().ReplaceAllStringFunc(explanation, func(match string) string {
		preposition, text, _ := strings.Cut(match, " ")
		parsed, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return match
		}
		return preposition + " " + formatDate(parsed.In(rc.Zone))
	})
}

// RenderExplanation renders a sentence of the service, with its times in the user's time zone.
func (rc *requestContext) RenderExplanation(text string) template.HTML {
	return renderCodeSpans(rc.localizeTimes(text))
}

// LoadRunNotice explains why run is queued, or who cancelled or marked it. Its Text is empty otherwise.
func (rc *requestContext) LoadRunNotice(run *service.Run) (notice stateNotice, err error) {
	notice.State = run.State
	if run.State == engine.RunQueued {
		if notice.Text, err = rc.svc.Causes().ExplainQueuedRun(rc.ctx, run); err != nil || notice.Text == "" {
			return notice, nil //nolint:nilerr // The page must render while no leader answers.
		}
		notice.Text = "This run " + notice.Text + "."
		notice.BlockingRuns, err = listBlockingRuns(rc, run, notice.Text)
		return notice, err
	}
	if notice.Text, err = rc.svc.Causes().ExplainIntervention(rc.ctx, run); notice.Text == "" {
		return notice, err
	}
	if !strings.HasPrefix(notice.Text, "`") { // Otherwise its subject is a task.
		notice.Text = "This run was " + notice.Text
	}
	notice.Text += "."
	return notice, nil
}

// listBlockingRuns returns the runs that explanation, which is about run or one of its tasks, refers to.
func listBlockingRuns(rc *requestContext, run *service.Run, explanation string) ([]*service.Run, error) {
	filter := store.RunFilter{DagID: run.DagID, Served: true, Limit: maxLinkedBlockers}
	switch {
	case strings.Contains(explanation, "depends on the past"):
		filter.Dates.To = run.LogicalDate.Add(-time.Microsecond)
		filter.Order = "-logical_date"
		filter.Limit = 1
	case strings.Contains(explanation, "max_active_runs"), strings.Contains(explanation, " at a time"):
		filter.Unfinished = true
		filter.States = []engine.RunState{engine.RunRunning}
	default:
		return nil, nil
	}
	return rc.svc.ListRuns(rc.ctx, filter)
}

// loadTaskNotice returns the notice for task, whose state explanation describes.
func loadTaskNotice(rc *requestContext, f *runPageData, task *service.Task, explanation string) (notice stateNotice, err error) {
	notice = stateNotice{State: task.State, Text: explanation}
	if task.State != engine.Scheduled && task.State != engine.None {
		return notice, nil
	}
	if task.State == engine.Scheduled && task.Hook == "" && strings.Contains(explanation, " the pool ") {
		notice.Pool = cmp.Or(f.graph.Dag.Task(task.ID).Pool, store.DefaultPool)
		tasks, err := rc.svc.Causes().ListPoolTasks(rc.ctx, notice.Pool)
		notice.Holders = store.Paginate(tasks.Holding, store.Page{Limit: maxLinkedBlockers})
		return notice, err
	}
	notice.BlockingRuns, err = listBlockingRuns(rc, f.Run, explanation)
	return notice, err
}

// findRepresentative returns the task of summary or, if it is mapped, its first element in state.
func findRepresentative(rc *requestContext, f *runPageData, summary *service.Summary, state engine.State) (service.Task, error) {
	if summary.Elements == 0 {
		return summary.Task, nil
	}
	filter := store.InstanceFilter{Task: summary.ID, State: state, NoHooks: true, Limit: 1}
	if state == engine.None {
		return service.Task{ID: summary.ID, MapIndex: summary.Elements - 1, State: state}, nil // Elements start in order.
	}
	elements, err := rc.svc.Tasks(rc.ctx, f.Run, filter)
	if len(elements) == 0 {
		return summary.Task, err // Its state has just changed.
	}
	return elements[0], nil
}

// setRowReasons sets the Message of each row that has not succeeded and is not running to the reason for its state.
func setRowReasons(rc *requestContext, f *runPageData, rows []service.Summary) error {
	var keys []engine.Key
	var explainedRows []*service.Summary
	for i := range rows {
		row := &rows[i]
		if row.State == engine.Running || row.State == engine.Success && row.Cause != engine.ByMarkSuccess {
			continue
		}
		task, err := findRepresentative(rc, f, row, row.State)
		switch {
		case err != nil:
		case row.State == engine.Success:
			row.Message, err = rc.svc.Causes().ExplainMark(rc.ctx, f.Run, &task)
		case row.State == engine.Failed:
			row.Message, err = rc.svc.Causes().DescribeFailure(rc.ctx, f.Run, &task)
			if row.Elements > 0 {
				row.Message = task.Key().String() + ": " + row.Message
			}
		default:
			keys = append(keys, task.Key())
			explainedRows = append(explainedRows, row)
		}
		if err != nil {
			return err
		}
	}
	texts, err := rc.svc.Causes().ExplainStates(rc.ctx, f.Run, keys)
	for i, text := range texts {
		explainedRows[i].Message = rc.localizeTimes(strings.TrimPrefix(text, explainedRows[i].Key().String()+" "))
	}
	return err
}

// loadMappedNotice explains why the first waiting element of a mapped task waits. Its Text is empty if none does.
func loadMappedNotice(rc *requestContext, f *taskPageData) (stateNotice, error) {
	waitingStates := []engine.State{engine.Scheduled, engine.UpForRetry, engine.Deferred, engine.UpForReschedule, engine.None}
	index := slices.IndexFunc(waitingStates, func(state engine.State) bool { return f.Task.Counts[state] > 0 })
	if index < 0 {
		return stateNotice{}, nil
	}
	element, err := findRepresentative(rc, f.runPageData, &f.Task, waitingStates[index])
	if err != nil {
		return stateNotice{}, err
	}
	explanation, err := rc.svc.Instances().ExplainState(rc.ctx, f.Run, element.Key())
	if err != nil {
		return stateNotice{}, err
	}
	return loadTaskNotice(rc, f.runPageData, &element, explanation)
}
