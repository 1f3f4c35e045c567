package controller_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// The arguments are the start of `ingest`, the max_active_runs of `rollup`, and the operator of `report`.
const partitionSimulationSource = `
asset clicks = "clicks" { partition = "hourly"; timezone = "Europe/Paris" }
asset daily = "daily" { partition = "daily"; timezone = "Europe/Paris" }
asset sales = "sales" { partition = {time: "daily", keys: ["eu", "us"]}; timezone = "Europe/Paris" }
dag ingest {
  schedule = "0 * * * *"; start_date = %q; catchup = true
  @task a { bash = "true"; outlets = [clicks] }
}
dag rollup {
  schedule = clicks; timezone = "Europe/Paris"; max_active_runs = %d
  @task a { bash = "true"; outlets = [daily] }
}
dag report {
  schedule = daily %s sales; timezone = "Europe/Paris"; max_active_runs = 2
  @task a { bash = "true" }
}`

var partitionDagIDs = []string{"ingest", "rollup", "report"}

// partitionScenario is two days in Paris. The clocks change in the second.
type partitionScenario struct {
	days []string
	// hours contains the names of the hours of each day.
	hours map[string][]string
	// ingestStart is the first tick of `ingest`, three hours before the end of the second day.
	ingestStart time.Time
	versions    []request.File
}

func newPartitionScenario(t *testing.T, firstDay, secondDay string, expectedHourCount int) *partitionScenario {
	location := testenv.Must(time.LoadLocation("Europe/Paris"))
	s := &partitionScenario{days: []string{firstDay, secondDay}, hours: map[string][]string{}}
	hour := testenv.Must(time.ParseInLocation(time.DateOnly, firstDay, location))
	for ; hour.Format(time.DateOnly) <= secondDay; hour = hour.Add(time.Hour) {
		day := hour.Format(time.DateOnly)
		s.hours[day] = append(s.hours[day], hour.Format("2006-01-02T15:04-07:00"))
	}
	assertEqual(t, "the hours of "+secondDay, len(s.hours[secondDay]), expectedHourCount)
	s.ingestStart = hour.Add(-3 * time.Hour).UTC()
	for i, operator := range []string{"&", "|", "&"} {
		source := fmt.Sprintf(partitionSimulationSource, s.ingestStart.Format(time.RFC3339), i+1, operator)
		s.versions = append(s.versions, compileFile(source))
	}
	return s
}

type partitionSimulation struct {
	*fixture
	*partitionScenario
	random *rand.Rand
	// unposted contains the hours that the simulation has not yet tried to post.
	unposted []string
}

func TestSimulation_BuildsEachPartitionOncePerInputSet(t *testing.T) {
	scenarios := []*partitionScenario{
		newPartitionScenario(t, "2026-03-28", "2026-03-29", 23), newPartitionScenario(t, "2026-10-24", "2026-10-25", 25),
	}
	for seed := *firstSeed; seed < *firstSeed+max(1, *seedCount/8); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &partitionSimulation{
				fixture: newFixture(t, ""), partitionScenario: scenarios[seed%2], random: rand.New(rand.NewPCG(uint64(seed), 1)),
			}
			s.now = s.ingestStart
			s.onStart = s.checkStart
			s.loadFiles(s.versions[0])
			s.postMostHours()
			for range 80 {
				s.applyRandomEvent()
				if s.random.IntN(3) > 0 {
					s.stepUntilIdle()
				}
			}
			s.finishAllRuns(s.versions[seed%len(s.versions)])
			s.checkRollups()
			s.checkReports(seed%len(s.versions) == 1)
		})
	}
}

func (s *partitionSimulation) pickRandom[T any](choices ...T) T {
	return choices[s.random.IntN(len(choices))]
}

// postMostHours posts, in random order, all but three of the hours that `ingest` does not produce.
func (s *partitionSimulation) postMostHours() {
	hours := slices.Concat(s.hours[s.days[0]], s.hours[s.days[1]])
	hours = hours[:len(hours)-3]
	s.random.Shuffle(len(hours), func(i, j int) { hours[i], hours[j] = hours[j], hours[i] })
	s.unposted = hours[:3]
	for _, hour := range hours[3:] {
		testenv.Must(s.server.Apply(s.serverCtx, "alice", request.PostEvent{URI: "clicks", Partition: hour}))
	}
}

// applyRandomEvent applies one random event. The server may crash at any later point.
func (s *partitionSimulation) applyRandomEvent() {
	if s.random.IntN(6) == 0 {
		s.crashCountdown = 1 + s.random.IntN(12)
	}
	switch n := s.random.IntN(20); {
	case n < 6 && len(s.pending) > 0:
		s.finishAttempt(s.random.IntN(len(s.pending)), s.pickRandom(engine.Succeeded, engine.Succeeded, engine.Succeeded, engine.Errored))
	case n < 8:
		s.now = s.now.Add(s.pickRandom(10*time.Minute, 40*time.Minute, -25*time.Minute))
	case n < 9:
		s.restart()
	default:
		_, err := s.server.Apply(s.serverCtx, "alice", s.newRandomRequest())
		if s.serverCtx.Err() != nil {
			s.restart()
		} else if err != nil && errcode.AsError(err) == nil {
			s.t.Fatal(err)
		}
	}
}

func (s *partitionSimulation) newRandomRequest() request.Request {
	day := s.pickRandom(s.days...)
	if len(s.unposted) > 0 && s.random.IntN(3) == 0 {
		hour := s.unposted[0]
		s.unposted = s.unposted[1:]
		return request.PostEvent{URI: "clicks", Partition: hour}
	}
	dag := s.pickRandom(partitionDagIDs...)
	ref := request.RunRef{DagID: dag, RunID: "none"}
	if runs := s.listRuns(dag); len(runs) > 0 {
		ref.RunID = s.pickRandom(runs...).RunID
	}
	return s.pickRandom[request.Request](
		request.PostEvent{URI: "clicks", Partition: s.pickRandom(s.hours[day]...)},
		request.PostEvent{URI: "sales", Partition: day + "|eu"},
		request.PostEvent{URI: "sales", Partition: day + "|us"},
		request.Load{Dir: "/dags", Files: []request.File{s.pickRandom(s.versions...)}},
		request.Pause{DagIDs: []string{dag}, Paused: s.random.IntN(3) == 0},
		request.Trigger{DagID: "rollup", Partition: day},
		request.Clear{DagID: "ingest", OnlyFailed: true},
		request.Cancel{RunRef: ref},
	)
}

// checkStart checks that no other run builds the partition of a starting attempt.
func (s *partitionSimulation) checkStart(started pendingAttempt) {
	getPartition := func(h pendingAttempt) string {
		return testenv.Must(s.store.GetLatestRun(s.t.Context(), store.RunFilter{DagID: h.dag, RunID: h.runID})).Partition
	}
	for _, other := range s.pending {
		if other.dag == started.dag && other.dag != "ingest" && getPartition(other) == getPartition(started) {
			s.t.Fatalf("%s and %s build the same partition at once", other.runID, started.runID)
		}
	}
}

func (s *partitionSimulation) finishAllRuns(version request.File) {
	s.crashCountdown = 0
	s.stepUntilIdle()
	s.loadFiles(version)
	s.sendRequest(request.Pause{DagIDs: partitionDagIDs})
	s.finishAll()
}

// listLatestEvents returns the id of the latest of the events that match filter, for each asset and partition.
func (s *partitionSimulation) listLatestEvents(filter store.EventFilter) map[string]int64 {
	latest := map[string]int64{}
	for _, event := range testenv.Must(s.store.ListEvents(s.t.Context(), filter)).Items {
		key := event.URI + " " + event.Partition
		latest[key] = max(latest[key], event.ID)
	}
	return latest
}

// checkPartition checks the runs of one partition. Its condition is true if each input of one of groups is present.
func (s *partitionSimulation) checkPartition(dag, name string, groups ...[]string) {
	isComplete := func(events map[string]int64, group []string) bool {
		return !slices.ContainsFunc(group, func(input string) bool { return events[input] == 0 })
	}
	var previousInputs map[string]int64
	day, _, _ := strings.Cut(name, "|")
	for _, run := range testenv.Must(s.store.ListRuns(s.t.Context(), store.RunFilter{DagID: dag, Partition: name, Order: "id"})) {
		inputs := s.listLatestEvents(store.EventFilter{ConsumedBy: run.ID})
		assertEqual(s.t, run.RunID+" is done", run.Status.Done, true)
		assertEqual(s.t, run.RunID+": hours", int(run.IntervalEnd.Sub(run.LogicalDate).Hours()), len(s.hours[day]))
		if run.Type == store.AssetRun && maps.Equal(inputs, previousInputs) {
			s.t.Errorf("%s builds %s again from the same inputs", run.RunID, name)
		}
		if run.Type == store.AssetRun && dag == "rollup" && (!isComplete(inputs, groups[0]) || len(inputs) != len(groups[0])) {
			s.t.Errorf("%s has %d of %d inputs", run.RunID, len(inputs), len(groups[0]))
		}
		previousInputs = inputs
	}
	latest := s.listLatestEvents(store.EventFilter{})
	for _, group := range groups {
		for _, input := range group {
			if isComplete(latest, group) && previousInputs[input] != latest[input] {
				s.t.Errorf("the latest run of %s for %s has event %d of %s, expected %d", dag, name, previousInputs[input], input, latest[input])
			}
		}
	}
}

func (s *partitionSimulation) checkRollups() {
	for _, day := range s.days {
		var inputs []string
		for _, hour := range s.hours[day] {
			inputs = append(inputs, "clicks "+hour)
		}
		s.checkPartition("rollup", day, inputs)
	}
}

// checkReports checks `report`, whose final version has the operator `|` if isUnion is set.
func (s *partitionSimulation) checkReports(isUnion bool) {
	for _, day := range s.days {
		for _, name := range []string{day + "|eu", day + "|us"} {
			if isUnion {
				s.checkPartition("report", name, []string{"daily " + day}, []string{"sales " + name})
			} else {
				s.checkPartition("report", name, []string{"daily " + day, "sales " + name})
			}
		}
	}
}
