package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func listSupervisorWorkloads() []workload {
	return []workload{
		{"serve-restart", "restart a server with 1,000 dags under a running task", benchmarkRestart},
		{"serve-chain", `serve a chain of 200 bash = "true", against the baseline`, benchmarkServedChain},
		{"serve-idle", "the memory of a server with 100 dags, and its supervisor, after a task", benchmarkIdleMemory},
	}
}

// generateIdleDags returns dagCount files of one dag each, with 10 tasks and no run due.
func generateIdleDags(dagCount int) map[string]string {
	files := map[string]string{}
	start := time.Now().AddDate(0, 0, 2).Format(time.DateOnly)
	for i := range dagCount {
		var text strings.Builder
		fmt.Fprintf(&text, "dag d%d {\n  schedule = \"%d %d * * *\"\n  start_date = %q\n", i, i%60, i/60%24, start)
		for task := range 10 {
			fmt.Fprintf(&text, "  @task t%d { bash = \"./step %d %[1]d {{ ds }}\" }\n", task, i)
		}
		files[fmt.Sprintf("dags/%d/d%d.dag", i/100, i)] = text.String() + "  t0 >> [t1, t2, t3] >> t4 >> [t5, t6, t7] >> t8 >> t9\n}\n"
	}
	return files
}

func (b *bench) triggerRun(dagID string) error {
	svc, err := service.Open(b.ctx, home.Home{Dir: filepath.Join(b.dir, ".dagc")})
	if err != nil {
		return err
	}
	defer svc.Close()
	_, err = request.Do(b.ctx, svc, "bench", request.Trigger{DagID: dagID})
	return err
}

// benchmarkRestart measures the longest delay from a tick to the start of its run, across a SIGTERM and a start.
func benchmarkRestart(b *bench) error {
	const leadTime = 2 * time.Second
	files := generateIdleDags(998)
	files["dags/long.dag"] = `dag long { @task t { bash = "until test -e finish; do sleep 0.1; done" } }`
	s, err := b.startServer(files)
	if err != nil {
		return err
	}
	ticks := fmt.Sprintf(`dag tick { schedule = 1s; start_date = %q; catchup = true; @task t { bash = "true" } }`,
		time.Now().Add(leadTime).UTC().Format(time.RFC3339))
	err = errors.Join(b.triggerRun("long"), os.WriteFile(filepath.Join(b.dir, "dags", "tick.dag"), []byte(ticks), 0o600))
	// The server stops just before a tick, which is the worst case.
	b.sleep(time.Until(time.Now().Add(2 * leadTime).Truncate(time.Second).Add(-20 * time.Millisecond)))
	stopStart := time.Now()
	if err := errors.Join(err, s.stop()); err != nil {
		return err
	}
	stopTime := time.Since(stopStart)
	if s, err = b.startServer(nil); err != nil {
		return err
	}
	err = os.WriteFile(filepath.Join(b.dir, "dags", "finish"), nil, 0o600)
	b.sleep(2 * leadTime)
	if err := errors.Join(err, s.stop()); err != nil {
		return err
	}
	maxDelay, err := b.readMaxTickDelay()
	if err != nil {
		return err
	}
	fmt.Fprintf(b.out, "  stop %s, start %s, longest delay of a tick %s\n",
		formatMilliseconds(stopTime), formatMilliseconds(s.startupTime), formatMilliseconds(maxDelay))
	b.checkMaxRatio(1, "2 s", maxDelay, 2*time.Second)
	return nil
}

// readMaxTickDelay returns the longest delay of a run of the dag tick, or an error unless the dag long has succeeded.
func (b *bench) readMaxTickDelay() (maxDelay time.Duration, _ error) {
	db, err := home.Home{Dir: filepath.Join(b.dir, ".dagc")}.OpenStore(b.ctx)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	longRun, err := db.GetLatestRun(b.ctx, store.RunFilter{DagID: "long"})
	if err != nil || longRun == nil || longRun.Status.State != "success" {
		return 0, errors.Join(errors.New("the task that ran during the restart has not succeeded"), err)
	}
	runs, err := db.ListRuns(b.ctx, store.RunFilter{DagID: "tick"})
	if err != nil || len(runs) == 0 {
		return 0, errors.Join(errors.New("no tick has a run"), err)
	}
	for _, run := range runs {
		maxDelay = max(maxDelay, cmp.Or(run.Status.Started, time.Now()).Sub(run.LogicalDate))
	}
	return maxDelay, nil
}

// benchmarkServedChain uses each binary's own commands, since their databases have different schemas.
func benchmarkServedChain(b *bench) error {
	g := graph{taskCount: 200, chained: true}
	baselinePath, err := b.getBaselinePath()
	if err != nil {
		return err
	}
	var subjects []*subject
	for _, binary := range []struct{ name, path string }{{"dagc", b.dagcPath}, {"baseline", baselinePath}} {
		if binary.path == "" {
			subjects = append(subjects, nil)
			continue
		}
		nested := *b
		nested.dagcPath = binary.path
		nested.dir = filepath.Join(b.dir, binary.name)
		s, err := nested.startServer(map[string]string{"dags/bench.dag": g.generateDag("bench")})
		if err != nil {
			return err
		}
		defer s.stop() //nolint:errcheck // The measurement is complete by then.
		subjects = append(subjects, &subject{name: binary.name, unitCount: g.taskCount, measure: nested.timeTriggeredRun})
	}
	dagc, baseline := subjects[0], subjects[1]
	if err := b.measureSubjects("task", subjects...); err != nil {
		return err
	}
	b.checkMaxRatio(1.3, "the time of the baseline", dagc.timePerUnit(), baseline.timePerUnit())
	return nil
}

// timeTriggeredRun runs the dag bench on the server, and returns the time from its start to its end.
func (b *bench) timeTriggeredRun() (time.Duration, error) {
	if _, err := b.readOutput("dags", "trigger", "bench", "--wait"); err != nil {
		return 0, err
	}
	output, err := b.readOutput("runs", "show", "bench", "latest", "--json")
	if err != nil {
		return 0, err
	}
	var run struct {
		Started time.Time `json:"started_at"`
		Ended   time.Time `json:"ended_at"`
	}
	if err := json.Unmarshal(output, &run); err != nil || !run.Ended.After(run.Started) {
		return 0, errors.Join(fmt.Errorf("the run has no duration: %.200s", output), err)
	}
	return run.Ended.Sub(run.Started), nil
}

func (b *bench) readOutput(args ...string) ([]byte, error) {
	c := b.newDagcSubject(1, nil, args...)
	cmd := exec.CommandContext(b.ctx, c.args[0], c.args[1:]...)
	cmd.Env = append(os.Environ(), c.env...)
	return cmd.Output()
}

// benchmarkIdleMemory adds up the resident memory of a server and its child processes, once its task is long over.
func benchmarkIdleMemory(b *bench) (err error) {
	const idleDuration = 25 * time.Second
	files := generateIdleDags(99)
	files["dags/bench.dag"] = graph{taskCount: 1}.generateDag("bench")
	s, err := b.startServer(files)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	if _, err := b.timeTriggeredRun(); err != nil {
		return err
	}
	busyBytes, _, err := readResidentBytes(s.Process.Pid)
	if err != nil {
		return err
	}
	b.sleep(idleDuration)
	idleBytes, processCount, err := readResidentBytes(s.Process.Pid)
	if err != nil {
		return err
	}
	fmt.Fprintf(b.out, "  %d MiB after the task, and %s later %d MiB; processes: %d\n", busyBytes>>20, idleDuration, idleBytes>>20, processCount)
	b.checkMaxRatio(1, "60 MiB", idleBytes, 60<<20)
	return nil
}

// readResidentBytes returns the total resident memory and the number of the process pid and its children.
func readResidentBytes(pid int) (totalBytes int64, processCount int, _ error) {
	output, err := exec.Command("ps", "-A", "-o", "pid=,ppid=,rss=").Output()
	for line := range strings.Lines(string(output)) {
		var processID, parentID int
		var residentKiB int64
		if _, err := fmt.Sscan(line, &processID, &parentID, &residentKiB); err != nil {
			return 0, 0, err
		}
		if processID == pid || parentID == pid {
			totalBytes += residentKiB << 10
			processCount++
		}
	}
	return totalBytes, processCount, err
}
