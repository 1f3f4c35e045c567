package controller_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// formatPartitions formats the runs of dag in the order of their creation, each as its partition and its input count.
func (f *fixture) formatPartitions(dag string) string {
	var runs []string
	for _, run := range testenv.Must(f.store.ListRuns(f.t.Context(), store.RunFilter{DagID: dag, Order: "id"})) {
		inputCount := testenv.Must(f.store.ListEvents(f.t.Context(), store.EventFilter{ConsumedBy: run.ID})).Total
		runs = append(runs, fmt.Sprintf("%s:%d", run.Partition, inputCount))
	}
	return strings.Join(runs, " ")
}

func (f *fixture) postPartitions(uri string, names ...string) {
	for _, name := range names {
		f.sendRequest(request.PostEvent{URI: uri, Partition: name})
	}
}

func listHours(day string) (names []string) {
	for hour := range 24 {
		names = append(names, fmt.Sprintf("%sT%02d", day, hour))
	}
	return names
}

const rollupSource = `
asset clicks = "clicks" { partition = "hourly" }
asset daily = "daily" { partition = "daily" }
dag rollup { schedule = clicks; @task a { bash = "true"; outlets = [daily] } }
dag report { schedule = daily; @task a { bash = "true" } }`

func TestPartitions_RebuildOnlyDependentsOfLateEvent(t *testing.T) {
	f := newFixture(t, rollupSource)
	hours := listHours("2026-02-01")
	f.postPartitions("clicks", hours[1:]...)
	f.postPartitions("clicks", listHours("2026-02-02")...)
	f.finishAll()
	assertEqual(t, "without the first hour", f.formatPartitions("rollup"), "2026-02-02:24")

	// The events that arrive during a run share one more run.
	f.postPartitions("clicks", hours[:4]...)
	assertEqual(t, "during the run", f.formatPartitions("rollup"), "2026-02-02:24 2026-02-01:24")
	f.finishAll()
	assertEqual(t, "rollup", f.formatPartitions("rollup"), "2026-02-02:24 2026-02-01:24 2026-02-01:24")
	assertEqual(t, "report", f.formatPartitions("report"), "2026-02-02:1 2026-02-01:1 2026-02-01:1")
}

func TestPartitions_KeepInputsBeyondRetention(t *testing.T) {
	f := newFixture(t, rollupSource)
	f.retention = time.Hour
	f.restart()
	f.postPartitions("clicks", listHours("2026-02-01")...)
	f.postPartitions("clicks", listHours("2026-02-02")...)
	f.finishAll()
	f.advanceClock(day)
	assertEqual(t, "after retention", f.formatPartitions("rollup"), "2026-02-02:24")
	f.postPartitions("clicks", "2026-02-01T05")
	assertEqual(t, "after a late event", f.formatPartitions("rollup"), "2026-02-02:24 2026-02-01:24")
}

func TestPartitions_MapKeysAndLongerPeriods(t *testing.T) {
	f := newFixture(t, `
asset model = "model" { partition = "weekly" }
asset sales = "sales" { partition = {time: "daily", keys: ["eu", "us"]} }
asset stock = "stock" { partition = ["eu", "us"] }
dag score { schedule = model; partition = "daily"; start_date = "2026-02-04"; end_date = "2026-02-06" }
dag total { schedule = sales; partition = "daily" }
dag europe { schedule = sales & model; partition = {time: "daily", keys: ["eu"]} }
dag region { schedule = stock }
dag world { schedule = stock; partition = "all" }
dag plain { schedule = stock; partition = "none" }`)
	f.postPartitions("sales", "2026-02-02|eu", "2026-02-03|us", "2026-02-02|us")
	f.postPartitions("model", "2026-W06")
	f.postPartitions("stock", "us", "eu", "us")
	for dag, expected := range map[string]string{
		"score":  "2026-02-04:1 2026-02-05:1 2026-02-06:1",
		"total":  "2026-02-02:2",
		"europe": "2026-02-02|eu:2",
		"region": "us:1 eu:1 us:1",
		"world":  "all:2 all:2",
		"plain":  ":1 :1 :1",
	} {
		assertEqual(t, dag, f.formatPartitions(dag), expected)
	}
}

func TestPartitions_KeepPendingEventsAcrossEdits(t *testing.T) {
	const source = `asset clicks = "clicks" { partition = "hourly" }
dag d { schedule = clicks; partition = %q }`
	for partitioning, expected := range map[string]string{
		"hourly": "2026-02-01T03:00Z:1 2026-02-01T04:00Z:1", "none": ":2", "monthly": "",
	} {
		f := newFixture(t, fmt.Sprintf(source, "daily"))
		f.postPartitions("clicks", "2026-02-01T03", "2026-02-01T04")
		f.loadFiles(compileFile(fmt.Sprintf(source, partitioning)))
		assertEqual(t, partitioning, f.formatPartitions("d"), expected)
	}
}

func TestPartitions_TakeLogicalDateOfProducer(t *testing.T) {
	f := newFixture(t, `dag d { @task a { bash = "true"; outlets = [asset("daily")] } }
dag consumer { asset daily = "daily" { partition = "daily" }; schedule = daily }`)
	f.sendRequest(request.Trigger{DagID: "d", LogicalDate: "2026-02-10T07:30:00Z"})
	f.finishAttempt(0, engine.Succeeded)
	f.stepUntilIdle()
	assertEqual(t, "consumer", f.formatPartitions("consumer"), "2026-02-10:1")
}

func TestPartitions_RejectInvalidRequests(t *testing.T) {
	f := newFixture(t, rollupSource+`
dag plain { schedule = asset("whole") }`)
	f.sendRequest(request.Trigger{DagID: "rollup", LogicalDate: "2026-02-01T09:00:00Z"})
	assertEqual(t, "the manual run", f.formatPartitions("rollup"), "2026-02-01:0")
	for expected, req := range map[string]request.Request{
		"needs a partition, such as 2026-01-15T12:00Z": request.PostEvent{URI: "clicks"},
		"inside the partition 2026-02-01T03:00Z":       request.PostEvent{URI: "clicks", Partition: "2026-02-01T03:30"},
		"the asset whole has no partitions":            request.PostEvent{URI: "whole", Partition: "eu"},
		"have no partition":                            request.Trigger{DagID: "plain", Partition: "eu"},
		"for the partition 2026-02-01 is not done":     request.Trigger{DagID: "rollup", Partition: "2026-02-01"},
		"determines the run's logical date":            request.Trigger{DagID: "rollup", Partition: "2026-02-02", LogicalDate: "2026-02-03"},
	} {
		_, err := f.Dispatch(t.Context(), "alice", req)
		if !errors.Is(err, errcode.ErrInvalid) && !errors.Is(err, errcode.ErrConflict) || !strings.Contains(err.Error(), expected) {
			t.Errorf("actual error %v, expected one with %q", err, expected)
		}
	}
	assertEqual(t, "events", testenv.Must(f.store.ListEvents(t.Context(), store.EventFilter{})).Total, 0)
}
