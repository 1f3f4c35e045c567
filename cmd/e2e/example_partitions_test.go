package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// runDagcLine runs dagc with the space-separated args, and returns its output with each run of whitespace as one space.
func (s *serveFixture) runDagcLine(args string) string {
	s.t.Helper()
	output, err := s.newCommand("dagc", strings.Fields(args)...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("dagc %s: %v\n%s", args, err, output)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

func (s *serveFixture) waitForFile(path, expected string) {
	s.t.Helper()
	s.waitForValue(expected, func() string {
		text, _ := os.ReadFile(filepath.Join(s.dir, path))
		return strings.TrimSpace(string(text))
	})
}

// waitForRuns waits until the server has runCount runs, all of which are done.
func (s *serveFixture) waitForRuns(runCount int) {
	s.t.Helper()
	s.waitForValue(strings.Repeat("done ", runCount), func() (states string) {
		for _, run := range testenv.Must(s.svc.ListRuns(s.t.Context(), store.RunFilter{})) {
			if run.Record.Status.Done {
				states += "done "
			} else {
				states += run.RunID + " "
			}
		}
		return states
	})
}

func TestPartitionsExample_BuildsLateHourAndRebuild(t *testing.T) {
	const (
		day    = " --from 2026-03-01 --to 2026-03-01"
		report = "dags/reports/2026-03-01.txt"
	)
	s := newServeFixture(t)
	s.requireNoError(os.CopyFS(filepath.Join(s.dir, "dags"), os.DirFS("../../examples/partitions")))
	s.runShell("sh dags/write_logs.sh && dagc test dags")
	s.startServer("dags")
	s.runDagcLine("assets post file://lake/orders --partition 2026-03-01")
	s.waitForRuns(24)
	assertMatchesAll(t, s.runDagcLine("assets status clicks --state failed"+day),
		`REASON 2026-03-01T13:00Z failed - the run scheduled__2026-03-01T13:00:00\+00:00 of ingest failed file:`,
		`hourly in UTC: 23 present, 0 missing, 1 failed, 0 stale`)
	assertMatchesAll(t, s.runDagcLine("assets status daily"+day), `2026-03-01 missing`, `Freshness: \w+, fresh until`)

	// The late hour completes the day.
	s.writeFile("dags/logs/2026-03-01/13.log", "/home\n")
	s.runDagcLine("assets rebuild clicks --from 2026-03-01T13 --to 2026-03-01T13")
	s.waitForFile(report, "47 clicks, 5 orders")
	s.waitForRuns(26)

	// A repeated event makes the day stale until its dag runs.
	s.runDagcLine("dags pause rollup")
	s.runDagcLine("assets post file://lake/clicks --partition 2026-03-01T05")
	assertMatchesAll(t, s.runDagcLine("assets status daily"+day), `2026-03-01 stale .* 2026-03-01T05:00Z of file://lake/clicks is newer`)

	// The rebuild of two corrected hours, which outlives the server, runs each later dag once.
	s.writeFile("dags/logs/2026-03-01/05.log", "")
	s.writeFile("dags/logs/2026-03-01/06.log", "")
	const rebuild = "assets rebuild clicks --from 2026-03-01T05 --to 2026-03-01T06 --downstream"
	assertMatchesAll(t, s.runDagcLine(rebuild+" --dry-run"), `DATE ingest [^r]+ ingest [^r]+ rollup 2026-03-01 report 2026-03-01$`)
	assertMatchesAll(t, s.runDagcLine("assets rebuild daily --upstream --dry-run"+day), `outside the rebuild.*: report\.`, `(ingest [^r]+){24}rollup`)
	assertMatchesAll(t, s.runDagcLine(rebuild), `rollup is paused`, `2 file://lake/clicks 2026-03-01T05:00Z 2026-03-01T06:00Z active`)
	s.waitForValue("2", func() string {
		return fmt.Sprint(testenv.Must(s.svc.Assets().GetRebuild(t.Context(), 2)).Steps[store.StepSuccess])
	})
	s.runDagcLine("assets rebuilds pause 2")
	s.runDagcLine("dags unpause rollup")
	s.requireNoError(s.process.Process.Kill())
	_ = s.process.Wait()
	s.startServer("dags")
	assertMatchesAll(t, s.runDagcLine("assets rebuilds show 2"), `(ingest [^r]+ success \S+ - ){2}rollup 2026-03-01 pending`)
	assertMatchesAll(t, s.runDagcLine("dags why rollup 2026-03-01"), `waits for rebuild 2`)
	s.runDagcLine("assets rebuilds unpause 2")
	s.waitForLog(`msg="rebuild ended"`)
	s.waitForFile(report, "43 clicks, 5 orders")
	s.waitForRuns(28)
	assertMatchesAll(t, s.runDagcLine("assets rebuilds list"), `06:00Z success 0 0 4 0 0 0`)
	assertMatchesAll(t, s.runDagcLine("assets status daily --json"+day), `"state": "present"`, `"stale": 0`)

	// Without a range, the status ends at the last day that is over.
	asset := testenv.Must(s.svc.Assets().FindAsset(t.Context(), "daily"))
	status := testenv.Must(s.svc.Assets().GetStatus(t.Context(), asset, service.StatusFilter{}))
	if oldest := status.Partitions[status.Total-1]; oldest.Name != "2026-03-01" || status.Counts[service.PartitionMissing] != status.Total-1 {
		t.Errorf("the oldest partition is %s, and the counts are %v", oldest.Name, status.Counts)
	}

	source := string(testenv.Must(os.ReadFile("../../examples/partitions/clicks.dag")))
	s.writeFile("dags/clicks.dag", strings.Replace(source, "26h", "1s", 1))
	s.waitForFile("dags/alerts.log", "the asset file://lake/daily is late: it has had no event for 1s")
	assertMatchesAll(t, s.runDagcLine("assets list"), `file://lake/daily .* 1s, late since`)
}
