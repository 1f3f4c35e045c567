package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/spec/testutil/testenv"
)

func TestReport_PrintsTargetStatus(t *testing.T) {
	var out strings.Builder
	b := &bench{out: &out}
	dagc := &subject{wall: time.Second, unitCount: 100}
	competitor := &subject{wall: time.Second, unitCount: 10}
	b.checkMinSpeedup(4, "the competitor", dagc, competitor)
	b.checkMinSpeedup(4, "nobody", dagc, nil)
	b.checkMaxRatio(0.05, "the competitor", dagc.timePerUnit(), competitor.timePerUnit())
	expected := "  met: 10.00x, and the target is at least 4x the competitor\n" +
		"  SKIPPED: at least 4x nobody, since that competitor is not installed\n" +
		"  MISSED: 0.10x, and the target is at most 0.05x the competitor\n"
	if out.String() != expected {
		t.Errorf("actual:\n%s", out.String())
	}
}

// A command that fails is fast, and must never count as a result.
func TestRunBenchmark_FailsIfCommandFails(t *testing.T) {
	dir := t.TempDir()
	o := options{dagcPath: testenv.RequireProgram(t, "install coreutils", "false"), dir: dir, only: "^chain$", skip: "task,luigi,airflow", minRuns: 1}
	var out strings.Builder
	if err := o.runBenchmark(t.Context(), &out); err == nil || strings.Contains(out.String(), "met:") {
		t.Errorf("error %v, and\n%s", err, out.String())
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("%s was not removed", filepath.Join(dir, entries[0].Name()))
	}
}
