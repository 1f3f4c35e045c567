package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// listRunWorkloads returns the workloads that compare `dagc run` with other runners.
func listRunWorkloads() []workload {
	return []workload{
		{"chain", `a chain of 100 bash = "true"`, benchmarkChain},
		{"fan-out", `1,000 bash = "true", 16 at a time`, benchmarkFanOut},
		{"values-10k", "10,000 value tasks", newValueBenchmark(10_000)},
		{"values-100k", "100,000 value tasks", newValueBenchmark(100_000)},
		{"one-task", "one task, start to exit, on existing state", benchmarkOneTask},
		{"python", "a chain of 40 small Python tasks", benchmarkPythonChain},
		{"preload", "a chain of 20 tasks that import pandas, with and without preload", benchmarkPreload},
		{"requirements", "a chain of 40 Python tasks, with and without cached requirements", benchmarkRequirements},
	}
}

func (b *bench) newDagcRunSubject(g graph) *subject {
	return b.newDagcGraphSubject(g, "run", "--parallelism", strconv.Itoa(parallelism))
}

// measureWithCompetitors measures a graph of bash tasks with dagc, every competitor and extraSubjects.
func (b *bench) measureWithCompetitors(g graph, extraSubjects ...*subject) (dagc, gnuMake, goTask *subject, err error) {
	dagc = b.newDagcRunSubject(g)
	gnuMake = b.newMakeSubject(g)
	goTask = b.newGoTaskSubject(g)
	// Consecutive runs can differ by 10%.
	dagc.useMaxRuns = true
	return dagc, gnuMake, goTask, b.measureSubjects("task", append([]*subject{dagc, gnuMake, goTask, b.newLuigiSubject(g), b.newAirflowTestSubject(g)}, extraSubjects...)...)
}

func benchmarkChain(b *bench) error {
	fsync := &subject{name: "one fsync", unitCount: 1, measure: func() (time.Duration, error) { return timeFsync(b.dir) }}
	dagc, gnuMake, _, err := b.measureWithCompetitors(graph{taskCount: 100, chained: true}, fsync)
	if err != nil {
		return err
	}
	baseline := gnuMake.timePerUnit()
	if gnuMake != nil {
		baseline += fsync.timePerUnit()
	}
	b.checkMaxRatio(1.5, "make's hop plus one fsync", dagc.timePerUnit(), baseline)
	return nil
}

func benchmarkFanOut(b *bench) error {
	dagc, gnuMake, _, err := b.measureWithCompetitors(graph{taskCount: 1000})
	if err == nil {
		b.checkMinSpeedup(0.7, "make's rate", dagc, gnuMake)
	}
	return err
}

func newValueBenchmark(tasks int) func(*bench) error {
	return func(b *bench) error {
		g := graph{taskCount: tasks, inProcess: true}
		// go-task slows down as its file grows, so its graph is limited to 1,000 tasks.
		dagc := b.newDagcRunSubject(g)
		goTask := b.newGoTaskSubject(g.limitTasks(1000))
		if err := b.measureSubjects("task", dagc, goTask); err != nil {
			return err
		}
		b.checkMinSpeedup(4, "go-task's rate on 1,000 built-in commands", dagc, goTask)
		return nil
	}
}

func benchmarkOneTask(b *bench) error {
	dagc, _, goTask, err := b.measureWithCompetitors(graph{taskCount: 1})
	if err == nil {
		b.checkMaxRatio(1, "go-task's time", dagc.timePerUnit(), goTask.timePerUnit())
	}
	return err
}

func benchmarkPythonChain(b *bench) error {
	const tasks = 40
	// A version manager's shim would add the same large cost to both sides.
	path, err := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		b.reportTarget("bare starts of python3", 0, false, false)
		return nil //nolint:nilerr // Python is a competitor, and may be missing.
	}
	python := strings.TrimSpace(string(path))
	var text strings.Builder
	fmt.Fprintf(&text, "dag bench {\n  defaults { interpreter = %q }\n  @task step(n: int) -> int { python = \"return n + 1\" }\n  step(0) as t0\n", python)
	for i := 1; i < tasks; i++ {
		fmt.Fprintf(&text, "  step(t%d.output) as t%d\n", i-1, i)
	}
	dagc := b.newDagcSubject(tasks, map[string]string{"bench.dag": text.String() + "}\n"}, "run", "bench.dag")
	bareInterpreter := &subject{name: "bare interpreter", args: []string{python, "-c", "pass"}, repeatCount: tasks, unitCount: tasks}
	if err := b.measureSubjects("task", dagc, bareInterpreter); err != nil {
		return err
	}
	b.checkMaxRatio(1.5, "40 bare starts", dagc.wall, bareInterpreter.wall)
	return nil
}
