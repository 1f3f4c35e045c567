package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dagc/runtime/engine"
	"dagc/spec/ir"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

var baseDate = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func mustWrite(t *testing.T, s *Store, change func(*Tx) error) {
	t.Helper()
	if err := s.Write(t.Context(), change); err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("(-expected +actual)\n%s", diff)
	}
}

// newStore returns an empty store of the kind under test.
func newStore(t *testing.T) *Store {
	if testdb.IsRerun() {
		return mustOpenURL(t, requireMigratedServer(t, ""))
	}
	return newSQLite(t)
}

func newSQLite(t *testing.T) *Store {
	return closeOnCleanup(t, testenv.Must(Open(t.Context(), filepath.Join(t.TempDir(), "a b?c#é%20.db"))))
}

func closeOnCleanup(t *testing.T, s *Store) *Store {
	t.Cleanup(func() { s.Close() })
	return s
}

func addRun(t *testing.T, s *Store, id, origin string, date time.Time) *Run {
	run := &Run{DagID: "d", RunID: id, Origin: origin, Version: "v1", LogicalDate: date, Created: baseDate, Status: engine.Status{State: engine.RunRunning}}
	mustWrite(t, s, func(tx *Tx) error {
		return errors.Join(tx.PutVersion(t.Context(), &ir.Dag{ID: "d", Hash: "v1"}, nil, baseDate), tx.CreateRun(t.Context(), run))
	})
	return run
}

func TestWrite_SmallCommitsDoNotGrowWAL(t *testing.T) {
	s := newSQLite(t)
	id := addRun(t, s, "r", "", baseDate).ID
	size := func() int64 { return testenv.Must(os.Stat(s.name + "-wal")).Size() }
	var before int64
	for i := range 20 * checkpointInterval {
		if mustWrite(t, s, func(tx *Tx) error { return tx.SetOwner(id, strconv.Itoa(i)) }); i == checkpointInterval {
			before = size()
		}
	}
	assertEqual(t, size(), before)
}

func TestOpen_MigratesConcurrently(t *testing.T) {
	for range 5 {
		path := filepath.Join(t.TempDir(), "state.db")
		var group sync.WaitGroup
		for range 6 {
			group.Go(func() {
				s, err := Open(t.Context(), path)
				if err == nil {
					err = s.Close()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
	}
}

func TestOpen_SetsDurabilityPragmas(t *testing.T) {
	q := newSQLite(t).tx.Queries
	assertEqual(t, *testenv.Must(q.queryOne(t.Context(), singleColumn[string], "PRAGMA journal_mode")), "wal")
	assertEqual(t, *testenv.Must(q.queryOne(t.Context(), singleColumn[int], "PRAGMA synchronous")), 2)
	assertEqual(t, *testenv.Must(q.queryOne(t.Context(), singleColumn[int], "PRAGMA fullfsync")), 1)
}

func TestOpen_RejectsNewerSchemaWithoutWriting(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	s := testenv.Must(Open(t.Context(), path))
	mustWrite(t, s, func(tx *Tx) error { return tx.execExpectingRow("version", `INSERT INTO schema_versions VALUES (999)`) })
	s.Close()
	before := testenv.Must(os.ReadFile(path))
	if _, err := Open(t.Context(), path); !errors.Is(err, ErrNewerSchema) || !strings.Contains(err.Error(), "version 999") {
		t.Errorf("actual %v", err)
	}
	if !bytes.Equal(before, testenv.Must(os.ReadFile(path))) {
		t.Error("the file has changed")
	}
}

func TestOpen_ReportsCorruptFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	if err := os.WriteFile(path, bytes.Repeat([]byte("not a database "), 100), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), path+": the file is corrupt") {
		t.Errorf("actual %v", err)
	}
}

func TestWrite_RollsBackOnError(t *testing.T) {
	s := newStore(t)
	run := addRun(t, s, "r", "", baseDate)
	err := s.Write(t.Context(), func(tx *Tx) error {
		return errors.Join(tx.SetOwner(run.ID, "me"), tx.CreateRun(t.Context(), run))
	})
	if !errors.Is(err, ErrRunExists) {
		t.Errorf("actual %v", err)
	}
	assertEqual(t, testenv.Must(s.GetLatestRun(t.Context(), RunFilter{})), run)
}

func TestPutVersion_DeduplicatesSources(t *testing.T) {
	s := newStore(t)
	put := func(hash, text string, line int) {
		dag := &ir.Dag{ID: "d", Hash: hash, Meta: ir.DagMeta{Meta: ir.Meta{Span: ir.Span{File: "a.dag", Line: line}}, Files: []string{"a.dag"}}}
		mustWrite(t, s, func(tx *Tx) error {
			return tx.PutVersion(t.Context(), dag, map[string]string{"a.dag": text, "other.dag": "unused"}, baseDate)
		})
	}
	put("v1", "text", 1)
	put("v2", "text", 1)
	assertEqual(t, testenv.Must(s.queryAll(t.Context(), singleColumn[string], `SELECT body FROM sources`)), []string{"text"})
	put("v2", "// comment\ntext", 2)
	assertEqual(t, testenv.Must(s.GetSources(t.Context(), "v1")), map[string]string{"a.dag": "text"})
	assertEqual(t, testenv.Must(s.GetSources(t.Context(), "v2")), map[string]string{"a.dag": "// comment\ntext"})
	assertEqual(t, testenv.Must(s.GetVersion(t.Context(), "v2")).Meta.Span.Line, 2)
}

func TestInstances_RoundTripWithOutputs(t *testing.T) {
	s := newStore(t)
	run := addRun(t, s, "r", "", baseDate)
	var (
		instances []engine.Instance
		tries     []Try
	)
	for i := range 2*insertBatchSize + 3 {
		key := engine.Key{Task: "t", Index: i}
		instances = append(instances, engine.Instance{Key: key, State: engine.Success, Try: 1, Started: baseDate})
		tries = append(tries, Try{
			Key: key, Try: 1, State: engine.Success, At: baseDate.Add(time.Second), Started: baseDate,
			Label: "é", Rendered: json.RawMessage(`{}`), Output: Payload{Masked: json.RawMessage("9007199254740993"), Sealed: []byte{0, 1}},
		})
	}
	mustWrite(t, s, func(tx *Tx) error {
		return tx.RecordProgress(Progress{Run: run.ID, Instances: instances, Tries: tries})
	})
	// One is cleared and waits, and one is cleared and then marked: neither has an output.
	instances[1] = engine.Instance{Key: instances[1].Key, State: engine.UpForReschedule, Try: 2, Started: baseDate, Deadline: baseDate, Poke: 1}
	instances[2] = engine.Instance{Key: instances[2].Key, State: engine.Success, Try: 1, Cause: engine.ByMarkSuccess}
	mustWrite(t, s, func(tx *Tx) error { return tx.RecordProgress(Progress{Run: run.ID, Instances: instances[1:3]}) })

	assertEqual(t, testenv.Must(s.LoadInstances(t.Context(), run.ID)), instances)
	assertEqual(t, testenv.Must(s.ListTries(t.Context(), run.ID, tries[1].Key)), tries[1:2])
	assertEqual(t, testenv.Must(s.ListOutputs(t.Context(), run.ID, "t"))[:2], []Output{{0, 1, tries[0].Output}, {3, 1, tries[3].Output}})
	assertEqual(t, testenv.Must(s.ListInstances(t.Context(), run.ID, InstanceFilter{State: engine.Success, Outputs: true, Offset: 1, Limit: 2})), []InstanceRow{
		{Instance: instances[2]},
		{Instance: instances[3], Ended: tries[3].At, Label: "é", Output: tries[3].Output.Masked, OutputBytes: 16},
	})
}

func TestWatermarks_SurviveRunDeletionPerOrigin(t *testing.T) {
	s := newStore(t)
	key := engine.Key{Task: "t", Index: engine.Unmapped}
	first, second := addRun(t, s, "1", "", baseDate), addRun(t, s, "2", "", baseDate.AddDate(0, 0, 1))
	local, third := addRun(t, s, "3", "a.dag", baseDate.AddDate(0, 0, 2)), addRun(t, s, "4", "", baseDate.AddDate(0, 0, 3))
	mustWrite(t, s, func(tx *Tx) (err error) {
		for _, run := range []*Run{second, first, local} {
			err = errors.Join(err, tx.SetWatermark(run, key, "", &Payload{Masked: json.RawMessage(run.RunID)}))
		}
		return errors.Join(err, tx.execExpectingRow("runs", `DELETE FROM runs`))
	})
	previous := func(run *Run) string {
		return string(testenv.Must(s.GetPreviousOutput(t.Context(), run, key.Task, "")).Masked)
	}
	assertEqual(t, []string{previous(first), previous(second), previous(local), previous(third)}, []string{"", "1", "", "2"})
	mustWrite(t, s, func(tx *Tx) error { return tx.SetWatermark(second, key, "", nil) })
	assertEqual(t, previous(third), "1")
}
