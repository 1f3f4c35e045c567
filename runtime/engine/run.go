package engine

import (
	"iter"
	"slices"
	"time"

	"dagc/spec/ir"
)

// Run is one run of a dag.
type Run struct {
	plan   *Plan
	id     string
	status Status
	// now is the time of the current event.
	now time.Time

	// heads contains each task's Unmapped instance, and mapped the elements of each mapped task.
	heads  []instance
	mapped map[int]*mappedInstances
	// hooks contains the fired hooks, in order.
	hooks     []*instance
	hookByKey map[Key]*instance
	// orphanRecords contains the records of instances that plan does not define.
	orphanRecords []Instance
	// implicitEdges contains the plan's implicit edges, plus those that only this run needs.
	implicitEdges map[int][]edge
	// pendingExpansions contains the mappings whose length was requested and not yet reported.
	pendingExpansions map[*mappingGroup]bool
	repeats           repeatState

	// unfinishedTaskCount and unfinishedHookCount count the non-terminal instances. activeAttemptCount counts
	// those that an interrupted run still waits for.
	unfinishedTaskCount, unfinishedHookCount, activeAttemptCount int
	// stoppingAttemptCount counts the attempts that a cancel, the run's timeout or a mark is stopping.
	stoppingAttemptCount int

	// queue contains the instances to evaluate for the current event.
	queue          []*instance
	dirtyInstances []*instance
	statusDirty    bool
	effects        Effects
}

// instance is the in-memory form of an Instance.
type instance struct {
	task, index, try int32
	dirty            bool
	// shortCircuitedBy is the short circuit that has skipped this instance and all its descendants, or nil.
	shortCircuitedBy *instance
	state            State
	cause            Cause
	startTime        time.Time
	// upstreamCounts counts the flags of its upstream instances. A head counts whole tasks. An element counts
	// the same map index of the tasks in its group, and is also subject to its head's counts.
	upstreamCounts flagCounts
	// skippedBy is the branch or short circuit that skips this instance.
	skippedBy *instance
	extra     *instanceExtra
}

// instanceExtra contains the fields that most instances never need, and is allocated lazily.
type instanceExtra struct {
	// Detail.Cause is unused: instance.cause stores the value.
	Detail
	// pendingKillHookCount counts the on_kill hooks that must end before another try starts.
	pendingKillHookCount int
	// wakeRequested is true if an external event arrived while the instance was running.
	wakeRequested bool
	hook          *hookInvocation
}

// mappedInstances contains the elements of a mapped task. Those with an index beyond the head's Count are
// Removed, or are being stopped.
type mappedInstances struct {
	elements      []*instance
	elementCounts flagCounts
}

// ensureExtra returns i.extra for writing, allocating it if necessary.
func (i *instance) ensureExtra() *instanceExtra {
	if i.extra == nil {
		i.extra = new(instanceExtra)
	}
	return i.extra
}

var emptyExtra instanceExtra

// getExtra returns i.extra or a shared zero value. The caller must not modify the result.
func (i *instance) getExtra() *instanceExtra {
	if i.extra == nil {
		return &emptyExtra
	}
	return i.extra
}

func (i *instance) isHook() bool            { return i.getExtra().hook != nil }
func (i *instance) getFlags() upstreamFlags { return getStateFlags(i.state, i.cause) }

// New starts a run of p. runID seeds the jitter of its retry delays.
func New(p *Plan, runID string, now time.Time) *Run {
	r := newEmptyRun(p, runID, now)
	r.startFirstRound()
	return r
}

// NewPartialRun starts a run of only the tasks and groups in ids. Every other task is skipped with the cause
// ByOnly, and trigger rules ignore it.
func NewPartialRun(p *Plan, runID string, ids []string, now time.Time) (*Run, error) {
	selected, err := p.resolveIDs(ids)
	if err != nil {
		return nil, err
	}
	r := newEmptyRun(p, runID, now)
	for task := range r.heads {
		if !selected[task] {
			r.setState(&r.heads[task], Skipped, ByOnly)
		}
	}
	r.startFirstRound()
	return r, nil
}

func newEmptyRun(p *Plan, runID string, now time.Time) *Run {
	r := &Run{plan: p, id: runID, now: now, heads: make([]instance, len(p.tasks))}
	for task := range r.heads {
		r.heads[task] = instance{task: int32(task), index: Unmapped, state: None}
	}
	return r
}

func (r *Run) startFirstRound() {
	r.reopenRun()
	r.rebuildCounters()
	r.processQueue()
}

// TakeEffects returns and resets the effects accumulated since the last call.
func (r *Run) TakeEffects() Effects {
	effects := r.effects
	effects.Changed = slices.Grow(effects.Changed, len(r.dirtyInstances))
	for _, i := range r.dirtyInstances {
		i.dirty = false
		effects.Changed = append(effects.Changed, r.buildRecord(i))
	}
	effects.Changed = append(effects.Changed, r.repeats.takeDirtyRecords()...)
	if r.statusDirty {
		effects.Status = new(r.status)
	}
	r.effects = Effects{}
	r.dirtyInstances = r.dirtyInstances[:0]
	r.statusDirty = false
	return effects
}

// Plan returns the plan that the run is pinned to.
func (r *Run) Plan() *Plan { return r.plan }

// Status returns the run's record.
func (r *Run) Status() Status { return r.status }

// Instance returns the record of the instance key, and whether the run has it.
func (r *Run) Instance(key Key) (Instance, bool) {
	if i := r.findInstance(key); i != nil {
		return r.buildRecord(i), true
	}
	return Instance{}, false
}

// Attempt returns the instance's latest attempt, if it is Running or Deferred.
func (i Instance) Attempt() Attempt {
	if i.getInternalState() == Deferred {
		return Attempt{i.Key, i.Try, i.Poke - 1}
	}
	return Attempt{i.Key, i.Try, i.Poke}
}

// Instances yields the user-visible instances, ordered by task and index, followed by the hooks.
func (r *Run) Instances() iter.Seq[Instance] { return r.filterVisible(r.allInstances()) }

// Elements yields the elements of task, or its single instance if it is not expanded.
func (r *Run) Elements(task string) iter.Seq[Instance] {
	var instances []*instance
	if taskIndex, ok := r.plan.graph.Index(task); ok {
		instances = r.resolveElements(&r.heads[taskIndex])
	}
	return r.filterVisible(slices.Values(instances))
}

// RunningAttempts returns the attempts that have started and were not reported.
func (r *Run) RunningAttempts() []Attempt {
	var attempts []Attempt
	for i := range r.allInstances() {
		if i.state == Running {
			attempts = append(attempts, r.buildRecord(i).Attempt())
		}
	}
	return attempts
}

// TaskState returns the state of task. For a mapped task it is Running until all elements have ended, then a
// failure state if any element has one, and otherwise Success unless all were skipped.
func (r *Run) TaskState(task string) State {
	taskIndex, ok := r.plan.graph.Index(task)
	if !ok {
		return Removed
	}
	if r.heads[taskIndex].state != Expanded {
		return r.heads[taskIndex].state
	}
	switch s := r.mapped[taskIndex].elementCounts.flags; {
	case s.hasAny(anyPending):
		return Running
	case s.hasAny(anyFailed):
		return Failed
	case s.hasAny(anyUpstreamFailed):
		return UpstreamFailed
	case s.hasAny(anySuccess):
		return Success
	default:
		return Skipped
	}
}

func (r *Run) filterVisible(instances iter.Seq[*instance]) iter.Seq[Instance] {
	return func(yield func(Instance) bool) {
		for i := range instances {
			if i.state.IsVisible() && !yield(r.buildRecord(i)) {
				return
			}
		}
	}
}

// allInstances yields every instance, hooks last.
func (r *Run) allInstances() iter.Seq[*instance] {
	return func(yield func(*instance) bool) {
		yieldAll := func(instances []*instance) bool {
			return !slices.ContainsFunc(instances, func(i *instance) bool { return !yield(i) })
		}
		for task := range r.heads {
			if !yield(&r.heads[task]) {
				return
			}
			if s := r.mapped[task]; s != nil && !yieldAll(s.elements) {
				return
			}
		}
		yieldAll(r.hooks)
	}
}

// getElements returns the current elements of task, or nil unless its head is Expanded.
func (r *Run) getElements(task int) []*instance {
	if head := &r.heads[task]; head.state == Expanded {
		return r.mapped[task].elements[:head.extra.Count]
	}
	return nil
}

// resolveElements returns the elements of i if it is an Expanded head, and otherwise i itself.
func (r *Run) resolveElements(i *instance) []*instance {
	if i.state == Expanded {
		return r.getElements(int(i.task))
	}
	return []*instance{i}
}

// isInGraph reports whether i is neither a hook nor an element beyond its mapping's length.
func (r *Run) isInGraph(i *instance) bool {
	return !i.isHook() && (i.index == Unmapped || int(i.index) < len(r.getElements(int(i.task))))
}

func (r *Run) findInstance(key Key) *instance {
	if key.Hook != "" {
		return r.hookByKey[key]
	}
	task, ok := r.plan.graph.Index(key.Task)
	if !ok {
		return nil
	}
	if key.Index == Unmapped {
		return &r.heads[task]
	}
	if s := r.mapped[task]; s != nil && key.Index >= 0 && key.Index < len(s.elements) {
		return s.elements[key.Index]
	}
	return nil
}

func (r *Run) getKey(i *instance) Key {
	if hook := i.getExtra().hook; hook != nil {
		return hook.key
	}
	return Key{Task: r.plan.tasks[i.task].ID, Index: int(i.index)}
}

func (r *Run) getDefinition(i *instance) *ir.Task {
	if hook := i.getExtra().hook; hook != nil {
		return hook.task
	}
	return r.plan.tasks[i.task]
}

func (r *Run) buildRecord(i *instance) Instance {
	record := Instance{Key: r.getKey(i), State: i.getRecordedState(), Try: int(i.try), Started: i.startTime, Detail: i.getExtra().Detail}
	record.Cause = i.cause
	return record
}
