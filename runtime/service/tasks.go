package service

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// Task is a task, an element or a hook of a run, as users see it.
type Task struct {
	ID string `json:"id"`
	// MapIndex is -1 unless the task is mapped.
	MapIndex int `json:"map_index"`
	// Hook is set for a hook. ID and MapIndex then name its task, and ID is empty for the dag's.
	Hook  engine.Hook  `json:"hook,omitempty"`
	State engine.State `json:"state"`
	Tries int          `json:"tries"`
	// Iteration is that of the latest try of a task in a loop. It is zero again once the task is reset.
	Iteration int `json:"iteration,omitempty"`
	// Output is null unless the task succeeded and stores one.
	Output  json.RawMessage `json:"output"`
	Label   string          `json:"label,omitempty"`
	Cached  bool            `json:"cached,omitempty"`
	Cause   engine.Cause    `json:"cause,omitempty"`
	Message string          `json:"message,omitempty"`
	Started time.Time       `json:"started_at,omitzero"`
	Ended   time.Time       `json:"ended_at,omitzero"`
	// Due is the time at which a waiting task resumes, and Deadline the time at which a sensor times out.
	Due      time.Time `json:"due_at,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`

	// outputBytes is the size of the stored output, whether or not Output was read.
	outputBytes int
}

func describeTask(i *store.InstanceRow) Task {
	return Task{
		ID: i.Task, MapIndex: i.Index, Hook: i.Hook, State: i.State, Tries: i.Try, Output: i.Output, Label: i.Label, Cached: i.Cached,
		Cause: i.Cause, Message: i.Message, Started: i.Started, Ended: i.Ended, Due: i.Due, Deadline: i.Deadline,
		Iteration: i.Iteration, outputBytes: i.OutputBytes,
	}
}

// Key returns the task's identifier within its run.
func (t *Task) Key() engine.Key { return engine.Key{Task: t.ID, Index: t.MapIndex, Hook: t.Hook} }

// hasUnreachedTasks reports whether some of the run's tasks may have no record. That is so until the run has a final
// state, and permanently if it was cancelled before it started.
func (r *Run) hasUnreachedTasks() bool {
	s := r.Record.Status
	return s.Round == 0 || s.State != engine.RunSuccess && s.State != engine.RunFailed
}

// Tasks returns the tasks of a run by id and index, each followed by its hooks.
func (s *Service) Tasks(ctx context.Context, run *Run, f store.InstanceFilter) ([]Task, error) {
	requestedFilter := f
	addUnreached := run.hasUnreachedTasks() && (f.State == "" || f.State == engine.None)
	if addUnreached {
		f.Page = store.Page{}
		f.State = ""
	}
	instances, err := s.store.ListInstances(ctx, run.Record.ID, f)
	if err != nil {
		return nil, err
	}
	tasks := make([]Task, len(instances))
	for n, i := range instances {
		tasks[n] = describeTask(&i)
	}
	if !addUnreached {
		return tasks, nil
	}
	dag, err := s.store.GetVersion(ctx, run.Version)
	if err != nil {
		return nil, err
	}
	compareID := func(t Task, id string) int { return strings.Compare(t.ID, id) }
	recordedCount := len(tasks)
	for _, t := range dag.Tasks {
		if _, found := slices.BinarySearchFunc(tasks[:recordedCount], t.ID, compareID); !found && (f.Task == "" || f.Task == t.ID) {
			tasks = append(tasks, Task{ID: t.ID, MapIndex: engine.Unmapped, State: engine.None})
		}
	}
	slices.SortStableFunc(tasks, func(a, b Task) int { return compareID(a, b.ID) })
	tasks = slices.DeleteFunc(tasks, func(t Task) bool { return requestedFilter.State != "" && t.State != requestedFilter.State })
	return store.Paginate(tasks, requestedFilter.Page), nil
}

// FindTask returns the task of a run that has a name such as `load`, `load[3]`
// or `load:on_retry:notify`. Of a hook that fired more than once that is the
// last firing; `load:on_retry:1:notify` is the one after try 1.
func (q InstanceQueries) FindTask(ctx context.Context, run *Run, name string) (*Task, error) {
	id := name
	if end := strings.IndexAny(name, "[:"); end >= 0 {
		id = name[:end]
	}
	elementCount := 0
	// An id may itself contain those characters, and a dag's hook has no id.
	filters := []store.InstanceFilter{{Task: id}, {}}
	var index int
	if _, err := fmt.Sscanf(name[len(id):], "[%d]", &index); err == nil {
		filters = slices.Insert(filters, 0, store.InstanceFilter{Task: id, Index: &index})
	}
	for _, filter := range filters {
		tasks, err := q.svc.Tasks(ctx, run, filter)
		if err != nil {
			return nil, err
		}
		var match *Task
		for i, t := range tasks {
			owner := engine.Key{Task: t.ID, Index: t.MapIndex}
			matchesName := t.Key().String() == name || t.Hook != "" && strings.TrimPrefix(owner.String()+":"+string(t.Hook), ":") == name
			if matchesName && (match == nil || t.Hook.Try() > match.Hook.Try()) {
				match = &tasks[i]
			}
			if t.ID == id && t.MapIndex != engine.Unmapped {
				elementCount = max(elementCount, t.MapIndex+1)
			}
		}
		if match != nil {
			return match, nil
		}
	}
	if elementCount > 0 && !strings.Contains(name, ":") {
		return nil, errcode.New(errcode.ErrNotFound, "`%s` is mapped: name one of `%[1]s[0]` to `%[1]s[%d]`", id, elementCount-1)
	}
	return nil, errcode.New(errcode.ErrNotFound, "run %s of `%s` has no task `%s`", run.RunID, run.DagID, name)
}
