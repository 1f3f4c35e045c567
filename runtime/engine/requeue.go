package engine

import (
	"slices"
	"time"
)

// Requeue sets a round in which no task is running to RunQueued, until Admit. Its deadline keeps counting,
// and its hooks run. It has no effect on a run that is stopped or in a final state.
func (r *Run) Requeue() {
	s := r.status
	if s.State != RunRunning || s.Stop != "" {
		return
	}
	r.status = Status{
		State: RunQueued, Round: s.Round, Late: s.Late, Cleared: s.Cleared,
		Due: pickEarliest(s.Due, s.Started), Earlier: s.getElapsedUntil(r.now),
	}
	r.statusDirty = true
	r.pendingExpansions = nil
	r.effects.Expand = nil
	r.effects.Ready = slices.DeleteFunc(r.effects.Ready, func(key Key) bool { return key.Hook == "" })
	r.setRunTimer()
}

// Admit starts a queued round.
func (r *Run) Admit(now time.Time) {
	if r.status.State != RunQueued {
		return
	}
	r.now = now
	r.reopenRun()
	r.rebuildCounters()
	r.reissueEffects()
	r.processQueue()
}

// HaveHooksEnded reports whether every hook that has fired has ended.
func (r *Run) HaveHooksEnded() bool { return r.unfinishedHookCount == 0 }
