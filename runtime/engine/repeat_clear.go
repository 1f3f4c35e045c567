package engine

import (
	"slices"
	"time"
)

// resetPlan lists what a clear, a resume or a mark resets.
type resetPlan struct {
	instances []*instance
	// restartedLoops contains the loops that return to their first iteration. Any other loop stays in its current one.
	restartedLoops []*repeatScope
}

// planReset is addRequiredInstances with the rules of repeated groups. A group with a reset task may repeat, so its
// gate and the tasks outside it that have read it are reset too. A loop restarts if shouldRestart returns true for
// it, or if a task upstream of it is selected.
func (r repeater) planReset(selected []*instance, shouldRerunSetup func(int) bool, shouldRestart func(*repeatedGroup) bool) (plan resetPlan) {
	isVisited := map[*repeatScope]bool{}
	isRestarted := map[*repeatScope]bool{}
	for {
		plan.instances = r.addRequiredInstances(slices.Clone(selected), shouldRerunSetup)
		var added []*instance
		for _, scopes := range r.groupEnclosingScopes(plan.instances) {
			newScopes := slices.DeleteFunc(slices.Clone(scopes), func(s *repeatScope) bool { return isVisited[s] })
			added = append(added, r.listScopeDependents(newScopes)...)
			for _, s := range newScopes {
				isVisited[s] = true
			}
			candidates := slices.DeleteFunc(scopes, func(s *repeatScope) bool { return isRestarted[s] || s.completedIterationCount == 0 })
			for _, s := range r.filterRestarted(candidates, selected, shouldRestart) {
				isRestarted[s] = true
				plan.restartedLoops = append(plan.restartedLoops, s)
				added = append(added, r.listMembers(s)...)
			}
		}
		if len(added) == 0 {
			return plan
		}
		selected = append(selected, r.addStaleDependents(added)...)
	}
}

// groupEnclosingScopes returns, for each repeated group, its distinct scopes that contain any of instances.
func (r repeater) groupEnclosingScopes(instances []*instance) map[*repeatedGroup][]*repeatScope {
	scopesByGroup := map[*repeatedGroup][]*repeatScope{}
	isListed := map[*repeatScope]bool{}
	for _, i := range instances {
		for _, s := range r.listEnclosingScopes(i) {
			if !isListed[s] {
				isListed[s] = true
				scopesByGroup[s.group] = append(scopesByGroup[s.group], s)
			}
		}
	}
	return scopesByGroup
}

// listScopeDependents returns the gates of scopes, which belong to one group, and the instances outside the group that
// become stale if it repeats.
func (r repeater) listScopeDependents(scopes []*repeatScope) []*instance {
	if len(scopes) == 0 {
		return nil
	}
	var members []*instance
	for _, s := range scopes {
		members = append(members, r.listMembers(s)...)
	}
	group := scopes[0].group
	return slices.DeleteFunc(r.addStaleDependents(members), func(i *instance) bool {
		return int(i.task) != group.gate && r.plan.repeats.isMember(group, int(i.task))
	})
}

// filterRestarted returns those of scopes, which belong to one group, that restart when selected is reset.
func (r repeater) filterRestarted(scopes []*repeatScope, selected []*instance, shouldRestart func(*repeatedGroup) bool) []*repeatScope {
	if len(scopes) == 0 || scopes[0].group.gate == noGate || shouldRestart(scopes[0].group) {
		return scopes
	}
	group := scopes[0].group
	outside := slices.DeleteFunc(slices.Clone(selected), func(i *instance) bool { return r.plan.repeats.isMember(group, int(i.task)) })
	isDownstream := map[*instance]bool{}
	for _, i := range r.flattenElements(r.collectReachable(outside, r.plan.graph.Children)) {
		isDownstream[i] = true
	}
	return slices.DeleteFunc(scopes, func(s *repeatScope) bool { return !isDownstream[r.getMember(s, group.gate)] })
}

// applyResetPlan restarts the loops of plan, and gives each group with a task in plan a new retry budget.
func (r repeater) applyResetPlan(plan resetPlan) {
	for _, s := range plan.restartedLoops {
		r.setProgress(s, scopeProgress{})
	}
	for _, scopes := range r.groupEnclosingScopes(plan.instances) {
		for _, s := range scopes {
			progress := s.scopeProgress
			progress.retryCount = 0
			progress.due = time.Time{}
			r.setProgress(s, progress)
		}
	}
}

// newRestartFilter returns a predicate for the loops that selection restarts: those of which it names every task.
func newRestartFilter(selection Selection, targets []*instance) func(*repeatedGroup) bool {
	isTarget := map[int]bool{}
	for _, i := range targets {
		isTarget[int(i.task)] = true
	}
	return func(group *repeatedGroup) bool {
		hasUnnamedTask := slices.ContainsFunc(group.members, func(task int) bool { return !isTarget[task] })
		return !selection.OnlyFailed && (len(selection.Targets) == 0 || !hasUnnamedTask)
	}
}

// listGates returns the gate of each loop that contains any of instances.
func (r repeater) listGates(instances []*instance) (gates []*instance) {
	for group, scopes := range r.groupEnclosingScopes(instances) {
		for _, s := range scopes {
			if group.gate != noGate {
				gates = append(gates, r.getMember(s, group.gate))
			}
		}
	}
	return gates
}

// isAwaitingGroupRetry reports whether a group that contains the task instance i is about to retry.
func (r repeater) isAwaitingGroupRetry(i *instance) bool {
	return slices.ContainsFunc(r.listEnclosingScopes(i), func(s *repeatScope) bool { return s.retryableFailureCount > 0 })
}
