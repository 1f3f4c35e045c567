package engine

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"time"

	"dagc/spec/ir"
)

// Restore rebuilds a run from records, which may be in any order, and reissues every pending effect.
//
// Running instances stay Running: the caller adopts each of Run.RunningAttempts, or verifies that it has
// terminated and reports it as Lost. The caller also wakes the Deferred instances whose event it may have
// missed.
func Restore(p *Plan, runID string, status Status, records []Instance, now time.Time) (*Run, error) {
	return newEmptyRun(p, runID, now).restoreRecords(status, records)
}

// RestoreOutline is Restore for a complete run, from records that may omit the elements that succeeded with
// no Detail. It assumes one try for each of those, so the run may be edited and its changes stored, but it
// must not be executed.
func RestoreOutline(p *Plan, runID string, status Status, records []Instance, now time.Time) (*Run, error) {
	r := newEmptyRun(p, runID, now)
	for _, head := range records {
		if task, ok := p.graph.Index(head.Task); ok && head.State == Expanded && head.isValid() && p.mappingByTask[task] != nil {
			r.allocateElements(p.mappingByTask[task], head.Count)
			for _, element := range r.mapped[task].elements[:head.Count] {
				element.state = Success
				element.try = 1
			}
		}
	}
	return r.restoreRecords(status, records)
}

// IsComplete reports whether the run is done and has a final state, which implies that each of its elements
// has a record.
func (s Status) IsComplete() bool { return s.Done && (s.State == RunSuccess || s.State == RunFailed) }

func (r *Run) restoreRecords(status Status, records []Instance) (*Run, error) {
	for _, record := range records {
		if !record.isValid() {
			return nil, fmt.Errorf("run %s: the record of %s is corrupt: its state is %q", r.id, record.Key, record.State)
		}
	}
	r.status = status
	r.loadRecords(slices.Values(records))
	r.rebuildCounters()
	if status.Done {
		r.queue = nil
		return r, nil
	}
	r.reissueEffects()
	r.setRunTimer()
	r.processQueue()
	return r, nil
}

func (i Instance) isValid() bool {
	switch i.State {
	case Expanded:
		return i.Index == Unmapped && i.Hook == "" && 0 < i.Count && i.Count <= ir.MaxElements
	case None, Scheduled, Running, UpForRetry, UpForReschedule, Deferred, Success, Failed, Skipped, UpstreamFailed, Removed:
		return Unmapped <= i.Index && i.Index < ir.MaxElements
	default:
		return false
	}
}

// loadRecords fills an empty run from records, which may belong to another version of the dag.
func (r *Run) loadRecords(records iter.Seq[Instance]) {
	for record := range records {
		if (repeater{r}).loadScopeRecord(record) {
			continue
		}
		i := r.findOrCreateInstance(record.Key)
		if i == nil {
			if record.State != Removed {
				record = Instance{Key: record.Key, State: Removed, Try: record.Try}
				r.effects.Changed = append(r.effects.Changed, record)
			}
			r.orphanRecords = append(r.orphanRecords, record)
			continue
		}
		i.try = int32(record.Try)
		if isHead := !i.isHook() && i.index == Unmapped; isHead && !r.isValidHeadState(int(i.task), record.State) {
			r.markDirty(i)
			continue
		}
		i.state = record.getInternalState()
		i.cause = record.Cause
		i.startTime = record.Started
		record.Cause = ""
		if !reflect.ValueOf(&record.Detail).Elem().IsZero() {
			i.ensureExtra().Detail = record.Detail
		}
	}
}

// isValidHeadState reports whether the head of task can be in state.
func (r *Run) isValidHeadState(task int, state State) bool {
	if r.plan.mappingByTask[task] == nil {
		return state.IsVisible()
	}
	return state != Removed && state.IsTerminal() || state == None
}

// findOrCreateInstance returns the instance for key, allocating it if necessary, or nil if the plan does not
// define it.
func (r *Run) findOrCreateInstance(key Key) *instance {
	definition := r.plan.Task(key)
	if definition == nil {
		return nil
	}
	if key.Hook != "" {
		owner := r.findOrCreateInstance(Key{Task: key.Task, Index: key.Index})
		if owner == nil && key.Task != "" {
			return nil
		}
		return r.addHook(&hookInvocation{key, definition, owner})
	}
	if i := r.findInstance(key); i != nil {
		return i
	}
	task, _ := r.plan.graph.Index(key.Task)
	if group := r.plan.mappingByTask[task]; group != nil {
		r.allocateElements(group, key.Index+1)
	}
	return r.findInstance(key)
}

// reissueEffects emits again the Ready, Stop and Timer effects that the instances wait for.
func (r *Run) reissueEffects() {
	r.effects.Ready = nil
	r.effects.Stop = nil
	repeater{r}.reissueScopeTimers()
	for i := range r.allInstances() {
		switch {
		case i.state == Scheduled:
			r.effects.Ready = append(r.effects.Ready, r.getKey(i))
		case i.state == Running && i.cause != "":
			r.effects.Stop = append(r.effects.Stop, r.buildRecord(i).Attempt())
		case i.extra != nil:
			r.setTimer(r.getKey(i), i.extra.Due)
		}
	}
}

// SetVersion moves the run to the dag version p, and clears nothing. Tasks that p lacks become Removed; new
// tasks reopen the run. It returns an error while an attempt is running.
func (r *Run) SetVersion(p *Plan, now time.Time) error {
	if len(r.RunningAttempts()) > 0 {
		return errors.New("the run cannot move to another version of its dag while tasks are running")
	}
	r.now = now
	r.switchPlan(p)
	r.rebuildCounters()
	if r.unfinishedTaskCount > 0 && r.status.State != RunRunning {
		r.reopenRun()
	}
	r.reissueEffects()
	r.processQueue()
	return nil
}

// CopyWithVersion is Repin on a copy of the run.
func (r *Run) CopyWithVersion(p *Plan, now time.Time) (*Run, error) {
	repinned := *r // SetVersion does not modify the data that the two runs share.
	return &repinned, repinned.SetVersion(p, now)
}

func (r *Run) switchPlan(p *Plan) {
	repinned := newEmptyRun(p, r.id, r.now)
	repinned.status = r.status
	repinned.statusDirty = r.statusDirty
	repinned.effects = r.effects
	repinned.effects.Expand = nil
	repinned.loadRecords(slices.Values(r.orphanRecords))
	repinned.loadRecords(func(yield func(Instance) bool) {
		for i := range r.allInstances() {
			if !yield(r.buildRecord(i)) {
				return
			}
		}
	})
	repeater{r}.copyScopesTo(repinned)
	for _, i := range r.dirtyInstances {
		if retained := repinned.findInstance(r.getKey(i)); retained != nil {
			repinned.markDirty(retained)
		} else if i.state == Removed { // loadRecords has emitted the other orphans.
			repinned.effects.Changed = append(repinned.effects.Changed, r.buildRecord(i))
		}
	}
	for i := range r.allInstances() {
		if i.getExtra().Poke == 0 {
			continue
		}
		// A waiting try ends here if the new version does not define its instance.
		if retained := repinned.findInstance(r.getKey(i)); retained == nil || retained.getExtra().Poke == 0 {
			end := r.buildTryEnd(i, Failed, ByClear, formatStopMessage(ByClear))
			repinned.effects.Ended = append(repinned.effects.Ended, end)
		}
	}
	*r = *repinned
}

// Resume continues a run that failed, was interrupted or crashed, on the dag version p. The caller must have
// verified that no attempt is alive, and must not have reported any as Lost: here they consume no retry and
// cause no failure.
//
// It clears the tasks that failed or that a cancel skipped, those whose definition changed, those named in
// changed, and all their descendants. It also clears each setup that those need and whose teardown has run,
// with its teardowns.
func (r *Run) Resume(p *Plan, changed []string, now time.Time) error {
	stale, err := p.resolveIDs(changed)
	if err != nil {
		return err
	}
	r.now = now
	for i := range r.allInstances() {
		if i.state == Running && i.cause == "" {
			r.handleLostAttempt(i, ByInterrupt, formatStopMessage(ByLoss))
		} else if i.state == Running {
			r.finishStoppedAttempt(i, Lost)
		}
	}
	if oldPlan := r.plan; oldPlan != p {
		for task, t := range p.tasks {
			stale[task] = stale[task] || !hasSameDefinition(oldPlan, p, t)
		}
		r.switchPlan(p)
		r.rebuildCounters()
	}
	var seeds []*instance
	for i := range r.allInstances() {
		if !r.isInGraph(i) {
			continue
		}
		isFinalFailure := i.isFailed() && !repeater{r}.isAwaitingGroupRetry(i)
		if isFinalFailure || i.isAborted() || i.index == Unmapped && stale[int(i.task)] {
			seeds = append(seeds, i)
		}
	}
	selected := slices.DeleteFunc(r.collectReachable(seeds, p.graph.Children), func(i *instance) bool { return i.cause == ByOnly })
	r.status.State = RunInterrupted // After a crash no new round has started, and the dag's timeout must restart.
	hasStaleTask := func(group *repeatedGroup) bool {
		return slices.ContainsFunc(group.members, func(task int) bool { return stale[task] })
	}
	r.clearInstances(repeater{r}.planReset(selected, r.isTornDown, hasStaleTask))
	return nil
}

func hasSameDefinition(oldPlan, newPlan *Plan, t *ir.Task) bool {
	oldTask := oldPlan.Task(Key{Task: t.ID})
	if oldTask == nil {
		return false
	}
	oldMap, _ := oldPlan.Mapping(t.ID)
	newMap, _ := newPlan.Mapping(t.ID)
	return oldPlan.Dag().Hash != "" && oldPlan.Dag().Hash == newPlan.Dag().Hash ||
		oldTask.Hash() == t.Hash() && (&ir.Task{Map: oldMap.Map}).Hash() == (&ir.Task{Map: newMap.Map}).Hash()
}

// isTornDown reports whether a teardown of setup has started.
func (r *Run) isTornDown(setup int) bool {
	return slices.ContainsFunc(r.plan.getTeardowns(setup), func(teardown int) bool {
		return slices.ContainsFunc(r.resolveElements(&r.heads[teardown]), func(i *instance) bool {
			return i.try > 0 && (i.state != None || i.getExtra().Message != "")
		})
	})
}
