package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"dagc/runtime/request"
)

const deferredTaskCount = 2000

// deferredModule defines an operator whose trigger appends a byte to a file, and then polls as most triggers do.
const deferredModule = `import asyncio
from airflow.models import BaseOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent

class Poll(BaseTrigger):
    def serialize(self):
        return "waiting.Poll", {}
    async def run(self):
        self.log.info("waiting")
        with open("../started", "a") as file:
            file.write(".")
        for _ in range(3600):
            await asyncio.sleep(5)
        yield TriggerEvent(None)

class Wait(BaseOperator):
    def execute(self, context):
        self.defer(trigger=Poll(), method_name="execute")
`

const deferredDag = `dag bench {
  @task wait(n: int) { operator = "waiting.Wait"; interpreter = %q }
  wait(each 1..%d)
}
`

// processUsage is the total of a process and its descendants.
type processUsage struct {
	processCount  int
	residentBytes int64
}

// benchmarkDeferredTasks compares an idle server with one whose tasks have all deferred, once the fork server that
// started them has ended.
func benchmarkDeferredTasks(b *bench) error {
	const memoryTarget = "300 MiB"
	interpreter := b.findAirflowInterpreter()
	if interpreter == "" {
		b.reportTarget("one added process and "+memoryTarget, 0, false, false)
		return nil
	}
	files := map[string]string{"dags/waiting.py": deferredModule, "dags/bench.dag": fmt.Sprintf(deferredDag, interpreter, deferredTaskCount)}
	server := &deployment{bench: b}
	defer server.stop()
	if err := errors.Join(b.setUpSubject(&subject{files: files}), server.start("state")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(b.ctx, 30*time.Minute)
	defer cancel()
	serverPID := server.process.Process.Pid
	idle, err := measureProcessTree(serverPID)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := server.deferAllTasks(ctx); err != nil {
		return err
	}
	fmt.Fprintf(b.out, "  all triggers were running after %s\n", time.Since(start).Round(time.Second))
	var waiting processUsage
	for deadline := time.Now().Add(forkServerTimeout); ; b.sleep(time.Second) {
		previousCount := waiting.processCount
		if waiting, err = measureProcessTree(serverPID); err != nil {
			return err
		}
		if waiting.processCount != previousCount {
			fmt.Fprintf(b.out, "  after %s: added processes %d, added memory %d MiB\n", time.Since(start).Round(time.Second),
				waiting.processCount-idle.processCount, (waiting.residentBytes-idle.residentBytes)>>20)
		}
		if waiting.processCount <= idle.processCount+1 || time.Now().After(deadline) || ctx.Err() != nil {
			break
		}
	}
	b.checkMaxRatio(1, "one added process", int64(waiting.processCount-idle.processCount), 1)
	b.checkMaxRatio(1, memoryTarget, waiting.residentBytes-idle.residentBytes, 300<<20)
	return nil
}

// forkServerTimeout is how long the benchmark waits for an idle fork server to end.
const forkServerTimeout = 6 * time.Minute

// deferAllTasks starts a run, and returns once all of its triggers are running.
func (d *deployment) deferAllTasks(ctx context.Context) error {
	ref, err := request.Do(ctx, d.svc, "bench", request.Trigger{DagID: "bench"})
	if err != nil {
		return err
	}
	for ; ; d.sleep(time.Second) {
		if info, err := os.Stat(filepath.Join(d.dir, "started")); err == nil && info.Size() >= deferredTaskCount {
			return nil
		}
		run, err := d.svc.FindRun(ctx, ref.DagID, ref.RunID)
		if err != nil {
			return err
		} else if run.Record.Status.Done {
			return fmt.Errorf("the run ended %s", run.State)
		}
	}
}

// measureProcessTree returns the usage of the process rootPID and its descendants.
func measureProcessTree(rootPID int) (processUsage, error) {
	table, err := exec.Command("ps", "-A", "-o", "pid=,ppid=,rss=").Output()
	if err != nil {
		return processUsage{}, fmt.Errorf("ps: %w", err)
	}
	children, residentKiB := map[int][]int{}, map[int]int64{}
	for line := range bytes.Lines(table) {
		var pid, parentPID int
		var size int64
		if _, err := fmt.Sscan(string(line), &pid, &parentPID, &size); err != nil {
			return processUsage{}, fmt.Errorf("ps printed %q: %w", line, err)
		}
		children[parentPID] = append(children[parentPID], pid)
		residentKiB[pid] = size
	}
	var usage processUsage
	for pending := []int{rootPID}; len(pending) > 0; pending = append(pending[1:], children[pending[0]]...) {
		usage.processCount++
		usage.residentBytes += residentKiB[pending[0]] << 10
	}
	return usage, nil
}
