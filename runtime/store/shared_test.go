package store

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/logs"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

func TestSuite_OnPostgres(t *testing.T) {
	t.Parallel()
	testdb.RerunOnPostgres(t, ".")
}

func TestSuite_OnMySQL(t *testing.T) {
	t.Parallel()
	testdb.RerunOnMySQL(t, ".")
}

func TestSuite_OnMariaDB(t *testing.T) {
	t.Parallel()
	testdb.RerunOnMariaDB(t, ".")
}

// requireServer returns the URL of an empty database if a suite reruns the test on a server whose URL starts with
// scheme, and otherwise skips the test.
func requireServer(t *testing.T, scheme string) string {
	url := testdb.NewRerunSchema(t)
	if url == "" || !strings.HasPrefix(url, scheme) {
		t.Skip("a TestSuite test runs this")
	}
	return url
}

func requirePostgres(t *testing.T) string { return requireServer(t, "postgres") }

func mustOpenURL(t *testing.T, url string) *Store {
	t.Helper()
	s, err := OpenURL(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	return closeOnCleanup(t, s)
}

func isMySQL(s *Store) bool {
	_, ok := s.dialect.(mysqlDialect)
	return ok
}

func TestOpenURL_MigratesConcurrently(t *testing.T) {
	url := requireServer(t, "")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { closeOnCleanup(t, testenv.Must(OpenURL(t.Context(), url))) })
	}
	group.Wait()
}

func TestOpenURL_OmitsPasswordFromErrors(t *testing.T) {
	url := requireServer(t, "")
	for _, password := range []string{"hunter2", "hunter2/x", "hunter2%zz"} {
		_, err := OpenURL(t.Context(), strings.Replace(url, testdb.Password, password, 1))
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("actual %v", err)
		}
	}
}

func TestRecordProgress_AcceptsArbitraryBytes(t *testing.T) {
	s := newStore(t)
	run, key := addRun(t, s, "r", "", baseDate), engine.Key{Task: "t?'"}
	mustWrite(t, s, func(tx *Tx) error {
		return tx.RecordProgress(Progress{Run: run.ID, Tries: []Try{{Key: key, Try: 1, Message: "a\x00\xffz"}}})
	})
	if actual := testenv.Must(s.ListTries(t.Context(), run.ID, key))[0].Message; actual != "a\x00\xffz" && actual != "a\uFFFD\uFFFDz" {
		t.Errorf("actual %q", actual)
	}
}

func TestWrite_FailsAfterIgnoredStatementError(t *testing.T) {
	s := mustOpenURL(t, requireMigratedServer(t, ""))
	err := s.Write(t.Context(), func(tx *Tx) error {
		_ = tx.PutClaim(&Claim{Run: 404})
		return nil
	})
	if err == nil {
		t.Error("the write succeeded")
	}
	addRun(t, s, "r", "", baseDate)
}

func TestWrite_CopiesQueuedArguments(t *testing.T) {
	s := newStore(t)
	run, key := addRun(t, s, "r", "", baseDate), engine.Key{Task: "t"}
	const tryCount = maxQueuedStatements + 10
	mustWrite(t, s, func(tx *Tx) (err error) {
		buffer := make([]byte, 1)
		for i := range tryCount {
			buffer[0] = byte(i)
			try := Try{Key: key, Try: i, Output: Payload{Sealed: buffer}}
			err = errors.Join(err, tx.RecordProgress(Progress{Run: run.ID, Tries: []Try{try}}))
		}
		return err
	})
	tries := testenv.Must(s.ListTries(t.Context(), run.ID, key))
	assertEqual(t, len(tries), tryCount)
	for i, try := range tries {
		assertEqual(t, try.Output.Sealed, []byte{byte(i)})
	}
}

func TestWrite_Reconnects(t *testing.T) {
	s := mustOpenURL(t, requireMigratedServer(t, ""))
	addRun(t, s, "1", "", baseDate)
	if isMySQL(s) {
		id := testenv.Must(s.tx.queryOne(t.Context(), singleColumn[int], `SELECT CONNECTION_ID()`))
		testenv.Must(s.db.ExecContext(t.Context(), `KILL ?`, *id))
	} else {
		pid := testenv.Must(s.tx.queryOne(t.Context(), singleColumn[int], `SELECT pg_backend_pid()`))
		assertEqual(t, *testenv.Must(s.queryOne(t.Context(), singleColumn[bool], `SELECT pg_terminate_backend(?, 5000)`, *pid)), true)
	}
	addRun(t, s, "2", "", baseDate)
}

func TestLease_FencesPausedLeader(t *testing.T) {
	t.Parallel()
	url, ctx := requireMigratedServer(t, ""), t.Context()
	a, b := mustOpenURL(t, url), mustOpenURL(t, url)
	run := addRun(t, a, "r", "", baseDate)
	first, second := &Lease{URL: "a"}, &Lease{URL: "b", Certificate: []byte{1}}
	assertEqual(t, a.AcquireLease(ctx, first), nil)
	if err := b.AcquireLease(ctx, second); !errors.Is(err, errcode.ErrNotFound) {
		t.Fatalf("took a lease in force: %v", err)
	}
	// The leader stalls during a write until it is replaced.
	err := a.Write(first.Fence(ctx), func(tx *Tx) error {
		assertEqual(t, tx.SetOwner(run.ID, "a"), nil)
		assertEqual(t, b.ExtendLease(ctx, first, 0), nil)
		assertEqual(t, b.AcquireLease(ctx, second), nil)
		return nil
	})
	if err == nil {
		t.Error("its write was committed")
	}
	err = a.Write(first.Fence(ctx), func(tx *Tx) error { return tx.SetOwner(run.ID, "a") })
	if renewal := a.ExtendLease(ctx, first, time.Hour); !errors.Is(err, ErrLeaseLost) || !errors.Is(renewal, ErrLeaseLost) {
		t.Errorf("actual %v and %v", err, renewal)
	}
	log := testenv.Must(a.LogsWithContext(first.Fence(ctx)).Append(logs.Key{Run: "r"}))
	if testenv.Must(log.Write([]byte("late"))); !errors.Is(log.Close(), ErrLeaseLost) {
		t.Error("it has added to a log")
	}
	assertEqual(t, testenv.Must(b.GetLatestRun(ctx, RunFilter{})).Owner, "")
	assertEqual(t, testenv.Must(a.GetLease(ctx)), second)
	assertEqual(t, b.Write(second.Fence(ctx), func(tx *Tx) error { return tx.SetOwner(run.ID, "b") }), nil)
}

func TestLogs_AppendReadAndRemove(t *testing.T) {
	logStore := newStore(t).Logs()
	expected := bytes.Repeat([]byte("0123456789\x00\xff\n"), 200_000)
	var group sync.WaitGroup
	for try := range 3 {
		group.Go(func() {
			for _, part := range [][]byte{expected[:7], expected[7:]} {
				w := testenv.Must(logStore.Append(logs.Key{Run: "d\x00r", Try: try}))
				testenv.Must(w.Write(part))
				assertEqual(t, w.Close(), nil)
			}
		})
	}
	group.Wait()
	key := logs.Key{Run: "d\x00r", Try: 1}
	if actual := testenv.Must(io.ReadAll(testenv.Must(logStore.Open(key)))); !bytes.Equal(actual, expected) {
		t.Errorf("read %d bytes of %d, or others", len(actual), len(expected))
	}
	text := testenv.Must(io.ReadAll(io.NewSectionReader(testenv.Must(logStore.Open(key)), 5, 4)))
	assertEqual(t, string(text), "5678")
	assertEqual(t, logStore.RemoveRun(key.Run), nil)
	assertEqual(t, testenv.Must(logStore.Open(key)).Size(), 0)
}

func TestCopyTo_CopiesRowsAndSequences(t *testing.T) {
	to, from, ctx := mustOpenURL(t, requireMigratedServer(t, "")), newSQLite(t), t.Context()
	run, last := addRun(t, from, "kept", "", baseDate), addRun(t, from, "deleted", "", baseDate)
	tries := make([]Try, insertBatchSize+1)
	for i := range tries {
		tries[i] = Try{Try: i, Cached: i%2 == 0, Output: Payload{Sealed: []byte{0, 255}}}
	}
	tries[0].Output.Sealed = nil
	mustWrite(t, from, func(tx *Tx) error {
		return errors.Join(tx.RecordProgress(Progress{Run: run.ID, Tries: tries}), tx.execExpectingRow("run", `DELETE FROM runs WHERE id = ?`, last.ID))
	})
	noopFinalize := func(Queries, *Tx) error { return nil }
	testenv.Must(from.CopyTo(ctx, to, noopFinalize))
	assertEqual(t, testenv.Must(to.ListRuns(ctx, RunFilter{})), []Run{*run})
	assertEqual(t, testenv.Must(to.ListTries(ctx, run.ID, engine.Key{})), tries)
	assertEqual(t, addRun(t, to, "new", "", baseDate).ID, last.ID+1)
	if _, err := from.CopyTo(ctx, to, noopFinalize); !errors.Is(err, ErrNotEmpty) {
		t.Errorf("actual %v", err)
	}
}
