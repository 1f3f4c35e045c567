package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
)

func listServeWorkloads() []workload {
	return []workload{
		{"serve-100", "serve 100 scheduled dags of 10 tasks", newIdleServerBenchmark(100, 50)},
		{"serve-10000", "serve 10,000 scheduled dags of 10 tasks", newIdleServerBenchmark(10_000, 400)},
		{"serve-watchers", "serve 1,000 idle file watchers", benchmarkIdleWatchers},
		{"serve-latency", "from a tick or a trigger to the first line of a bash task", benchmarkServeLatency},
	}
}

// serverProcess is a running `dagc serve` on the workload's dags directory.
type serverProcess struct {
	*exec.Cmd
	// startupTime is the time until it had loaded the directory and started scheduling.
	startupTime time.Duration
	url         string
}

func (b *bench) startServer(files map[string]string, flags ...string) (*serverProcess, error) {
	c := b.newDagcSubject(1, files, append([]string{"serve", "dags", "--addr=127.0.0.1:0"}, flags...)...)
	c.env = append(c.env, "DAGC_DB=", "DAGC_NATS=", "DAGC_ADMIN_PASSWORD=")
	c.env = append(c.env, "INVOCATION_ID=") // A CI runner's own would make the server drain.
	if err := b.setUpSubject(c); err != nil {
		return nil, err
	}
	syscall.Sync() // Otherwise its first commit would wait for the files above.
	s := &serverProcess{Cmd: exec.CommandContext(b.ctx, c.args[0], c.args[1:]...)}
	s.Dir = b.dir
	s.Env = append(os.Environ(), c.env...)
	stderr, err := s.StderrPipe()
	start := time.Now()
	if err := errors.Join(err, s.Start()); err != nil {
		return nil, err
	}
	log := bufio.NewScanner(stderr)
	for log.Scan() && !strings.Contains(log.Text(), "import error") {
		if strings.Contains(log.Text(), "msg=scheduling") {
			s.startupTime = time.Since(start)
		}
		if _, url, found := strings.Cut(log.Text(), "msg=listening url="); found {
			s.url = url
		}
		if s.startupTime > 0 && s.url != "" {
			go io.Copy(io.Discard, stderr) //nolint:errcheck // It ends with the server.
			return s, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("the server did not start: %s", log.Text()), s.stop())
}

func (s *serverProcess) stop() error { return errors.Join(s.Process.Signal(syscall.SIGTERM), s.Wait()) }

// readCPUTime returns the CPU time that the server has used, or zero without Linux's /proc.
func (s *serverProcess) readCPUTime() time.Duration { return readCPUTime(s.Process.Pid) }

func (b *bench) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-b.ctx.Done():
	}
}

// newIdleServerBenchmark measures a server on a new state directory, with dagCount files of one dag each and no
// run due.
func newIdleServerBenchmark(dagCount int, limitMiB int64) func(*bench) error {
	const idleDuration = 10 * time.Second
	return func(b *bench) error {
		s, err := b.startServer(generateIdleDags(dagCount))
		if err != nil {
			return err
		}
		b.sleep(3 * time.Second)
		cpuBefore := s.readCPUTime()
		b.sleep(idleDuration)
		cpuTime := s.readCPUTime() - cpuBefore
		if err := s.stop(); err != nil {
			return err
		}
		restartedServer, err := b.startServer(nil)
		if err != nil {
			return err
		}
		peak := readPeakRSS(s.ProcessState)
		fmt.Fprintf(b.out, "  first start %s, next start %s, peak %d MiB, cpu %s, of which %s in %s of idling\n", formatMilliseconds(s.startupTime), formatMilliseconds(restartedServer.startupTime),
			peak>>20, formatMilliseconds(s.ProcessState.UserTime()+s.ProcessState.SystemTime()), formatMilliseconds(cpuTime), idleDuration)
		b.checkMaxRatio(1, "5 s to start", s.startupTime, 5*time.Second)
		b.checkMaxRatio(1, fmt.Sprint(limitMiB, " MiB"), peak, limitMiB<<20)
		if cpuBefore > 0 {
			b.checkMaxRatio(1, "0.5% of a core when idle", cpuTime, idleDuration/200)
		}
		return restartedServer.stop()
	}
}

// benchmarkServeLatency makes each task write its dag's index to a named pipe, and times the arrival of that line.
func benchmarkServeLatency(b *bench) (err error) {
	const sampleCount, period = 200, 50 * time.Millisecond
	path := filepath.Join(b.dir, "started")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return err
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer pipe.Close()
	defer context.AfterFunc(b.ctx, func() { _ = pipe.Close() })()
	// Twenty dags tick once a second each, offset by period.
	var source strings.Builder
	firstTick := time.Now().Add(2 * time.Second).Truncate(time.Second).UTC()
	for i := range int(time.Second / period) {
		start := firstTick.Add(time.Duration(i) * period)
		fmt.Fprintf(&source, "dag d%d {\n  schedule = 1s\n  start_date = %q\n  end_date = %q\n  @task t { bash = \"echo %[1]d > ../started\" }\n}\n",
			i, start.Format(time.RFC3339Nano), firstTick.Add(sampleCount*period-time.Millisecond).Format(time.RFC3339Nano))
	}
	s, err := b.startServer(map[string]string{"dags/ticks.dag": source.String()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	lines := bufio.NewScanner(pipe)
	readStartedDag := func() (int, error) {
		if err := pipe.SetReadDeadline(time.Now().Add(time.Minute)); !lines.Scan() {
			return 0, errors.Join(errors.New("no task has started"), err, lines.Err())
		}
		return strconv.Atoi(lines.Text())
	}
	tickCounts := map[int]int{}
	if err := b.measureLatency("tick", sampleCount, func() (time.Time, error) {
		dag, err := readStartedDag()
		tickCounts[dag]++
		return firstTick.Add(time.Duration(dag)*period + time.Duration(tickCounts[dag]-1)*time.Second), err
	}); err != nil {
		return err
	}
	svc, err := service.Open(b.ctx, home.Home{Dir: filepath.Join(b.dir, ".dagc")})
	if err != nil {
		return err
	}
	defer svc.Close()
	return b.measureLatency("trigger", sampleCount, func() (time.Time, error) {
		b.sleep(period / 2)
		requestTime := time.Now()
		if _, err := request.Do(b.ctx, svc, "bench", request.Trigger{DagID: "d0"}); err != nil {
			return requestTime, err
		}
		_, err := readStartedDag()
		return requestTime, err
	})
}

// measureLatency calls waitForStart sampleCount times, and checks the delay from each returned eventTime until the
// call returns.
func (b *bench) measureLatency(eventName string, sampleCount int, waitForStart func() (eventTime time.Time, _ error)) error {
	latencies := make([]time.Duration, sampleCount)
	for i := range latencies {
		eventTime, err := waitForStart()
		latencies[i] = time.Since(eventTime)
		if err != nil {
			return err
		}
	}
	slices.Sort(latencies)
	p99 := latencies[sampleCount*99/100-1]
	fmt.Fprintf(b.out, "  from a %-8s median %s, 99th percentile %s\n", eventName, formatMilliseconds(latencies[sampleCount/2]), formatMilliseconds(p99))
	b.checkMaxRatio(1, "20 ms", p99, 20*time.Millisecond)
	return nil
}
