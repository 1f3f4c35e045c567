package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
)

var (
	ownDagIDs = []string{"own1", "own2"}
	ownScope  = &Scope{Teams: []string{"own"}}
)

// addTeamRun adds a run to dagID, whose team is "own" if it is in ownDagIDs. It sets progress.Run.
func addTeamRun(t *testing.T, s *Store, dagID, runID string, date time.Time, progress Progress) int64 {
	dag := &Dag{ID: dagID, Version: dagID, Loaded: baseDate, Team: "other"}
	if slices.Contains(ownDagIDs, dagID) {
		dag.Team = "own"
	}
	definition := &ir.Dag{ID: dagID, Hash: dagID, Tasks: []*ir.Task{{ID: "a"}, {ID: "b"}, {ID: "c"}}}
	run := &Run{DagID: dagID, RunID: runID, Version: dagID, LogicalDate: date, RunAfter: date, Created: baseDate}
	mustWrite(t, s, func(tx *Tx) error {
		err := errors.Join(tx.PutVersion(t.Context(), definition, nil, baseDate), tx.PutDag(dag), tx.CreateRun(t.Context(), run))
		progress.Run = run.ID
		return errors.Join(err, tx.RecordProgress(progress))
	})
	return run.ID
}

// addTeamHistory adds runs of three dags with random states, outputs and named values. It returns the expected XComs.
func addTeamHistory(t *testing.T, s *Store) (xcoms []XCom) {
	random := rand.New(rand.NewPCG(3, 4))
	getRandomTime := func() time.Time { return baseDate.Add(time.Duration(random.IntN(4)) * time.Hour).UTC() }
	for n := range 12 {
		var progress Progress
		for _, key := range []engine.Key{{Task: "a", Index: -1}, {Task: "b", Index: 0}, {Task: "b", Index: 1}, {Task: "c", Index: -1}} {
			instance := engine.Instance{Key: key, State: []engine.State{engine.Failed, engine.Success, engine.Success}[random.IntN(3)]}
			if random.IntN(5) > 0 {
				instance.Try = 1 + random.IntN(2)
				instance.Started = getRandomTime()
			}
			for number := range instance.Try {
				try := Try{Key: key, Try: number + 1, At: getRandomTime()}
				if random.IntN(4) > 0 {
					try.Output.Masked = []byte("1")
				}
				progress.Tries = append(progress.Tries, try)
			}
			progress.Instances = append(progress.Instances, instance)
		}
		date := getRandomTime()
		xcom := XCom{DagID: []string{"own2", "other", "own1"}[n%3], RunID: fmt.Sprint("r", n/3), LogicalDate: date, RunAfter: date, ValueBytes: 1}
		xcom.Run = addTeamRun(t, s, xcom.DagID, xcom.RunID, date, progress)
		for _, try := range progress.Tries {
			index := slices.IndexFunc(progress.Instances, func(i engine.Instance) bool { return i.Key == try.Key && i.Try == try.Try })
			if index < 0 {
				continue
			}
			xcom.Task = try.Task
			xcom.MapIndex = try.Index
			name := []string{"", "first", outputXComName, "table"}[random.IntN(4)]
			if name != "" {
				named := xcom
				named.Name = name
				named.Created = getRandomTime()
				xcoms = append(xcoms, named)
				writes := []XComWrite{{KindXCom, name, Payload{Masked: []byte("2")}}}
				mustWrite(t, s, func(tx *Tx) error {
					return tx.WriteXComs(xcom.Run, engine.Attempt{Key: try.Key, Try: try.Try}, writes, named.Created)
				})
			}
			if name != outputXComName && try.Output.Masked != nil && progress.Instances[index].State == engine.Success {
				output := xcom
				output.Name = outputXComName
				output.Created = try.At
				output.IsOutput = true
				xcoms = append(xcoms, output)
			}
		}
	}
	return xcoms
}

func TestListXComs_MatchesSortInMemory(t *testing.T) {
	s := newStore(t)
	xcoms := addTeamHistory(t, s)
	isOutputName := Conditions{{"name", HasPrefix, []any{"return"}}}
	for _, test := range []struct {
		filter  XComFilter
		scope   *Scope
		isMatch func(x XCom) bool
	}{
		{XComFilter{}, nil, func(XCom) bool { return true }},
		{XComFilter{}, ownScope, func(x XCom) bool { return x.DagID != "other" }},
		{XComFilter{DagID: "other"}, ownScope, func(XCom) bool { return false }},
		{XComFilter{DagID: "own1"}, ownScope, func(x XCom) bool { return x.DagID == "own1" }},
		{XComFilter{Run: 2}, ownScope, func(XCom) bool { return false }},
		{XComFilter{Run: 2}, nil, func(x XCom) bool { return x.Run == 2 }},
		{XComFilter{RunID: "r1"}, nil, func(x XCom) bool { return x.RunID == "r1" }},
		{XComFilter{Task: "b", Indexes: []int{1}}, nil, func(x XCom) bool { return x.Task == "b" && x.MapIndex == 1 }},
		{XComFilter{Name: outputXComName}, nil, func(x XCom) bool { return x.Name == outputXComName }},
		{XComFilter{Conditions: isOutputName}, nil, func(x XCom) bool { return x.Name == outputXComName }},
	} {
		for _, order := range []Order{"", "xcom_name", "-xcom_name,-i.task", "xcom_time", "-xcom_time", "-i.map_index,r.dag_id"} {
			expected := slices.DeleteFunc(slices.Clone(xcoms), func(x XCom) bool { return !test.isMatch(x) })
			sortXComs(expected, order)
			for _, page := range []Page{{}, {Limit: 2}, {Offset: 7, Limit: 5}} {
				filter := test.filter
				filter.Order = order
				filter.Page = page
				actual := testenv.Must(s.ListXComs(WithScope(t.Context(), test.scope), filter))
				if actual.Total != len(expected) || fmt.Sprint(actual.Items) != fmt.Sprint(Paginate(expected, page)) {
					t.Fatalf("%+v: actual %v, expected %v of %d", filter, actual, Paginate(expected, page), len(expected))
				}
			}
		}
	}
}

// The reference is the search without a scope, less the other team's instances.
func TestSearchInstances_ScopeOnlyRemovesOtherTeams(t *testing.T) {
	s := newStore(t)
	addTeamHistory(t, s)
	ctx := WithScope(t.Context(), ownScope)
	assertPagesMatch := func(search InstanceSearch, expectedTotal int) {
		t.Helper()
		search.Limit = 100
		expected := slices.DeleteFunc(testenv.Must(s.SearchInstances(t.Context(), search)).Items,
			func(i SearchResult) bool { return i.DagID == "other" })
		for _, search.Page = range []Page{{Limit: 50}, {Offset: 9, Limit: 5}} {
			actual := testenv.Must(s.SearchInstances(ctx, search))
			if formatResults(actual.Items) != formatResults(Paginate(expected, search.Page)) {
				t.Fatalf("%+v: actual %+v, expected %+v", search, actual.Items, Paginate(expected, search.Page))
			}
			assertEqual(t, actual.Total, min(expectedTotal, search.Offset+MaxCountedRows))
		}
	}
	assertOrdersMatch := func(expectedTotal int) {
		t.Helper()
		for _, column := range []Order{"i.task", "i.try", "i.map_index", "i.state", "i.started_at", "t.ended_at", "r.logical_date"} {
			for _, order := range []Order{column, "-" + column} {
				assertPagesMatch(InstanceSearch{Order: order}, expectedTotal)
			}
		}
	}
	assertOrdersMatch(32)
	assertPagesMatch(InstanceSearch{Order: "-i.task,i.try"}, 32)
	assertPagesMatch(InstanceSearch{DagIDs: []string{"own1", "other"}}, 16)

	// With MaxCountedRows matches, the search scans indexes and does not sort.
	elements := make([]engine.Instance, MaxCountedRows)
	for i := range elements {
		elements[i] = engine.Instance{Task: "b", Index: i, State: engine.Success}
	}
	addTeamRun(t, s, "own1", "large", baseDate, Progress{Instances: elements})
	assertOrdersMatch(32 + MaxCountedRows)
}

func formatResults(results []SearchResult) (text string) {
	for _, result := range results {
		text += fmt.Sprintln(result.DagID, result.RunID, result.Key, result.State, result.Ended)
	}
	return text
}
