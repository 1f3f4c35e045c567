package main

import (
	"fmt"
	"time"
)

// listCheckWorkloads returns the workloads that time `dagc check`.
func listCheckWorkloads() []workload {
	return []workload{
		{"check-10", "check a file of 10 tasks", newCheckBenchmark(10, 0.5)},
		{"check-1000", "check a file of 1,000 tasks", newCheckBenchmark(1000, 0.25)},
		{"check-files", "check 1,000 files of 20 tasks", benchmarkCheckFiles},
		{"check-dbt", "check a dbt manifest of 2,000 models", benchmarkCheckDbt},
	}
}

// newCheckBenchmark expects `dagc check` to take at most maxRatio times as long as `task --dry`.
func newCheckBenchmark(tasks int, maxRatio float64) func(*bench) error {
	return func(b *bench) error {
		g := graph{taskCount: tasks, chained: true}
		dagc := b.newDagcGraphSubject(g, "check")
		goTask := b.newGoTaskSubject(g, "--dry")
		if err := b.measureSubjects("task", dagc, goTask); err != nil {
			return err
		}
		b.checkMaxRatio(maxRatio, "the time of task --dry", dagc.timePerUnit(), goTask.timePerUnit())
		return nil
	}
}

func benchmarkCheckFiles(b *bench) error {
	g := graph{taskCount: 20, chained: true}
	dagFiles := map[string]string{}
	airflowFiles := map[string]string{}
	for i := range 1000 {
		id := fmt.Sprintf("d%d", i)
		dagFiles["dags/"+id+".dag"] = g.generateDag(id)
		if i < 100 {
			airflowFiles["airflow/"+id+".py"] = g.generateAirflowDag(id)
		}
	}
	dagc := b.newDagcSubject(len(dagFiles), dagFiles, "check", "dags")
	if err := b.measureSubjects("file", dagc, b.newAirflowSubject("airflow reserialize (100)", len(airflowFiles), airflowFiles, "dags", "reserialize")); err != nil {
		return err
	}
	b.checkMaxRatio(1, "300 ms", dagc.wall, 300*time.Millisecond)
	return nil
}
