package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// Each try of faultDag appends a line to the file ledger, and outputs its try number.
const faultDag = `
dag work {
  defaults { retries = 5; retry_delay = 1ms }
  for i in 0..99 {
    @task "t{{ i }}" -> int {
      bash = "echo {{ run_id }} {{ task_id }} {{ try_number }} $MACHINE >> $SCRATCH/ledger; sleep 0.1; echo {{ try_number }}"
    }
    if i >= 50 { "t{{ i - 50 }}" >> "t{{ i }}" }
  }
}`

const faultRunCount, faultTaskCount = 20, 100

// faultFixture is the state of TestCluster_SurvivesFaults.
type faultFixture struct {
	*testcluster.Cluster
	t        *testing.T
	runCount int
	// successfulTries maps each successful task instance that was read from the store to its try number.
	successfulTries map[string]int
}

func TestCluster_SurvivesFaults(t *testing.T) {
	natsServer := testenv.RequireProgram(t, "apt-get install nats-server", "nats-server", "/usr/sbin/nats-server")
	database, restartPostgres := testdb.RestartablePostgres(t)
	f := &faultFixture{Cluster: testcluster.New(t, "dagc", database, map[string]string{"work.dag": faultDag}), t: t, successfulTries: map[string]int{}}
	port := testenv.ReservePort(t)
	nats := f.Start("nats", nil, natsServer, "-a", "127.0.0.1", "-p", port, "-js", "-sd", "nats",
		"--auth", "nats-token", "--tls", "--tlscert", f.Cert, "--tlskey", f.Key)
	natsFlag := "--nats=tls://nats-token@127.0.0.1:" + port
	serverA := f.StartServer("a", natsFlag, "--ca", f.Cert, "--try-lease=18s")
	f.WaitUntil("a leader", func() bool { return f.FindLeader() == serverA })
	serverB := f.StartServer("b", natsFlag, "--ca", f.Cert, "--try-lease=18s")
	killedWorker, pausedWorker := f.StartWorker("killed", "default", natsFlag, "--slots=8"), f.StartWorker("paused", "default", natsFlag, "--slots=8")
	f.StartWorker("spared", "default", natsFlag, "--slots=8")

	f.generateLoad(serverB, 4, killedWorker, pausedWorker)
	pausedWorker.Signal(syscall.SIGSTOP)
	killedWorker.Restart()

	f.generateLoad(serverB, 2)
	f.forceFailover(serverB, serverA.Kill)
	serverA.Restart()

	f.generateLoad(serverA, 2)
	f.forceFailover(serverA, func() { serverB.Signal(syscall.SIGSTOP) })
	serverB.Signal(syscall.SIGCONT)

	f.generateLoad(serverB, 3)
	nats.Restart()

	f.generateLoad(serverA, 3)
	restartPostgres()

	// The paused worker resumes with results of tries that have been superseded.
	for run := range f.runCount {
		f.WaitForRun("work", strconv.Itoa(run), engine.RunSuccess)
	}
	pausedWorker.Signal(syscall.SIGCONT)
	f.WaitUntil("the stale reports to be rejected", func() bool { return strings.Contains(pausedWorker.Log(), "the try is over") })
	f.generateLoad(serverB, faultRunCount-f.runCount, pausedWorker)
	f.verifyTries()
}

func (f *faultFixture) triggerRun(server *testcluster.Process) {
	f.Trigger(server, "work", strconv.Itoa(f.runCount))
	f.runCount++
}

// generateLoad triggers the given number of runs, and returns once they are running and each of busyWorkers
// has claimed at least 4 tries.
func (f *faultFixture) generateLoad(server *testcluster.Process, runs int, busyWorkers ...*testcluster.Process) {
	baseline := len(f.ReadFile("ledger"))
	for range runs {
		f.triggerRun(server)
	}
	f.WaitUntil("the tasks to start", func() bool { return strings.Count(f.ReadFile("ledger")[baseline:], "\n") > 30 })
	f.recordSuccesses()
	f.WaitUntil("the workers to be busy", func() bool {
		claimCounts := map[string]int{}
		for _, claim := range testenv.Must(f.Store.ListClaims(f.t.Context())) {
			claimCounts[claim.Worker]++
		}
		for _, worker := range busyWorkers {
			if claimCounts[worker.Name] < 4 {
				return false
			}
		}
		return true
	})
}

func (f *faultFixture) recordSuccesses() (count int) {
	for run := range f.runCount {
		_, tasks := f.GetTaskStates("work", strconv.Itoa(run))
		for name, task := range tasks {
			if key := fmt.Sprint(run, " ", name); task.State == engine.Success && f.successfulTries[key] == 0 {
				f.successfulTries[key] = task.Try
			}
		}
	}
	return len(f.successfulTries)
}

// forceFailover calls injectFault on the leader, and waits until nextLeader is elected and has recorded a
// success.
func (f *faultFixture) forceFailover(nextLeader *testcluster.Process, injectFault func()) {
	start := time.Now()
	injectFault()
	f.WaitUntil(nextLeader.Name+" to lead", func() bool { return f.FindLeader() == nextLeader })
	baseline := f.recordSuccesses()
	f.triggerRun(nextLeader)
	f.WaitUntil("another task to succeed", func() bool { return f.recordSuccesses() > baseline })
	f.t.Logf("failover to %s took %s", nextLeader.Name, time.Since(start))
}

// verifyTries compares the tries in the store with the lines that the tasks appended to the ledger file.
func (f *faultFixture) verifyTries() {
	tasksByRun := make([]map[string]store.InstanceRow, f.runCount)
	for run := range tasksByRun {
		tasksByRun[run] = f.WaitForRun("work", strconv.Itoa(run), engine.RunSuccess)
	}
	workerByTry := map[string]string{}
	for line := range strings.Lines(f.ReadFile("ledger")) {
		fields := strings.Fields(line)
		try := strings.Join(fields[:3], " ")
		if workerByTry[try] != "" {
			f.t.Errorf("try %s ran twice", try)
		}
		workerByTry[try] = fields[3]
	}
	successCount, lostCount := 0, 0
	for run, tasks := range tasksByRun {
		record, _ := f.GetTaskStates("work", strconv.Itoa(run))
		for name, task := range tasks {
			key := fmt.Sprint(run, " ", name)
			if workerByTry[fmt.Sprint(key, " ", task.Try)] == "" || workerByTry[fmt.Sprint(key, " ", task.Try+1)] != "" {
				f.t.Errorf("%s succeeded in try %d, which is not the last that ran", key, task.Try)
			}
			if string(task.Output) != strconv.Itoa(task.Try) || f.successfulTries[key] != 0 && f.successfulTries[key] != task.Try {
				f.t.Errorf("%s succeeded in try %d with the output of try %s; earlier the store had try %d", key, task.Try, task.Output, f.successfulTries[key])
			}
			for _, try := range testenv.Must(f.Store.ListTries(f.t.Context(), record.ID, task.Key)) {
				if try.State == engine.Success {
					successCount++
					continue
				}
				lostCount++
				if try.Cause != engine.ByLoss || workerByTry[fmt.Sprint(key, " ", try.Try)] == "spared" {
					f.t.Errorf("try %d of %s failed without a fault injected into its worker: %s", try.Try, key, try.Message)
				}
			}
		}
	}
	f.t.Logf("%d successes, %d lost tries", successCount, lostCount)
	if successCount != faultRunCount*faultTaskCount || lostCount == 0 {
		f.t.Errorf("expected %d successes and some lost tries", faultRunCount*faultTaskCount)
	}
}
