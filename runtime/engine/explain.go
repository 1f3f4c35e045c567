package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
)

// Reason explains the state of an instance: what it waits for, or why it was skipped or failed.
type Reason struct {
	// Instance is its record. While it waits for other instances, Cause is
	// ByRule, BySetup, ByMapInput, ByInput, ByKillHook, ByStopping, or a cause of a repeated group.
	Instance
	Rule ir.TriggerRule
	// Blockers contains the first few instances that it waits for or that determined its state. More counts the
	// omitted ones.
	Blockers []Blocker
	More     int
	// Group is the repeated group that it waits for, if any.
	Group    Key
	Position RepeatPosition
}

// Blocker is an instance, or a whole mapped task, that determines the state of another.
type Blocker struct {
	Key
	State State
}

// ExplainState returns the reason for the state of the instance key, and whether the run has it. For a
// Scheduled instance the reason is only that it is ready; the caller knows which limit blocks it.
func (r *Run) ExplainState(key Key) (Reason, bool) {
	if i := r.findInstance(key); i != nil {
		return r.buildReason(i), true
	}
	return Reason{}, false
}

func (r *Run) buildReason(i *instance) Reason {
	reason := Reason{Instance: r.buildRecord(i), Rule: r.getDefinition(i).TriggerRule}
	switch {
	case r.status.Stop == ByInterrupt && !i.state.IsTerminal() && i.state != Running:
		reason.Cause = ByInterrupt
		return reason
	case !r.isInGraph(i):
		return reason
	case i.state == Expanded:
		for _, element := range r.getElements(int(i.task)) {
			if element.state != Success {
				reason.addBlocker(r.getKey(element), element.state)
			}
		}
		return reason
	case i.state == None || i.state == UpForRetry && reason.Due.IsZero():
		_, reason.Cause = r.computeNextState(i)
		if reason.Cause == "" && i.getExtra().pendingKillHookCount > 0 {
			reason.Cause = ByKillHook
		}
	}
	r.findBlockers(&reason, i)
	repeater{r}.addRepeatDetails(&reason, i)
	return reason
}

func (r *Run) findBlockers(reason *Reason, i *instance) {
	task := int(i.task)
	flags := anyPending
	switch i.state {
	case Skipped:
		flags = anySkipped
	case UpstreamFailed:
		flags = anyFailure
	default:
	}
	var candidates []int
	switch reason.Cause {
	case ByBranch, ByShortCircuit:
		if skipSource := r.getSkipSource(i); skipSource != nil {
			reason.addBlocker(r.getKey(skipSource), Success)
		}
	case ByMapInput:
		candidates = r.plan.mappingByTask[task].inputTasks
	case ByInput:
		candidates = r.plan.getInputTasks(task)
	case BySetup:
		candidates = r.plan.getIndirectSetups(task)
	case ByRule:
		candidates = r.plan.graph.Parents(task)
		if run, _, skip := getDecisiveFlags(reason.Rule); i.state == Skipped && skip != 0 {
			flags = skip
		} else if i.state == Skipped && run != 0 {
			flags = anyTerminal
		}
		if i.state.IsTerminal() && reason.Rule == ir.AllDoneSetupSuccess {
			candidates = slices.DeleteFunc(slices.Clone(candidates), func(parent int) bool { return !r.plan.isSetup(parent) })
		}
	default:
	}
	for _, candidate := range candidates {
		for _, other := range r.resolveElements(r.getCounterpart(i, candidate)) {
			if other.getFlags().hasAny(flags) {
				reason.addBlocker(r.getKey(other), other.state)
			}
		}
	}
}

func (reason *Reason) addBlocker(key Key, state State) {
	if len(reason.Blockers) < 3 {
		reason.Blockers = append(reason.Blockers, Blocker{key, state})
	} else {
		reason.More++
	}
}

// String returns the reason as one sentence. Its times are in UTC.
func (reason Reason) String() string {
	return strings.TrimSuffix(reason.Key.String()+" "+reason.describeState(), ".") + reason.formatPosition() + "."
}

func (reason Reason) describeState() string {
	switch {
	case reason.State == Running && reason.Cause != "":
		return "is being stopped because " + formatStopMessage(reason.Cause)
	case reason.State == Running:
		return fmt.Sprintf("is running try %d", reason.Try)
	case reason.State == Removed:
		return "is no longer a part of the run"
	case reason.State == Expanded && len(reason.Blockers) == 0:
		return fmt.Sprintf("succeeded for each of its elements (%d)", reason.Count)
	case reason.State == Expanded:
		return fmt.Sprintf("is mapped over %d, of which %s", reason.Count, reason.formatBlockerStates())
	case reason.State == Success:
		return reason.describeSuccess()
	case reason.State == Failed:
		return reason.describeFailure()
	case reason.State == Skipped:
		return "was skipped because " + reason.describeCause()
	case reason.State == UpstreamFailed:
		return "did not run because " + reason.describeCause()
	default:
		return reason.describeWait()
	}
}

func (reason Reason) describeSuccess() string {
	switch {
	case reason.Cause == ByMarkSuccess:
		return "was marked as a success"
	case reason.Cause == Halted:
		return "succeeded and was false, which skips the tasks below it"
	case reason.Cause == Chose && len(reason.Follow) == 0:
		return "succeeded and chose no task"
	case reason.Cause == Chose:
		return "succeeded and chose " + joinWithAnd(reason.Follow, 0)
	default:
		return "succeeded"
	}
}

func (reason Reason) describeFailure() string {
	switch reason.Cause {
	case ByMarkFailed:
		return "was marked as failed"
	case ByMaxIterations:
		return "failed because " + reason.Message
	case ByMapError:
		return "failed because its list could not be computed" + reason.formatMessage()
	case ByCancel, ByRunTimeout:
		return "failed because " + formatStopMessage(reason.Cause)
	default:
		if reason.IsRetryRejected {
			return fmt.Sprintf("failed on try %d, and its `retry_when` is false for the failure%s", reason.Try, reason.formatMessage())
		}
		return fmt.Sprintf("failed on try %d%s", reason.Try, reason.formatMessage())
	}
}

func (reason Reason) describeCause() string {
	switch reason.Cause {
	case ByRule:
		if len(reason.Blockers) == 0 { // They have been cleared or marked since.
			return fmt.Sprintf("its trigger rule, %s, was not met at the time", reason.Rule)
		}
		return fmt.Sprintf("its trigger rule is %s and %s", reason.Rule, reason.formatBlockerStates())
	case BySetup:
		return "a setup that it needs did not succeed" + reason.formatParenthetical(reason.formatBlockerStates())
	case ByMapInput:
		return "the list that it maps over was not made" + reason.formatParenthetical(reason.formatBlockerStates())
	case ByBranch:
		return strings.TrimSpace("the branch "+reason.formatBlockerNames()) + " did not choose it"
	case ByShortCircuit:
		return strings.TrimSpace("the short circuit "+reason.formatBlockerNames()) + " was false"
	case ByIteration:
		return "a task of its loop did not succeed" + reason.formatParenthetical(reason.formatBlockerStates())
	case ByWhen:
		return "its `when` was false"
	case ByEmptyMap:
		return "the list that it maps over is empty"
	case ByWaitTimeout:
		return "it has soft_fail and was " + reason.Message
	case ByOnly:
		return "the run is limited to other tasks"
	case ByCancel, ByRunTimeout:
		return formatStopMessage(reason.Cause)
	default:
		return "it asked to be" + reason.formatMessage()
	}
}

func (reason Reason) describeWait() string {
	switch {
	case reason.Cause == ByInterrupt:
		return "waits for the interrupted run to be resumed"
	case reason.Group.Task != "":
		return reason.describeRepeatWait()
	case reason.Cause == ByRule:
		return fmt.Sprintf("waits for %s, under the trigger rule %s", reason.formatBlockerNames(), reason.Rule)
	case reason.Cause == BySetup:
		return fmt.Sprintf("waits for the setup %s to succeed", reason.formatBlockerNames())
	case reason.Cause == ByMapInput:
		return fmt.Sprintf("waits for %s to give the list that it maps over", reason.formatBlockerNames())
	case reason.Cause == ByInput:
		return fmt.Sprintf("waits for %s, whose output or state it reads", reason.formatBlockerNames())
	case reason.Cause == ByStopping:
		return "waits for the tasks that are being stopped"
	case reason.Cause == ByKillHook:
		return "waits for its on_kill hook to end before it tries again"
	case reason.State == UpForRetry:
		return fmt.Sprintf("tries again at %s, after try %d failed%s", formatTime(reason.Due), reason.Try, reason.formatMessage())
	case reason.State == UpForReschedule:
		return fmt.Sprintf("is not ready%s and asks again at %s%s",
			reason.formatParenthetical(reason.Message), formatTime(reason.Due), reason.formatDeadline())
	case reason.State == Deferred:
		return "waits for an outside event" + reason.formatParenthetical(reason.Message) + reason.formatDeadline()
	case reason.State == Scheduled:
		return "is ready, and waits for a free slot"
	default:
		return "waits for the list that it maps over to be computed"
	}
}

func (reason Reason) formatDeadline() string {
	if reason.Deadline.IsZero() {
		return ""
	}
	return ", giving up at " + formatTime(reason.Deadline)
}

// formatMessage returns the first line of the instance's message, after a colon.
func (reason Reason) formatMessage() string {
	if line, _, _ := strings.Cut(reason.Message, "\n"); line != "" {
		return ": " + line
	}
	return ""
}

func (Reason) formatParenthetical(text string) string {
	if line, _, _ := strings.Cut(text, "\n"); line != "" {
		return " (" + line + ")"
	}
	return ""
}

func (reason Reason) formatBlockerNames() string { return reason.formatBlockers(Blocker.String) }

func (reason Reason) formatBlockerStates() string {
	return reason.formatBlockers(func(c Blocker) string {
		switch c.State {
		case Success:
			return c.String() + " succeeded"
		case Failed:
			return c.String() + " failed"
		case Skipped:
			return c.String() + " was skipped"
		case None:
			return c.String() + " is waiting"
		default:
			return c.String() + " is " + string(c.State)
		}
	})
}

func (reason Reason) formatBlockers(describe func(Blocker) string) string {
	var items []string
	for _, c := range reason.Blockers {
		items = append(items, describe(c))
	}
	return joinWithAnd(items, reason.More)
}

// joinWithAnd formats items as "a", "a and b", "a, b and c" or "a, b, c and 5 more".
func joinWithAnd(items []string, omittedCount int) string {
	if omittedCount > 0 {
		items = append(items, fmt.Sprintf("%d more", omittedCount))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
