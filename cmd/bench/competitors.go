package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// findCompetitors returns the path of each competitor that is on PATH and not in skip.
func findCompetitors(skip []string) map[string]string {
	competitorPaths := map[string]string{}
	for _, name := range []string{"make", "task", "luigi", "airflow", "rclone", "temporal"} {
		if path, err := exec.LookPath(name); err == nil && !slices.Contains(skip, name) {
			competitorPaths[name] = path
		}
	}
	// Taskwarrior's command has the same name as go-task's.
	if help, _ := exec.Command(competitorPaths["task"], "--help").CombinedOutput(); !bytes.Contains(help, []byte("Taskfile")) {
		delete(competitorPaths, "task")
	}
	return competitorPaths
}

// newCompetitor prepends the path of program to the arguments of c. It returns nil if program is not installed.
func (b *bench) newCompetitor(program string, c subject) *subject {
	path, isInstalled := b.competitorPaths[program]
	if !isInstalled {
		return nil
	}
	c.args = append([]string{path}, c.args...)
	if c.setupArgs != nil {
		c.setupArgs = append([]string{path}, c.setupArgs...)
	}
	return &c
}

func (b *bench) newMakeSubject(g graph) *subject {
	text := fmt.Sprintf("all: %s\n%s", strings.Join(g.listLeaves(), " "), g.formatTasks(".PHONY: t%d\nt%[1]d: ; @true\n", "t%d: t%d\n"))
	return b.newCompetitor("make", subject{
		name: "make with bash", unitCount: g.taskCount, files: map[string]string{"Makefile": text},
		args: []string{"-r", "-j" + strconv.Itoa(parallelism), "SHELL=bash"},
	})
}

func (b *bench) newGoTaskSubject(g graph, flags ...string) *subject {
	command := "bash -c true"
	if g.inProcess {
		command = "true"
	}
	text := fmt.Sprintf("version: '3'\nsilent: true\ntasks:\n  default:\n    deps: [%s]\n%s",
		strings.Join(g.listLeaves(), ", "), g.formatTasks("  t%d:\n    cmds: ['"+command+"']\n", "    deps: [t%[2]d]\n"))
	return b.newCompetitor("task", subject{
		name: "go-task", unitCount: g.taskCount, files: map[string]string{"Taskfile.yml": text},
		args: append([]string{"--concurrency", strconv.Itoa(parallelism)}, flags...),
	})
}

const luigiModule = `import os, subprocess, sys, tempfile, luigi
sys.setrecursionlimit(100000)
done = tempfile.mkdtemp(dir=".")

class Step(luigi.Task):
    n = luigi.IntParameter()
    def requires(self):
        return [Step(self.n - 1)] if CHAINED and self.n else []
    def output(self):
        return luigi.LocalTarget(os.path.join(done, str(self.n)))
    def run(self):
        subprocess.run(["bash", "-c", "true"], check=True)
        self.output().open("w").close()

class All(luigi.WrapperTask):
    def requires(self):
        return [Step(n) for n in range(TASKS - 1 if CHAINED else 0, TASKS)]
`

// newLuigiSubject returns Luigi running g. A chain uses one worker, which is Luigi's fastest configuration for it.
func (b *bench) newLuigiSubject(g graph) *subject {
	chained := 0
	workers := min(parallelism, g.taskCount)
	if g.chained {
		chained = 1
		workers = 1
	}
	return b.newCompetitor("luigi", subject{
		name: "Luigi", unitCount: g.taskCount, runOnce: g.taskCount > 100, env: []string{"PYTHONPATH=."},
		files: map[string]string{
			"pipeline.py": fmt.Sprintf("TASKS, CHAINED = %d, %d\n%s", g.taskCount, chained, luigiModule),
			"luigi.cfg":   "[retcode]\ntask_failed=1\nscheduling_error=1\nnot_run=1\n",
		},
		args: []string{"--module", "pipeline", "All", "--local-scheduler", "--log-level", "WARNING", "--workers", strconv.Itoa(workers)},
	})
}

func (g graph) generateAirflowDag(id string) string {
	return fmt.Sprintf("from airflow.sdk import DAG\nfrom airflow.providers.standard.operators.bash import BashOperator\n\nwith DAG(%q):\n%s",
		id, g.formatTasks("    t%d = BashOperator(task_id='t%[1]d', bash_command='true')\n", "    t%[2]d >> t%[1]d\n"))
}

// newAirflowSubject returns the Airflow command args, with files as its dags directory.
func (b *bench) newAirflowSubject(name string, units int, files map[string]string, args ...string) *subject {
	return b.newCompetitor("airflow", subject{
		name: name, unitCount: units, runOnce: true, files: files, setupArgs: []string{"db", "migrate"}, args: args,
		env: []string{
			"AIRFLOW_HOME=" + filepath.Join(b.tempDir, "airflow"), "AIRFLOW__CORE__LOAD_EXAMPLES=False",
			"AIRFLOW__CORE__DAGS_FOLDER=" + filepath.Join(b.dir, "airflow"),
			"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=sqlite:///" + filepath.Join(b.tempDir, "airflow", "airflow.db"),
		},
	})
}

// newAirflowTestSubject runs g with `airflow dags test`, which needs no scheduler and runs one task at a time.
func (b *bench) newAirflowTestSubject(g graph) *subject {
	g = g.limitTasks(100)
	id := strings.ReplaceAll(filepath.Base(b.dir), "-", "_")
	return b.newAirflowSubject(fmt.Sprintf("airflow dags test (%d)", g.taskCount), g.taskCount, map[string]string{"airflow/bench.py": g.generateAirflowDag(id)}, "dags", "test", id)
}
