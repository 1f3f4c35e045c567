package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/mask"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// Input is the state and output of a task, as a downstream task reads them.
type Input struct {
	eval.Result
	// Secrets contains the secrets inside the output.
	Secrets []string
}

// UpstreamResult is the result of a task in another run.
type UpstreamResult struct {
	Input
	// Elements contains the outputs of its successful instances, by index.
	Elements map[int]value.Value
}

// maxCachedOutputBytes is the size of a run's cached outputs above which unread ones are evicted.
const maxCachedOutputBytes = 32 << 20

// outputCache contains the decoded outputs of a run's tasks, so that all readers share one value. A miss is loaded
// from the store.
type outputCache struct {
	tasks map[string]*taskOutputs
	// isPartial is true if the store has outputs that are not in tasks.
	isPartial   bool
	size, limit int
}

type taskOutputs struct {
	// outputs contains the output of the Unmapped instance, followed by those of the elements.
	outputs []cachedOutput
	// isLoaded is true if outputs contains every stored output of the task.
	isLoaded bool
	// summary is the task as a reader outside its mapping sees it, or nil.
	summary *Input
	size    int
	wasRead bool
}

func (t *taskOutputs) getOutput(index int) cachedOutput {
	if index+1 < len(t.outputs) {
		return t.outputs[index+1]
	}
	return cachedOutput{}
}

type cachedOutput struct {
	// try is zero if there is no output.
	try     int
	value   value.Value
	secrets []string
}

func newOutputCache(restored bool) outputCache {
	return outputCache{tasks: map[string]*taskOutputs{}, isPartial: restored, limit: maxCachedOutputBytes}
}

func (c *outputCache) getTask(task string) *taskOutputs {
	t := c.tasks[task]
	if t == nil {
		t = &taskOutputs{isLoaded: !c.isPartial}
		c.tasks[task] = t
	}
	return t
}

func (c *outputCache) put(task string, index int, output cachedOutput, size int) {
	t := c.getTask(task)
	t.outputs = append(t.outputs, make([]cachedOutput, max(0, index+2-len(t.outputs)))...)
	t.outputs[index+1] = output
	t.size += size
	c.size += size
}

// CacheOutput implements Loop.
func (l loop) CacheOutput(job *Job, try store.Try, output value.Value, secrets []string) {
	r := l.getRun(job)
	r.secrets.add(secrets)
	r.outputs.put(try.Task, try.Index, cachedOutput{try.Try, output, secrets}, len(try.Output.Masked))
}

func (c *outputCache) invalidateSummary(task string) {
	if t := c.tasks[task]; t != nil {
		t.summary = nil
	}
}

// evictUnread evicts the outputs that have not been read since the last eviction. They must be committed.
func (c *outputCache) evictUnread() {
	if c.size <= c.limit {
		return
	}
	for task, t := range c.tasks {
		if !t.wasRead {
			c.size -= t.size
			delete(c.tasks, task)
		}
		t.wasRead = false
	}
	c.isPartial = true
	c.limit = max(maxCachedOutputBytes, 2*c.size)
}

// loadInput returns task as seen by the reader with the map index index. mapping is the id of the reader's mapping, or
// empty.
func (s *Scheduler) loadInput(ctx context.Context, r *run, task, mapping string, index int) (Input, error) {
	taskMapping, isMapped := r.plan().Mapping(task)
	isSameMapping := isMapped && taskMapping.ID == mapping && index != engine.Unmapped
	if upstream, ok := r.UpstreamResults[task]; ok {
		if isSameMapping {
			if upstream.Output, ok = upstream.Elements[index]; !ok {
				upstream.State = string(engine.Skipped)
			}
		}
		return upstream.Input, nil
	}
	t := r.outputs.getTask(task)
	t.wasRead = true
	if !t.isLoaded {
		if err := s.loadOutputs(ctx, r, task); err != nil {
			return Input{}, fmt.Errorf("cannot read the output of `%s`: %w", task, err)
		}
	}
	if isSameMapping {
		instance, ok := r.Engine.Instance(engine.Key{Task: task, Index: index})
		if !ok {
			instance.State = r.Engine.TaskState(task)
		}
		return t.getInput(&instance), nil
	}
	if t.summary == nil {
		t.summary = t.summarize(r.Engine, task, isMapped)
	}
	return *t.summary, nil
}

func (t *taskOutputs) getInput(instance *engine.Instance) Input {
	input := Input{State: string(instance.State), Tries: instance.Try}
	// An instance that a user marked after clearing it has no output.
	if output := t.getOutput(instance.Index); instance.State == engine.Success && output.try == instance.Try && !instance.Started.IsZero() {
		input.Output = output.value
		input.Secrets = output.secrets
	}
	return input
}

func (t *taskOutputs) summarize(run *engine.Run, task string, isMapped bool) *Input {
	if !isMapped {
		instance, _ := run.Instance(engine.Key{Task: task, Index: engine.Unmapped})
		return new(t.getInput(&instance))
	}
	outputs := make([]value.Value, 0, len(t.outputs))
	var secrets []string
	for instance := range run.Elements(task) {
		if input := t.getInput(&instance); instance.State == engine.Success && instance.Index != engine.Unmapped {
			outputs = append(outputs, input.Output)
			secrets = append(secrets, input.Secrets...)
		}
	}
	slices.Sort(secrets)
	return &Input{eval.Result{Output: outputs, State: string(run.TaskState(task))}, slices.Compact(secrets)}
}

// loadOutputs adds a task's recorded outputs to those in memory, which may be newer.
func (s *Scheduler) loadOutputs(ctx context.Context, r *run, task string) error {
	stored, err := s.cfg.Store.ListOutputs(ctx, r.Record.ID, task)
	if err != nil {
		return err
	}
	t := r.outputs.getTask(task)
	dag := r.plan().Dag()
	for _, output := range stored {
		if t.getOutput(output.Index).try == 0 {
			v, secrets, err := Decode(ctx, s.cfg.Vault, dag, dag.Task(task).Output, output.Payload)
			if err != nil {
				return err
			}
			r.outputs.put(task, output.Index, cachedOutput{output.Try, v, secrets}, len(output.Masked))
		}
	}
	t.isLoaded = true
	return nil
}

// Decode returns a stored output as a value of the type that a task of dag
// declares, and the secrets inside it.
func Decode(ctx context.Context, vault Vault, dag *ir.Dag, t *ir.Type, p store.Payload) (v value.Value, secrets []string, err error) {
	data, secrets, err := Unseal(ctx, vault, p)
	if err != nil || data == nil || t == nil {
		return nil, nil, err
	}
	var loc *time.Location
	if loc, err = timetable.Location(dag.Schedule.Timezone); err != nil {
		return nil, nil, err
	}
	if v, err = value.FromJSON(data); err == nil {
		v, err = value.Convert(v, t, loc)
	}
	if err != nil {
		return nil, nil, errors.New(mask.New(secrets...).String(err.Error()))
	}
	return v, secrets, nil
}
