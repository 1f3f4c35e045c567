package main

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A short soak has no violations, and each kind of violation is reported once injected into its observed
// state.
func TestSoak_DetectsInjectedViolations(t *testing.T) {
	o := options{dagc: filepath.Join(t.TempDir(), "dagc"), duration: 3 * time.Second, killInterval: time.Second, seed: 1}
	if out, err := exec.Command("go", "build", "-o", o.dagc, "../dagc").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	baseline, err := o.runSoak(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(baseline.findViolations()...); err != nil || len(baseline.faultCounts) == 0 {
		t.Fatalf("after the faults %v: %v", baseline.faultCounts, err)
	}
	chain := slices.IndexFunc(baseline.runs, func(r run) bool { return r.dag == "chain" })
	var success try
	for recorded, state := range baseline.tries {
		if recorded.Dag == "chain" && state == "success" {
			success = recorded
		}
	}
	next := try{success.instance, success.number + 1}
	removeEntries := func(kind string) func(*observedState) {
		return func(e *observedState) {
			e.journal = slices.DeleteFunc(e.journal, func(n journalEntry) bool { return n.kind == kind })
		}
	}
	for expected, mutate := range map[string]func(*observedState){
		"has 0 runs for the tick": func(e *observedState) { e.runs = slices.Delete(e.runs, chain, chain+1) },
		"has 2 runs for the tick": func(e *observedState) { e.runs = append(e.runs, e.runs[chain]) },
		"should have ended":       func(e *observedState) { e.runs[chain].done = false },
		"run gone is lost":        func(e *observedState) { e.triggeredRuns = map[string]bool{"gone": true} },
		"children":                func(e *observedState) { e.runs = append(e.runs, run{dag: "child"}) },
		"ran 0 times":             removeEntries("hook"),
		"was consumed 0 times":    removeEntries("event"),
		"never reached its end":   removeEntries("end"),
		"was consumed 2 times": func(e *observedState) {
			e.journal = append(e.journal, slices.DeleteFunc(slices.Clone(e.journal), func(n journalEntry) bool { return n.kind != "event" })...)
		},
		"started after": func(e *observedState) { e.journal = append(e.journal, journalEntry{"start", success}) },
		"and ran again": func(e *observedState) { e.journal = append(e.journal, journalEntry{"start", next}) },
		"overlapped": func(e *observedState) {
			e.journal = append(e.journal, journalEntry{"start", next}, journalEntry{"end", success})
		},
		"mixed the releases": func(e *observedState) {
			e.journal = append(e.journal, journalEntry{"release", success})
		},
		"was lost":               func(e *observedState) { e.tries[success] = "lost" },
		"the log of":             func(e *observedState) { e.logs = nil },
		"is not recorded":        func(e *observedState) { delete(e.tries, success) },
		"was shown as a success": func(e *observedState) { e.reportedSuccesses = map[instance]int{success.instance: next.number} },
	} {
		mutated := *baseline
		mutated.runs = slices.Clone(baseline.runs)
		mutated.journal = slices.Clone(baseline.journal)
		mutated.tries = maps.Clone(baseline.tries)
		mutate(&mutated)
		if actual := fmt.Sprint(mutated.findViolations()); !strings.Contains(actual, expected) {
			t.Errorf("expected a violation containing %q, actual %s", expected, actual)
		}
	}
}

func TestGaugeSamples_ReportsOnlyRisingGauge(t *testing.T) {
	var s gaugeSamples
	for i := range 100 {
		s.add(fmt.Sprintf("\nprocess_resident_memory_bytes %g\ngo_memstats_heap_alloc_bytes 5e+06\ngo_goroutines %d\nprocess_open_fds %d\n",
			2e6*float64(min(i, 20)), 30+i/4, 30+i%10))
	}
	if actual, expected := fmt.Sprint(s.findViolations()), "[go_goroutines rose from 39 to 51]"; actual != expected {
		t.Errorf("actual %s, expected %s", actual, expected)
	}
}
