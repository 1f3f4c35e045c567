package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

func listRemoteWorkloads() []workload {
	return []workload{{"remote-fan-out", `1,000 bash = "true", 16 at a time, on a server and on a worker over loopback`, benchmarkRemoteFanOut}}
}

// benchmarkRemoteFanOut times runs from trigger to completion, excluding the startup of the server and the worker.
func benchmarkRemoteFanOut(b *bench) error {
	g := graph{taskCount: b.scaleCount(1000)}
	local := newTriggerWorkload(g, 1)
	local.unitCount = g.taskCount
	remote := local
	local.serveFlags = []string{"--parallelism", strconv.Itoa(parallelism)}
	remote.serveFlags = []string{"--nats", "embedded"}
	remote.label = "with a worker"
	remote.measure = measureRunOnWorker
	onServer, baselineOnServer, err := b.newServerSubjects(sqliteStore, local)
	if err != nil {
		return err
	}
	onWorker, baselineOnWorker, err := b.newServerSubjects(sqliteStore, remote)
	if err != nil {
		return err
	}
	if err := b.measureSubjects("task", onServer, onWorker, baselineOnServer, baselineOnWorker); err != nil {
		return err
	}
	b.checkMinSpeedup(0.8, "the rate on the server", onWorker, onServer)
	return nil
}

// measureRunOnWorker starts a worker, and triggers one run.
func measureRunOnWorker(s *scratchServer) (sample, error) {
	token, err := s.bench.readOutput("workers", "tokens", "create", "--queue", "default")
	if err != nil {
		return sample{}, fmt.Errorf("creating a join token: %w", err)
	}
	worker := exec.Command(s.bench.dagcPath, "worker", "--server", s.serverProcess.url, "--slots", strconv.Itoa(parallelism))
	worker.Dir = s.bench.dir
	worker.Env = append(os.Environ(), "DAGC_HOME="+filepath.Join(worker.Dir, "worker"), "DAGC_DB=", "DAGC_NATS=",
		"DAGC_JOIN_TOKEN="+strings.TrimSpace(string(token)))
	if err := startAndWaitForOutput(worker, filepath.Join(worker.Dir, "worker.log"), "msg=joined"); err != nil {
		return sample{}, err
	}
	defer killProcess(worker)
	s.workerID = worker.Process.Pid
	return s.measureTriggeredRuns(1)
}
