package ui

import (
	"encoding/json"
	"maps"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

const (
	// maxListedLoops limits the loops in the header of a run, and maxIterationColumns the tasks of a table of iterations.
	maxListedLoops      = 5
	maxIterationColumns = 20
)

// ListLoops returns a link to the iterations of each of the run's first loops.
func (f *runPageData) ListLoops() (links []navLink) {
	for _, group := range f.graph.Dag.Groups {
		if gate := f.graph.Dag.LoopGate(group.ID); gate != nil && len(links) < maxListedLoops {
			links = append(links, navLink{Label: group.ID, URL: taskURL(f.URL, engine.Key{Task: gate.ID, Index: engine.Unmapped}, "/iterations")})
		}
	}
	return links
}

// FindLoopGate returns the gate of the loop that contains the task, or nil.
func (f *taskPageData) FindLoopGate() *ir.Task {
	if f.Definition == nil {
		return nil
	}
	return f.graph.Dag.EnclosingLoopGate(f.Definition.Group)
}

// IterationsURL returns the URL of the iterations of the loop that contains the task.
func (f *taskPageData) IterationsURL() string {
	gate := f.FindLoopGate()
	key := engine.Key{Task: gate.ID, Index: engine.Unmapped}
	for group := f.graph.Dag.Group(gate.Group); group != nil; group = f.graph.Dag.Group(group.Parent) {
		if group.Map != nil {
			key.Index = f.Task.MapIndex
		}
	}
	return taskURL(f.URL, key, "/iterations")
}

// iterationRow is one iteration of a loop.
type iterationRow struct {
	Number int
	// Tries has the latest try of each column's task in this iteration, or nil.
	Tries []*service.Try
	// Result is the output of the gate.
	Result json.RawMessage
}

// serveIterationsPage shows the loop whose gate is the task of f.
func serveIterationsPage(rc *requestContext, f *taskPageData) error {
	if f.Definition == nil || f.Definition.Loop == nil {
		return newNotFoundError("`%s` is not the gate of a loop", f.Task.Key())
	}
	if f.Task.Elements > 0 {
		return rc.redirect(taskURL(f.URL, f.Task.Key())) // Each element has its own iterations.
	}
	tasks, err := listLoopTasks(rc, f)
	if err != nil {
		return err
	}
	rows := map[int]*iterationRow{}
	for column := range tasks {
		tries, err := rc.svc.Instances().ListTries(rc.ctx, f.Run, &tasks[column].Task)
		if err != nil {
			return err
		}
		for i, try := range tries {
			if rows[try.Iteration] == nil {
				rows[try.Iteration] = &iterationRow{Number: try.Iteration, Tries: make([]*service.Try, len(tasks))}
			}
			rows[try.Iteration].Tries[column] = &tries[i]
		}
	}
	page := listPage[*iterationRow]{Pager: newPager(rc, rowsPerPage)}
	page.Items = page.Pager.paginate(slices.SortedFunc(maps.Values(rows), func(a, b *iterationRow) int { return b.Number - a.Number }))
	for _, row := range page.Items {
		if gateTry := row.Tries[len(tasks)-1]; gateTry != nil {
			if row.Result, err = rc.svc.Instances().GetTryOutput(rc.ctx, f.Run, f.Task.Key(), gateTry.Number); err != nil {
				return err
			}
		}
	}
	return rc.render("iterations", struct {
		*taskPageData
		listPage[*iterationRow]
		Columns []service.Summary
	}{f, page, tasks})
}

// listLoopTasks returns the first tasks of the loop whose gate is the task of f, in topological order, and then the gate.
func listLoopTasks(rc *requestContext, f *taskPageData) (tasks []service.Summary, _ error) {
	for _, index := range f.graph.Order() {
		definition := f.graph.Dag.Tasks[index]
		if definition == f.Definition || f.graph.Dag.EnclosingLoopGate(definition.Group) != f.Definition {
			continue
		}
		task, err := findTask(rc, f.runPageData, engine.Key{Task: definition.ID, Index: f.Task.MapIndex})
		if err != nil {
			return nil, err
		}
		if tasks = append(tasks, task); len(tasks) == maxIterationColumns {
			break
		}
	}
	return append(tasks, f.Task), nil
}
