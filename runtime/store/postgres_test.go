package store

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

func TestPostgres_DisablesJIT(t *testing.T) {
	s := mustOpenURL(t, requirePostgres(t))
	assertEqual(t, testenv.Must(s.queryAll(t.Context(), singleColumn[string], `SHOW jit`)), []string{"off"})
}

// The statistics do not cover a recent run, so the planner expects one row for a task with any number of elements.
func TestPostgres_LooksUpTryOfEachInstance(t *testing.T) {
	s, ctx := mustOpenURL(t, requirePostgres(t)), t.Context()
	progress := Progress{Run: addRun(t, s, "r", "", baseDate).ID}
	for i := range 2000 {
		key := engine.Key{Task: strconv.Itoa(i), Index: engine.Unmapped}
		progress.Instances = append(progress.Instances, engine.Instance{Key: key, State: engine.Success, Try: 1, Started: baseDate})
		progress.Tries = append(progress.Tries, Try{Key: key, Try: 1, State: engine.Success, At: baseDate})
	}
	mustWrite(t, s, func(tx *Tx) error {
		return errors.Join(tx.RecordProgress(progress), tx.execAll(nil, `ANALYZE instances, tries`))
	})
	for _, join := range []string{"JOIN", "LEFT JOIN"} {
		plan := strings.Join(testenv.Must(s.queryAll(ctx, singleColumn[string],
			`EXPLAIN SELECT t.output FROM instances i `+join+latestTry+` WHERE i.run = 999 AND i.task = 'm'`)), "\n")
		if !regexp.MustCompile(`Index Cond: .*map_index = i.map_index`).MatchString(plan) {
			t.Errorf("the plan of %s reads every try for each instance:\n%s", join, plan)
		}
	}
}

func TestPostgres_WorksBehindTransactionPooler(t *testing.T) {
	t.Parallel()
	url, ctx := testdb.PgBouncer(t, requirePostgres(t)), t.Context()
	stores := []*Store{mustOpenURL(t, url), mustOpenURL(t, url)}
	run := addRun(t, stores[0], "r", "", baseDate)
	const incrementCount = 25
	var group sync.WaitGroup
	for _, s := range stores {
		// Without the write lock, increments would be lost.
		group.Go(func() {
			for range incrementCount {
				assertEqual(t, s.Write(ctx, func(tx *Tx) error {
					return tx.SetNote(run.ID, testenv.Must(tx.GetLatestRun(ctx, RunFilter{})).Note+"x")
				}), nil)
				assertEqual(t, testenv.Must(s.CountRuns(ctx, RunFilter{DagID: "d"})), 1)
			}
		})
	}
	group.Wait()
	assertEqual(t, len(testenv.Must(stores[1].GetLatestRun(ctx, RunFilter{})).Note), len(stores)*incrementCount)

	// The watchdog must find a slow statement in whichever process executes it.
	for _, s := range stores {
		group.Go(func() {
			_, err := s.db.ExecContext(ctx, `SELECT pg_sleep(?)`, 1.5*livenessProbeDelay.Seconds())
			assertEqual(t, err, nil)
		})
	}
	group.Wait()
}

func TestPostgres_FencesLeaderAfterLossyFailover(t *testing.T) {
	t.Parallel()
	requirePostgres(t)
	servers, ctx := testdb.StartReplicatedPostgres(t), t.Context()
	s, lease := mustOpenURL(t, servers.URI), &Lease{URL: "a"}
	assertEqual(t, s.AcquireLease(ctx, lease), nil)
	assertEqual(t, s.ExtendLease(ctx, lease, time.Hour), nil)
	replicated := addRun(t, s, "replicated", "", baseDate)
	servers.StopReplication()
	addRun(t, s, "lost", "", baseDate)
	servers.FailOver()

	// The epoch is unchanged, but the leader remembers a run that no longer exists.
	assertEqual(t, listRunIDs(t, s, RunFilter{}), []string{"replicated"})
	setOwner := func(tx *Tx) error { return tx.SetOwner(replicated.ID, strconv.FormatInt(lease.Epoch, 10)) }
	assertErrorContains(t, s.Write(lease.Fence(ctx), setOwner), ErrLeaseLost.Error())
	if err := s.AcquireLease(ctx, &Lease{}); !errors.Is(err, errcode.ErrNotFound) {
		t.Errorf("acquired an unexpired lease: %v", err)
	}
	if s.ExtendLease(ctx, lease, time.Hour) == nil { // It fails on a connection to the old primary, or is fenced.
		t.Error("extended a lease of the old primary")
	}
	mustWrite(t, s, func(tx *Tx) error { return tx.execAll(nil, `UPDATE lease SET expires_at = 0`) })
	assertEqual(t, s.AcquireLease(ctx, lease), nil)
	assertEqual(t, s.Write(lease.Fence(ctx), setOwner), nil)
}
