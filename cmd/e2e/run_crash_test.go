package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/service"
)

// Each try of step appends its start and its heartbeats to the file journal. It prints nothing until it
// ends, so it receives no SIGPIPE when dagc is killed.
const crashDag = `
dag crash {
  @task step(n: int) -> int {
    bash = "echo start {{ task_id }}:{{ map_index }} {{ try_number }} >> journal; for i in 1 2 3; do sleep 0.0$((RANDOM % 3)); echo alive {{ task_id }}:{{ map_index }} {{ try_number }} >> journal; done; echo {{ n + 1 }}"
  }
  @task spread(n: int) { value = n..(n + 5) }
  @task gather(all: list<int>) { value = sum(all) }

  let head = step(step(0) as first) as second
  step(gather(step(each spread(head)) as fan)) as last
}
`

// workspace is a temporary directory with a private state directory.
type workspace struct {
	t   *testing.T
	dir string
}

func newWorkspace(t *testing.T, name, source string) workspace {
	w := workspace{t, t.TempDir()}
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w workspace) newCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = w.dir
	cmd.Env = append(os.Environ(), "DAGC_HOME="+filepath.Join(w.dir, "state"))
	return cmd
}

type runSummary struct {
	State engine.RunState
	Tasks []service.Task
}

// getLatestRun returns the latest run of dag. Its State is empty if there is no run.
func (w workspace) getLatestRun(dag string) (run runSummary) {
	var stderr bytes.Buffer
	cmd := w.newCommand("dagc", "runs", "show", dag, "--json")
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if strings.Contains(stderr.String(), "has no runs") {
		return run
	}
	if err != nil || json.Unmarshal(out, &run) != nil {
		w.t.Fatalf("the history is not readable: %v\n%s%s", err, out, &stderr)
	}
	return run
}

func TestRun_ResumesAfterRandomKills(t *testing.T) {
	t.Parallel()
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	for killCount := 0; killCount < 50; {
		w := newWorkspace(t, "crash.dag", crashDag)
		// successfulTries maps each instance to the try number of its first observed success.
		successfulTries := map[string]int{}
		var run runSummary
		for maxKillDelay := 100 * time.Millisecond; run.State != engine.RunSuccess; maxKillDelay += 10 * time.Millisecond {
			var stderr bytes.Buffer
			cmd := w.newCommand("dagc", "run", "crash.dag", "--parallelism=3", fmt.Sprint("--resume=", run.State != ""))
			cmd.Stderr = &stderr
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			timer := time.AfterFunc(time.Duration(random.Int64N(int64(maxKillDelay))), func() { _ = cmd.Process.Kill() })
			err := cmd.Wait()
			timer.Stop()
			if cmd.ProcessState.ExitCode() == -1 {
				killCount++
			} else if err != nil {
				t.Fatalf("%v\n%s", err, &stderr)
			}
			run = w.getLatestRun("crash")
			checkSuccessesPersist(t, run, successfulTries)
		}
		checkJournal(t, w, successfulTries)
		if last := run.Tasks[len(run.Tasks)-3]; last.ID != "last" || string(last.Output) != "34" {
			t.Fatalf("the run ended with %s = %s", last.ID, last.Output)
		}
	}
}

func checkSuccessesPersist(t *testing.T, run runSummary, successfulTries map[string]int) {
	t.Helper()
	successCount := 0
	for _, task := range run.Tasks {
		name := fmt.Sprint(task.ID, ":", task.MapIndex)
		if try, wasRecorded := successfulTries[name]; wasRecorded && (task.State != engine.Success || task.Tries != try) {
			t.Fatalf("%s had succeeded in try %d, and is now %s in try %d", name, try, task.State, task.Tries)
		}
		if task.State == engine.Success {
			successfulTries[name] = task.Tries
			successCount++
		}
	}
	if successCount != len(successfulTries) {
		t.Fatalf("of the successes %v only %d are left", successfulTries, successCount)
	}
}

// checkJournal compares the tries in the journal with successfulTries.
func checkJournal(t *testing.T, w workspace, successfulTries map[string]int) {
	t.Helper()
	journal, err := os.ReadFile(filepath.Join(w.dir, "journal"))
	if err != nil {
		t.Fatal(err)
	}
	latestTries, heartbeatCounts := map[string]int{}, map[string]int{}
	for line := range strings.Lines(string(journal)) {
		var (
			event, name string
			try         int
		)
		if _, err := fmt.Sscan(line, &event, &name, &try); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		switch {
		case event == "start" && try > latestTries[name]:
			latestTries[name] = try
			heartbeatCounts[name] = 0
		case event == "alive" && try == latestTries[name]:
			heartbeatCounts[name]++
		default:
			t.Fatalf("try %d of %s ran after try %d began:\n%s", try, name, latestTries[name], journal)
		}
	}
	for name, try := range latestTries {
		if successfulTries[name] != try || heartbeatCounts[name] != 3 {
			t.Errorf("%s is recorded with try %d, but its last was %d, which did %d of 3 steps", name, successfulTries[name], try, heartbeatCounts[name])
		}
	}
	if len(latestTries) != 9 {
		t.Errorf("of 9 instances these ran: %v", latestTries)
	}
}
