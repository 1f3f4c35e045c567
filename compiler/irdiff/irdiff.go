// Package irdiff computes the differences between two compiled programs.
//
// It compares IR, so it ignores comments, formatting and refactoring that preserves the graph, and a change
// to a template appears in each task that uses it. Two dags differ exactly when their hashes do. The types
// define the JSON output.
package irdiff

import (
	"maps"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// maxComparedRuns is how many runs of a changed schedule are compared.
const maxComparedRuns = 5

// Change is the kind of difference in a dag, a task or an edge.
type Change string

// The changes.
const (
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
)

// Dag is a dag that differs. One that is added or removed lists its tasks and
// edges, but no settings.
type Dag struct {
	ID       string    `json:"id"`
	Change   Change    `json:"change"`
	OldHash  string    `json:"old_hash,omitempty"`
	NewHash  string    `json:"new_hash,omitempty"`
	Settings []Setting `json:"settings,omitempty"`
	Runs     *Runs     `json:"next_runs,omitempty"`
	Tasks    []Task    `json:"tasks,omitempty"`
	Edges    []Edge    `json:"edges,omitempty"`
}

// Task is a task that differs in more than its edges.
type Task struct {
	ID       string    `json:"id"`
	Change   Change    `json:"change"`
	Settings []Setting `json:"settings,omitempty"`
}

// Edge is an edge that only one side has.
type Edge struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Change Change `json:"change"`
}

// Setting is a key with its value on each side, which is absent where it is not set.
type Setting struct {
	Key string `json:"key"`
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Lines is a unified diff, without its header, for a value of several lines.
	Lines string `json:"diff,omitempty"`
}

// Runs is the effect of a schedule change.
type Runs struct {
	// Old and New contain the next scheduled runs, each in its dag's timezone.
	Old []timetable.Run `json:"old"`
	New []timetable.Run `json:"new"`
	// Backlog counts, up to MaxBacklog, the past ticks of the new schedule if it catches up.
	Backlog int `json:"catchup_runs,omitempty"`
}

// MaxBacklog is where Runs.Backlog stops counting.
const MaxBacklog = 10_000

// Programs returns the dags that differ, by id. Runs are those due after now.
func Programs(before, after *ir.Program, now time.Time) ([]Dag, error) {
	dags := []Dag{}
	for _, p := range pairByID(before.Dags, after.Dags, func(d *ir.Dag) string { return d.ID }) {
		if p.change() == Changed && p.before.Hash == p.after.Hash {
			continue
		}
		d, err := compareDags(p, now)
		if err != nil {
			return nil, err
		}
		dags = append(dags, d)
	}
	return dags, nil
}

// pair contains the old and new items with the same id.
type pair[T any] struct {
	id            string
	before, after *T
}

func (p pair[T]) change() Change {
	switch {
	case p.before == nil:
		return Added
	case p.after == nil:
		return Removed
	}
	return Changed
}

func pairByID[T any](before, after []*T, id func(*T) string) []pair[T] {
	byID := map[string]pair[T]{}
	for _, item := range before {
		byID[id(item)] = pair[T]{id(item), item, nil}
	}
	for _, item := range after {
		byID[id(item)] = pair[T]{id(item), byID[id(item)].before, item}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b pair[T]) int { return strings.Compare(a.id, b.id) })
}

func compareDags(p pair[ir.Dag], now time.Time) (d Dag, err error) {
	d = Dag{ID: p.id, Change: p.change()}
	var before, after []*ir.Task
	if p.before != nil {
		d.OldHash = p.before.Hash
		before = p.before.Tasks
	}
	if p.after != nil {
		d.NewHash = p.after.Hash
		after = p.after.Tasks
	}
	for _, tasks := range pairByID(before, after, func(t *ir.Task) string { return t.ID }) {
		task := Task{ID: tasks.id, Change: tasks.change()}
		if task.Change == Changed {
			task.Settings = compareSettings(collectSettings(tasks.before), collectSettings(tasks.after))
		}
		if task.Change != Changed || len(task.Settings) > 0 {
			d.Tasks = append(d.Tasks, task)
		}
		d.Edges = append(d.Edges, findUniqueEdges(tasks.before, tasks.after, Removed)...)
		d.Edges = append(d.Edges, findUniqueEdges(tasks.after, tasks.before, Added)...)
	}
	if d.Change == Changed {
		d.Settings = compareSettings(collectSettings(p.before), collectSettings(p.after))
	}
	if d.Change == Changed && !maps.Equal(collectSettings(&p.before.Schedule), collectSettings(&p.after.Schedule)) {
		d.Runs, err = compareRuns(p.before.Schedule, p.after.Schedule, now)
	}
	return d, err
}

// findUniqueEdges returns the incoming edges of task that other does not have.
func findUniqueEdges(task, other *ir.Task, change Change) (edges []Edge) {
	if task == nil {
		return nil
	}
	for _, from := range task.Upstream {
		isShared := false
		if other != nil {
			_, isShared = slices.BinarySearch(other.Upstream, from)
		}
		if !isShared {
			edges = append(edges, Edge{from, task.ID, change})
		}
	}
	return edges
}

func compareRuns(before, after ir.Schedule, now time.Time) (*Runs, error) {
	oldTable, err := timetable.New(before)
	if err != nil {
		return nil, err
	}
	newTable, err := timetable.New(after)
	if err != nil || !oldTable.IsTimeBased() && !newTable.IsTimeBased() {
		return nil, err
	}
	runs := &Runs{}
	if after.Catchup {
		runs.Backlog = newTable.CountBacklog(now, MaxBacklog)
	}
	if runs.Old, err = listNextRuns(before, now); err == nil {
		runs.New, err = listNextRuns(after, now)
	}
	return runs, err
}

func listNextRuns(schedule ir.Schedule, now time.Time) ([]timetable.Run, error) {
	schedule.Catchup = false // Skip past ticks.
	table, err := timetable.New(schedule)
	if err != nil {
		return nil, err
	}
	runs := []timetable.Run{}
	for run := range table.Upcoming(now) {
		if run.RunAfter.After(now) {
			runs = append(runs, run)
		}
		if len(runs) == maxComparedRuns {
			break
		}
	}
	return runs, nil
}
