package engine

import (
	"fmt"
	"slices"
	"time"
)

// Mark sets the instances in targets to state, which is Success or Failed, and
// returns their keys. A running instance is stopped first. Marking fires no task
// hook except on_kill, and stores no output. Success also clears the descendants
// that are upstream_failed or that a cancel or the run's timeout ended, with
// their stale dependents.
//
// If targets is empty, Mark applies state to the run. The teardowns of the setups
// that have run are then not marked: they run, as they do after Cancel.
func (r *Run) Mark(targets []Target, state State, now time.Time) ([]Key, error) {
	marked, err := r.selectForMark(targets, state)
	if err != nil {
		return nil, err
	}
	failsRun := len(targets) == 0 && state == Failed
	if len(marked) == 0 && !failsRun {
		return nil, nil
	}
	r.now = now
	cause := ByMarkSuccess
	if state == Failed {
		cause = ByMarkFailed
	}
	for _, i := range marked {
		r.forceState(i, state, cause)
	}
	keys := r.getKeys(marked)
	switch {
	case failsRun:
		r.failRun()
	case state == Success:
		r.clearInstances(r.selectUnblocked(marked))
	default:
		r.clearInstances(resetPlan{})
	}
	return keys, nil
}

// MarkWithTry is Mark as Success for the instance key, which must exist and be neither Running nor Success. The mark
// counts as the instance's next try, which the caller must store with its output.
func (r *Run) MarkWithTry(key Key, now time.Time) {
	_, _ = r.Mark([]Target{{ID: key.Task, Index: key.Index}}, Success, now) // Only an unknown target fails.
	i := r.findInstance(key)
	i.try++
	i.startTime = now
}

// PreviewMark returns the keys that Mark would return, without changing the run.
func (r *Run) PreviewMark(targets []Target, state State) ([]Key, error) {
	marked, err := r.selectForMark(targets, state)
	return r.getKeys(marked), err
}

// failRun makes the run end as RunFailed, even if every failed task has allow_failure or no task has failed.
func (r *Run) failRun() {
	if r.status.State != RunFailed {
		r.resetAndReopen(nil)
	}
	r.status.Stop = ByMarkFailed
	r.statusDirty = true
	r.processQueue()
}

// selectUnblocked returns the instances to reset after the instances in marked were set to Success.
func (r *Run) selectUnblocked(marked []*instance) resetPlan {
	sources := slices.Concat(marked, repeater{r}.listGates(marked))
	descendants := r.flattenElements(r.collectReachable(sources, r.plan.graph.Children))
	blocked := slices.DeleteFunc(descendants, func(i *instance) bool { return i.state != UpstreamFailed && !i.isAborted() })
	return repeater{r}.planReset(r.addStaleDependents(blocked), r.isTornDown, func(*repeatedGroup) bool { return false })
}

func (r *Run) selectForMark(targets []Target, state State) ([]*instance, error) {
	if state != Success && state != Failed {
		return nil, fmt.Errorf("a task can be marked as %s or %s, not as %q", Success, Failed, state)
	}
	if len(targets) == 0 {
		return r.selectForRunMark(state), nil
	}
	seeds, err := r.resolveTargets(targets)
	return slices.DeleteFunc(r.flattenElements(seeds), func(i *instance) bool { return i.state == state }), err
}

// selectForRunMark returns the instances to mark so that the run gets state. For Success, these are all that
// were not skipped, and those that an abort skipped. For Failed, they are the unfinished instances or, if the
// run has succeeded, all that were not skipped. Teardowns that must still run are excluded.
func (r *Run) selectForRunMark(state State) []*instance {
	if state == Failed && r.status.State == RunFailed {
		return nil
	}
	unfinishedOnly := state == Failed && r.unfinishedTaskCount > 0
	mustRun := r.newTeardownFilter(state)
	var selected []*instance
	for i := range r.allInstances() {
		switch {
		case !r.isInGraph(i), !i.state.IsVisible(), i.state == state:
		case i.state == Skipped && !i.isAborted():
		case unfinishedOnly && i.state.IsTerminal():
		case !mustRun(i):
			selected = append(selected, i)
		}
	}
	return selected
}

// newTeardownFilter returns a predicate for the unfinished teardowns that must run after the run is marked
// as state: those with a setup that has succeeded, or that is running and is about to be marked as Success.
// A teardown without setups must run if any task has started.
func (r *Run) newTeardownFilter(state State) func(*instance) bool {
	runHasStarted := r.hasExecutedTask()
	needsTeardown := func(setup *instance) bool {
		return setup.state == Success || setup.state == Running && state == Success
	}
	return func(i *instance) bool {
		if i.state.IsTerminal() || !r.plan.isTeardown(int(i.task)) {
			return false
		}
		setups := r.plan.getDirectSetups(int(i.task))
		if len(setups) == 0 {
			return runHasStarted
		}
		return slices.ContainsFunc(setups, func(setup int) bool {
			return slices.ContainsFunc(r.resolveElements(r.getCounterpart(i, setup)), needsTeardown)
		})
	}
}

// getDirectSetups returns the setup tasks among the parents of task.
func (p *Plan) getDirectSetups(task int) []int {
	return slices.DeleteFunc(slices.Clone(p.graph.Parents(task)), func(parent int) bool { return !p.isSetup(parent) })
}
