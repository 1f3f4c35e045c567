package main

import (
	"fmt"
	"slices"
	"time"
)

// maxViolations limits the length of the report.
const maxViolations = 30

// checker collects the invariant violations in an observedState.
type checker struct {
	*observedState
	violations []error
}

func (v *checker) addViolationf(format string, args ...any) {
	v.violations = append(v.violations, fmt.Errorf(format, args...))
}

func (e *observedState) findViolations() []error {
	v := &checker{e, slices.Clone(e.requestErrors)}
	v.checkTicks()
	v.checkRuns()
	v.checkTries()
	v.checkEvents()
	v.checkLogs()
	v.checkReleases()
	if e.gauges != nil {
		v.violations = append(v.violations, e.gauges.findViolations()...)
	}
	if omittedCount := len(v.violations) - maxViolations; omittedCount > 0 {
		return append(v.violations[:maxViolations], fmt.Errorf("and %d more", omittedCount))
	}
	return v.violations
}

// checkTicks expects exactly one run for each tick of the schedules in load.dag.
func (v *checker) checkTicks() {
	for dag, seconds := range map[string]time.Duration{"chain": 3, "mapped": 5, "waiting": 6, "flaky": 7, "doomed": 11} {
		runCountByDate := map[int64]int{}
		for _, r := range v.runs {
			if r.dag == dag {
				runCountByDate[r.date]++
			}
		}
		for tick := v.firstTick; !tick.After(v.lastTick); tick = tick.Add(seconds * time.Second) {
			if n := runCountByDate[tick.UnixMicro()]; n != 1 {
				v.addViolationf("%s has %d runs for the tick %s", dag, n, tick)
			}
			delete(runCountByDate, tick.UnixMicro())
		}
		if len(runCountByDate) > 0 {
			v.addViolationf("%s has runs for %d dates that are no ticks", dag, len(runCountByDate))
		}
	}
}

// checkRuns expects that each requested run exists, has the expected final state, and ran its hook.
func (v *checker) checkRuns() {
	hookCounts, runCountByDag, manualRunIDs := map[instance]int{}, map[string]int{}, map[string]bool{}
	for _, n := range v.journal {
		if n.kind == "hook" {
			hookCounts[n.instance]++
		}
	}
	for _, r := range v.runs {
		runCountByDag[r.dag]++
		expected, hook := "success", ""
		switch r.dag {
		case "doomed":
			expected = "failed"
			hook = "failure"
		case "chain", "flaky":
			hook = "success"
		case "manual":
			manualRunIDs[r.id] = true
		}
		if !r.done || r.state != expected {
			v.addViolationf("the run %s %s is %s (done: %t), and should have ended as %s", r.dag, r.id, r.state, r.done, expected)
		}
		if n := hookCounts[instance{r.dag, r.id, hook, -1}]; hook != "" && n != 1 {
			v.addViolationf("the hook of the run %s %s ran %d times", r.dag, r.id, n)
		}
	}
	for id, isConfirmed := range v.triggeredRuns {
		if isConfirmed && !manualRunIDs[id] {
			v.addViolationf("the confirmed run %s is lost", id)
		}
	}
	if runCountByDag["child"] != runCountByDag["waiting"] {
		v.addViolationf("%d runs triggered %d children", runCountByDag["waiting"], runCountByDag["child"])
	}
}

// checkTries compares the tries in the store with the journal that the tasks wrote.
func (v *checker) checkTries() {
	lastStartedTry, completedTries := map[instance]int{}, map[try]bool{}
	for _, n := range v.journal {
		switch n.kind {
		case "start":
			if n.number <= lastStartedTry[n.instance] {
				v.addViolationf("%v started after try %d had", n.try, lastStartedTry[n.instance])
			}
			if v.tries[n.try] == "" {
				v.addViolationf("%v ran, and is not recorded", n.try)
			}
			lastStartedTry[n.instance] = n.number
		case "end", "fail":
			if n.number != lastStartedTry[n.instance] {
				v.addViolationf("%v overlapped try %d", n.try, lastStartedTry[n.instance])
			}
			completedTries[n.try] = n.kind == "end"
		}
	}
	// These tasks of load.dag do not use its `step` template, so they write no journal entries.
	unjournaledTasks := []string{"lengths", "count", "pause", "flag", "flagged", "call", "take"}
	for t, state := range v.tries {
		switch {
		case state == "lost":
			v.addViolationf("%v was lost", t)
		case state != "success":
		case v.tries[try{t.instance, t.number + 1}] != "" || lastStartedTry[t.instance] > t.number:
			v.addViolationf("%v succeeded, and ran again", t)
		case !completedTries[t] && !slices.Contains(unjournaledTasks, t.Task):
			v.addViolationf("%v is recorded as a success, and never reached its end", t)
		}
	}
	for i, number := range v.reportedSuccesses {
		if t := (try{i, number}); v.tries[t] != "success" {
			v.addViolationf("%v was shown as a success, and is now %q", t, v.tries[t])
		}
	}
}

// checkEvents expects each event to be consumed once, by a successful try of one run.
func (v *checker) checkEvents() {
	consumeCounts := map[string]int{}
	for _, n := range v.journal {
		if n.kind == "event" && v.tries[try{instance{n.Dag, n.Run, "take", -1}, n.number}] == "success" {
			consumeCounts[n.Task]++
		}
	}
	for id, isConfirmed := range v.postedEvents {
		if n := consumeCounts[id]; n > 1 || isConfirmed && n == 0 {
			v.addViolationf("the posted event %s was consumed %d times", id, n)
		}
	}
	for _, r := range v.runs {
		if n := consumeCounts[r.id]; r.dag == "chain" && n != 1 {
			v.addViolationf("the event of the run %s was consumed %d times", r.id, n)
		}
	}
}
