package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

// The history contains 100,000 runs of 10 tasks: nine of each dag, and 10,000 more of d0.
const (
	historyDagCount     = 10_000
	runsPerDag          = 9
	extraRunsOfFirstDag = 10_000
	tasksPerDag         = 10
	historyStart        = 1_700_000_000
)

// generateHistoryFiles returns the sources of paused dags with tags and assets, and of four large dags.
func generateHistoryFiles() map[string]string {
	files := map[string]string{}
	for i := range historyDagCount {
		text := fmt.Sprintf("asset out = \"s3://lake/%d\"\nasset up = \"s3://lake/%d\"\n", i, i/2)
		text += fmt.Sprintf("dag d%d {\n  schedule = \"@hourly\"%s\n  paused = true\n  tags = [\"team%d\"]\n", i, strings.Repeat(" | up", min(i, 1)), i%40)
		text += graph{taskCount: tasksPerDag - 1, chained: true}.formatTasks("  @task t%d { bash = \"true\" }\n", "  t%[2]d >> t%[1]d\n")
		files[fmt.Sprintf("dags/%d/d%d.dag", i/100, i)] = text + "  @task t9 { outlets = [out] }\n  t8 >> t9\n}\n"
	}
	var wideTasks strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&wideTasks, "  @task t%d { value = %[1]d }\n", i)
		if i >= 25 {
			layer := i/25*25 - 25
			fmt.Fprintf(&wideTasks, "  [t%d, t%d] >> t%d\n", layer+i%25, layer+(i+1+i*7%24)%25, i)
		}
	}
	files["dags/large.dag"] = "dag wide {\n" + wideTasks.String() + `}
dag mapped {
  @task numbers { value = 0..99999 }
  @task share(n: int) { value = 100 % (n - 77777) }
  @task after {}
  share(each numbers()) >> after
}
dag unfinished {
  @task numbers { value = 0..99999 }
  @task share(n: int) { value = n }
  @task ask { approval = "Go on?" }
  @task after {}
  share(each numbers()) >> ask >> after
}
dag noisy {
  @task print { bash = "seq -f 'INFO staged batch %.0f of the nightly load, with 1302 rows in 203 ms' 1400000" }
}
`
	return files
}

// writeHistory inserts finished runs for the paused dags in s. Every 50th run is a failure.
func writeHistory(ctx context.Context, s *store.Store) error {
	dags, err := s.ListDags(ctx, store.DagFilter{Paused: new(true)})
	if err != nil {
		return err
	}
	return s.Write(ctx, func(tx *store.Tx) error {
		runCount := 0
		activeDags := dags.Items
		for hour := range runsPerDag + extraRunsOfFirstDag {
			if hour == runsPerDag {
				activeDags = activeDags[:1]
			}
			for i := range activeDags {
				if err := writeRun(ctx, tx, &activeDags[i], hour, runCount%50 == 49); err != nil {
					return err
				}
				runCount++
			}
		}
		return nil
	})
}

func writeRun(ctx context.Context, tx *store.Tx, dag *store.Dag, hour int, isFailed bool) error {
	runTime := time.Unix(historyStart, 0).Add(time.Duration(hour) * time.Hour)
	run := &store.Run{
		DagID: dag.ID, RunID: fmt.Sprint("run", hour), Type: "scheduled", Version: dag.Version, Dir: dag.Dir, Timezone: "UTC",
		LogicalDate: runTime, IntervalStart: runTime, IntervalEnd: runTime, RunAfter: runTime, Created: runTime,
	}
	status := engine.Status{State: engine.RunSuccess, Done: true, Round: 1, Started: runTime, Ended: runTime.Add(tasksPerDag * time.Second)}
	instances := make([]engine.Instance, tasksPerDag)
	tries := make([]store.Try, tasksPerDag)
	for i := range instances {
		key := engine.Key{Task: fmt.Sprint("t", i), Index: engine.Unmapped}
		state := engine.Success
		started := runTime.Add(time.Duration(i) * time.Second)
		if isFailed && i == tasksPerDag-1 {
			state = engine.Failed
			status.State = engine.RunFailed
		}
		instances[i] = engine.Instance{Key: key, State: state, Try: 1, Started: started}
		tries[i] = store.Try{Key: key, Try: 1, State: state, At: started.Add(time.Second), Started: started}
	}
	if err := tx.CreateRun(ctx, run); err != nil {
		return err
	}
	return tx.RecordProgress(store.Progress{Run: run.ID, Instances: instances, Tries: tries, Status: &status})
}
