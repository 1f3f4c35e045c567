package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

const idleWatcherCount = 1000

// benchmarkIdleWatchers measures a server whose watchers each match one file that they have already posted. The
// measurement lasts one default poke_interval, and so contains one poke of each.
func benchmarkIdleWatchers(b *bench) error {
	const (
		warmUpDuration = 75 * time.Second // A file is reported by the first poke after its quiet period.
		idleDuration   = time.Minute
	)
	files := map[string]string{}
	var source strings.Builder
	source.WriteString("@task.sensor arrived(name: string) { file = \"../inbox/{{ name }}/*.csv\" }\n")
	for i := range idleWatcherCount {
		files[fmt.Sprintf("inbox/%d/first.csv", i)] = "id\n"
		fmt.Fprintf(&source, "asset a%d = \"inbox/%[1]d\" { watch = arrived(\"%[1]d\") }\n", i)
		fmt.Fprintf(&source, "dag d%d { schedule = a%[1]d; @task load {} }\n", i)
	}
	files["dags/watchers.dag"] = source.String()
	server, err := b.startServer(files)
	if err != nil {
		return err
	}
	b.sleep(warmUpDuration)
	cpuBefore := server.readCPUTime()
	b.sleep(idleDuration)
	cpuTime := server.readCPUTime() - cpuBefore
	eventCount, err := b.countEvents()
	if err := errors.Join(err, server.stop()); err != nil {
		return err
	}
	if eventCount != idleWatcherCount {
		return fmt.Errorf("the watchers posted %d events, expected %d", eventCount, idleWatcherCount)
	}
	fmt.Fprintf(b.out, "  cpu %s in %s of idling, %.2f%% of a core, peak %d MiB\n",
		formatMilliseconds(cpuTime), idleDuration, 100*cpuTime.Seconds()/idleDuration.Seconds(), readPeakRSS(server.ProcessState)>>20)
	if cpuBefore > 0 {
		b.checkMaxRatio(1, "1% of a core", cpuTime, idleDuration/100)
	}
	return nil
}

// countEvents returns the number of events that watchers have posted.
func (b *bench) countEvents() (int, error) {
	list := b.newDagcSubject(1, nil, "assets", "events", "--limit", fmt.Sprint(2*idleWatcherCount))
	cmd := exec.CommandContext(b.ctx, list.args[0], list.args[1:]...)
	cmd.Dir = b.dir
	cmd.Env = append(os.Environ(), list.env...)
	output, err := cmd.Output()
	return strings.Count(string(output), "watcher:"), err
}
