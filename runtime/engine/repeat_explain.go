package engine

import (
	"fmt"
	"slices"
	"strings"
)

// addRepeatDetails adds to reason what the repeated groups contribute to the state of i.
func (r repeater) addRepeatDetails(reason *Reason, i *instance) {
	reason.Position = r.GetRepeatPosition(reason.Key)
	if i.state == UpstreamFailed && reason.Cause == ByIteration {
		for _, failure := range r.listIterationFailures(i) {
			reason.addBlocker(r.getKey(failure), failure.state)
		}
	}
	s, cause := r.findBlockingScope(i)
	if s == nil || i.state.IsTerminal() || cause != reason.Cause {
		return
	}
	reason.Group = s.getKey()
	reason.Due = s.due
	if cause == ByGroupRetry {
		return
	}
	unfinished := slices.DeleteFunc(r.flattenElements(r.listMembers(s)), func(member *instance) bool {
		return member == i || member.state.IsTerminal()
	})
	for _, member := range unfinished {
		reason.addBlocker(r.getKey(member), member.state)
	}
}

// describeRepeatWait describes an instance that waits for reason.Group.
func (reason Reason) describeRepeatWait() string {
	blockers := reason.formatParenthetical(reason.formatBlockerStates())
	switch reason.Cause {
	case ByGroupRetry:
		return fmt.Sprintf("waits until %s, when the group %s is retried", formatTime(reason.Due), reason.Group)
	case ByIteration:
		return "waits for the other tasks and hooks of its loop" + blockers
	default:
		return fmt.Sprintf("waits for the group %s, which may repeat", reason.Group) + blockers
	}
}

// formatPosition returns the iteration and the group retry of the instance in parentheses, or "".
func (reason Reason) formatPosition() string {
	var parts []string
	position := reason.Position
	if position.Iteration > 0 {
		parts = append(parts, fmt.Sprintf("iteration %d of at most %d", position.Iteration, position.MaxIterations))
	}
	if position.RetryCount > 0 {
		parts = append(parts, fmt.Sprintf("group retry %d of %d", position.RetryCount, position.MaxRetries))
	}
	if reason.State == Failed && reason.RetryGroup != "" {
		parts = append(parts, "the group "+reason.RetryGroup+" is retried once its tasks have ended")
	}
	return reason.formatParenthetical(strings.Join(parts, ", "))
}
