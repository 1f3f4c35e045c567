package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"
)

// servedChainLength is the number of tasks in each run of the served workloads.
const servedChainLength = 3

// listThroughputWorkloads returns the workloads that load `dagc serve` through its REST API and its schedules.
func listThroughputWorkloads() []workload {
	return slices.Concat(
		listForEachStore("served-value", "16 API clients trigger 5,000 runs of three value tasks", benchmarkServedValues),
		listForEachStore("served-bash", `16 API clients trigger 1,000 runs of three bash = "true"`, benchmarkServedBash),
		listForEachStore("backfill", "a backfill of 100,000 runs of one value task", benchmarkBackfill),
		listForEachStore("ticks", "10,000 dags that tick in the same second", benchmarkSimultaneousTicks),
		[]workload{{"log-postgres", "a task writes a log of 40 MB, on PostgreSQL and on SQLite", requirePostgres(benchmarkLargeLog)}},
	)
}

func listForEachStore(name, title string, run func(*bench, storeKind) error) []workload {
	return []workload{
		{name + "-sqlite", title + ", on SQLite", func(b *bench) error { return run(b, sqliteStore) }},
		{name + "-postgres", title + ", on PostgreSQL", requirePostgres(func(b *bench) error { return run(b, postgresStore) })},
	}
}

// requirePostgres returns a workload function that skips run unless -postgres is set.
func requirePostgres(run func(*bench) error) func(*bench) error {
	return func(b *bench) error {
		if b.postgresURI == "" {
			b.reportSkipped("it needs -postgres")
			return nil
		}
		return run(b)
	}
}

// newTriggerWorkload returns a workload that triggers runCount runs of g.
func newTriggerWorkload(g graph, runCount int) serverWorkload {
	return serverWorkload{
		unitCount: runCount,
		generateFiles: func() map[string]string {
			return map[string]string{"dags/bench.dag": warmUpDag + g.generateDag("bench")}
		},
		measure: func(s *scratchServer) (sample, error) { return s.measureTriggeredRuns(runCount) },
	}
}

func benchmarkServedValues(b *bench, kind storeKind) error {
	g := graph{taskCount: servedChainLength, chained: true, inProcess: true}
	dagc, baseline, err := b.newServerSubjects(kind, newTriggerWorkload(g, b.scaleCount(5000)))
	if err != nil {
		return err
	}
	var temporal *subject
	if kind == sqliteStore {
		if temporal, err = b.newTemporalSubject(b.scaleCount(300)); err != nil {
			return err
		}
	}
	if err := b.measureSubjects("run", dagc, baseline, temporal); err != nil {
		return err
	}
	b.checkMinSpeedup(map[storeKind]float64{sqliteStore: 3, postgresStore: 4}[kind], "the baseline's rate", dagc, baseline)
	return nil
}

// benchmarkServedBash relies on the default of max_active_runs, which equals the parallelism of make.
func benchmarkServedBash(b *bench, kind storeKind) error {
	runCount := b.scaleCount(1000)
	dagc, baseline, err := b.newServerSubjects(kind, newTriggerWorkload(graph{taskCount: servedChainLength, chained: true}, runCount))
	if err != nil {
		return err
	}
	gnuMake := b.newMakeSubject(graph{taskCount: runCount * servedChainLength, chained: true, chainLength: servedChainLength})
	if gnuMake != nil {
		gnuMake.unitCount = runCount
	}
	if err := b.measureSubjects("run", dagc, baseline, gnuMake); err != nil {
		return err
	}
	b.checkMinSpeedup(0.6, "make's rate", dagc, gnuMake)
	return nil
}

func benchmarkBackfill(b *bench, kind storeKind) error {
	runs := runSet{dagID: "bench", runType: "backfill", count: b.scaleCount(100_000)}
	from := time.Date(2010, 1, 1, 0, 0, 0, 0, time.UTC)
	to := from.Add(time.Duration(runs.count-1) * time.Hour)
	body := fmt.Sprintf(`{"dag_id":"bench","from_date":%q,"to_date":%q}`, from.Format(time.RFC3339), to.Format(time.RFC3339))
	dagc, baseline, err := b.newServerSubjects(kind, serverWorkload{
		unitCount: runs.count,
		generateFiles: func() map[string]string {
			return map[string]string{"dags/bench.dag": `dag bench { schedule = "@hourly"; start_date = "2010-01-01"; @task t { value = 1 } }`}
		},
		measure: func(s *scratchServer) (sample, error) {
			return s.measureRuns(runs, func() error { return s.postJSON("backfills", body) })
		},
	})
	if err != nil {
		return err
	}
	if err := b.measureSubjects("run", dagc, baseline); err != nil {
		return err
	}
	b.checkMaxRatio(0.333, "the baseline's CPU time", dagc.cpu, baseline.getCPUTime())
	return nil
}

// benchmarkSimultaneousTicks times from the tick until every run has ended, which is an upper bound for its start.
func benchmarkSimultaneousTicks(b *bench, kind storeKind) error {
	runs := runSet{dagID: "~", runType: "scheduled", count: b.scaleCount(10_000)}
	// The server must load the dags within leadTime, which grows if it does not.
	leadTime := 4*time.Second + time.Duration(runs.count)*time.Millisecond
	var tick time.Time
	dagc, baseline, err := b.newServerSubjects(kind, serverWorkload{
		unitCount: runs.count,
		generateFiles: func() map[string]string {
			tick = time.Now().Add(leadTime).Truncate(time.Second).UTC()
			files := map[string]string{}
			for i := range runs.count {
				files[fmt.Sprintf("dags/%d.dag", i/100)] += fmt.Sprintf(
					"dag d%d { schedule = 24h; start_date = %q; @task t { value = %[1]d } }\n", i, tick.Format(time.RFC3339))
			}
			return files
		},
		measure: func(s *scratchServer) (sample, error) {
			if time.Now().After(tick) {
				leadTime = (leadTime + time.Since(tick)) * 3 / 2
				return sample{}, errStartedTooLate
			}
			b.sleep(time.Until(tick) - 100*time.Millisecond)
			var waitTime time.Duration
			result, err := s.measureRuns(runs, func() error {
				waitTime = time.Until(tick)
				b.sleep(waitTime)
				return nil
			})
			result.wall -= waitTime
			return result, err
		},
	})
	if err != nil {
		return err
	}
	retryLateStarts(dagc)
	retryLateStarts(baseline)
	if err := b.measureSubjects("run", dagc, baseline); err != nil {
		return err
	}
	b.checkMaxRatio(1, "5 s from the tick to the end of the last run", dagc.wall, 5*time.Second)
	return nil
}

var errStartedTooLate = errors.New("the server started after the tick")

// retryLateStarts makes c, unless it is nil, repeat a measurement that returns errStartedTooLate.
func retryLateStarts(c *subject) {
	if c == nil {
		return
	}
	measureOnce := c.measureSample
	c.measureSample = func() (sample, error) {
		const maxTries = 4
		for try := 1; ; try++ {
			if result, err := measureOnce(); try == maxTries || !errors.Is(err, errStartedTooLate) {
				return result, err
			}
		}
	}
}

func benchmarkLargeLog(b *bench) error {
	megabytes := b.scaleCount(40)
	log := generateLog(megabytes * 1_000_000)
	w := serverWorkload{
		unitCount: megabytes,
		generateFiles: func() map[string]string {
			return map[string]string{"dags/bench.dag": warmUpDag + `dag bench { @task t { bash = "cat ../input.log" } }`, "input.log": log}
		},
		measure: func(s *scratchServer) (sample, error) {
			result, err := s.measureTriggeredRuns(1)
			if err != nil {
				return result, err
			}
			var storedLog strings.Builder
			err = s.sendRequest(http.MethodGet, "dags/bench/dagRuns/r1/taskInstances/t/logs/1", "", "text/plain", &storedLog)
			if err == nil && !strings.Contains(storedLog.String(), log) {
				err = fmt.Errorf("the stored log of %d bytes does not contain the task's output of %d bytes", storedLog.Len(), len(log))
			}
			return result, err
		},
	}
	onPostgres, baselineOnPostgres, err := b.newServerSubjects(postgresStore, w)
	if err != nil {
		return err
	}
	onSQLite, baselineOnSQLite, err := b.newServerSubjects(sqliteStore, w)
	if err != nil {
		return err
	}
	if err := b.measureSubjects("MB", onPostgres, onSQLite, baselineOnPostgres, baselineOnSQLite); err != nil {
		return err
	}
	b.checkMaxRatio(3, "dagc's CPU time on SQLite", onPostgres.cpu, onSQLite.cpu)
	return nil
}

// generateLog returns at least byteCount bytes of lines whose fields vary, so that they compress as a real log does.
func generateLog(byteCount int) string {
	random := rand.New(rand.NewPCG(1, 2))
	timestamp := time.Unix(historyStart, 0).UTC()
	var log strings.Builder
	for batch := 0; log.Len() < byteCount; batch++ {
		elapsed := time.Duration(random.IntN(500)) * time.Millisecond
		timestamp = timestamp.Add(elapsed)
		fmt.Fprintf(&log, "%s INFO staged batch %d (%08x) of the nightly load, with %d rows in %s\n",
			timestamp.Format(time.RFC3339Nano), batch, random.Uint32(), random.IntN(5000), elapsed)
	}
	return log.String()
}
