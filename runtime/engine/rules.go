package engine

import (
	"math/bits"

	"dagc/spec/ir"
)

// upstreamFlags is a bit set in which each flag is true of at least one upstream instance. No trigger rule
// needs the counts, so a task with 100,000 elements changes the flags of its children only a few times in a
// run.
type upstreamFlags uint16

const (
	anyPending upstreamFlags = 1 << iota
	anySuccess
	anyFailed
	anyUpstreamFailed
	anySkipped

	// Flags of the setups among the direct upstream tasks.
	setupSuccess
	setupFailed
	setupSkipped

	// Flags of the indirect upstream setups.
	indirectSetupPending
	indirectSetupFailed
	indirectSetupSkipped

	// Flag of the tasks that a mapping reads.
	mappingInputPending

	// Flag of the tasks whose output or state a task reads.
	inputPending

	flagBitCount = iota
	anyFailure   = anyFailed | anyUpstreamFailed
	anyTerminal  = anySuccess | anyFailure | anySkipped
)

func (s upstreamFlags) hasAny(flags upstreamFlags) bool { return s&flags != 0 }

// mapIfAny returns result if s has any of flags, and otherwise zero.
func (s upstreamFlags) mapIfAny(flags, result upstreamFlags) upstreamFlags {
	if s.hasAny(flags) {
		return result
	}
	return 0
}

func getStateFlags(state State, cause Cause) upstreamFlags {
	switch state {
	case Success:
		return anySuccess
	case Failed:
		return anyFailed
	case UpstreamFailed:
		return anyUpstreamFailed
	case Skipped:
		if cause == ByOnly {
			return 0
		}
		return anySkipped
	case Removed, Expanded:
		return 0
	default:
		return anyPending
	}
}

// translateForEdge converts the flags s of the task from into the flags that the target of an edge of kind
// receives.
func (s upstreamFlags) translateForEdge(kind edgeKind, from *ir.Task) upstreamFlags {
	switch {
	case kind == mappingInputEdge:
		return s.mapIfAny(anyPending, mappingInputPending)
	case kind == inputEdge:
		return s.mapIfAny(anyPending, inputPending)
	case kind == setupEdge:
		return s.mapIfAny(anyPending, indirectSetupPending) |
			s.mapIfAny(anyFailure, indirectSetupFailed) | s.mapIfAny(anySkipped, indirectSetupSkipped)
	case from.Role == ir.RoleSetup:
		return s | s.mapIfAny(anySuccess, setupSuccess) | s.mapIfAny(anyFailure, setupFailed) | s.mapIfAny(anySkipped, setupSkipped)
	default:
		return s
	}
}

// flagCounts counts, for each flag, the instances that have it.
type flagCounts struct {
	counts [flagBitCount]int32
	flags  upstreamFlags
}

// replaceFlags replaces oldFlags with newFlags for one counted instance, and reports whether the union of
// all flags changed.
func (t *flagCounts) replaceFlags(oldFlags, newFlags upstreamFlags) bool {
	previousFlags := t.flags
	for changedBits := oldFlags ^ newFlags; changedBits != 0; changedBits &= changedBits - 1 {
		bit := bits.TrailingZeros16(uint16(changedBits))
		flag := upstreamFlags(1) << bit
		if newFlags.hasAny(flag) {
			t.counts[bit]++
			t.flags |= flag
			continue
		}
		t.counts[bit]--
		if t.counts[bit] == 0 {
			t.flags &^= flag
		}
	}
	return t.flags != previousFlags
}

// evaluateTriggerRule returns the next state of an instance that has not started: Scheduled, Skipped,
// UpstreamFailed, or None to keep waiting.
func evaluateTriggerRule(rule ir.TriggerRule, s upstreamFlags) (State, Cause) {
	switch {
	case s.hasAny(indirectSetupFailed):
		return UpstreamFailed, BySetup
	case s.hasAny(indirectSetupSkipped):
		return Skipped, BySetup
	}
	state := applyRule(rule, s)
	switch {
	case state != Scheduled:
		return state, ByRule
	case s.hasAny(indirectSetupPending):
		return None, BySetup
	case s.hasAny(mappingInputPending):
		return None, ByMapInput
	case s.hasAny(inputPending):
		return None, ByInput
	default:
		return Scheduled, ""
	}
}

func applyRule(rule ir.TriggerRule, s upstreamFlags) State {
	if rule == ir.Always || !s.hasAny(anyPending|anyTerminal) {
		return Scheduled
	}
	if state := decideEarly(rule, s); state != None || s.hasAny(anyPending) {
		return state
	}
	return decideAfterAllEnded(rule, s)
}

// getDecisiveFlags returns the flags that decide rule before the other upstream tasks end: those that run
// the task, those that fail it, and those that skip it.
func getDecisiveFlags(rule ir.TriggerRule) (runFlags, failFlags, skipFlags upstreamFlags) {
	switch rule {
	case ir.AllSuccess:
		return 0, anyFailure, anySkipped
	case ir.AllFailed:
		return 0, 0, anySuccess | anySkipped
	case ir.AllSkipped:
		return 0, 0, anySuccess | anyFailure
	case ir.NoneFailed, ir.NoneFailedMinOneSuccess:
		return 0, anyFailure, 0
	case ir.NoneSkipped, ir.AllDoneMinOneSuccess:
		return 0, 0, anySkipped
	case ir.OneSuccess:
		return anySuccess, 0, 0
	case ir.OneFailed:
		return anyFailure, 0, 0
	case ir.OneDone:
		return anySuccess | anyFailed, 0, 0
	default:
		return 0, 0, 0
	}
}

// isEarlyRule reports whether rule can start a task before all its direct upstream tasks have ended.
func isEarlyRule(rule ir.TriggerRule) bool {
	runFlags, _, _ := getDecisiveFlags(rule)
	return rule == ir.Always || runFlags != 0
}

func decideEarly(rule ir.TriggerRule, s upstreamFlags) State {
	switch run, fail, skip := getDecisiveFlags(rule); {
	case s.hasAny(run):
		return Scheduled
	case s.hasAny(fail):
		return UpstreamFailed
	case s.hasAny(skip):
		return Skipped
	default:
		return None
	}
}

// decideAfterAllEnded evaluates rule once every upstream task has ended without a decisive flag.
func decideAfterAllEnded(rule ir.TriggerRule, s upstreamFlags) State {
	switch rule {
	case ir.OneFailed, ir.OneDone:
		return Skipped
	case ir.OneSuccess, ir.NoneFailedMinOneSuccess, ir.AllDoneMinOneSuccess:
		return requireOneSuccess(s, anySuccess, anyFailure)
	case ir.AllDoneSetupSuccess:
		if s.hasAny(setupSuccess | setupFailed | setupSkipped) {
			return requireOneSuccess(s, setupSuccess, setupFailed)
		}
	default:
	}
	return Scheduled
}

// requireOneSuccess returns Scheduled if s has any of success, otherwise UpstreamFailed if s has any of
// failure, and otherwise Skipped.
func requireOneSuccess(s, success, failure upstreamFlags) State {
	switch {
	case s.hasAny(success):
		return Scheduled
	case s.hasAny(failure):
		return UpstreamFailed
	default:
		return Skipped
	}
}
