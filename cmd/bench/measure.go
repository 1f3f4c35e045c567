package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench contains the configuration and the target counts that all workloads share.
type bench struct {
	// ctx is cancelled when the benchmark is interrupted.
	ctx context.Context
	out io.Writer
	// tempDir is the temporary directory. dir is the current workload's subdirectory, where commands run.
	tempDir, dir string
	dagcPath     string
	// getBaselinePath returns the binary of an earlier release, or an empty path. Its first call may build it.
	getBaselinePath func() (string, error)
	// postgresURI is the value of -postgres, or empty.
	postgresURI string
	scale       float64
	// competitorPaths maps the name of each installed competitor to its path.
	competitorPaths map[string]string
	minRuns         int
	// copyMegabytes is the size of the file in the copy workload.
	copyMegabytes int

	metCount, missedCount, skippedCount int
}

// scaleCount returns count multiplied by -scale, and at least 1.
func (b *bench) scaleCount(count int) int { return max(1, int(math.Round(float64(count)*b.scale))) }

// subject is a command to measure: dagc or a competitor.
type subject struct {
	name string
	// files are written into the workload's directory, and setupArgs is run once, before any timing.
	files     map[string]string
	setupArgs []string
	args      []string
	env       []string
	// repeatCount is the number of executions in one run, if more than one.
	repeatCount int
	// unitCount is the number of tasks or files that one run processes.
	unitCount int
	// runOnce limits it to one run, without a warm-up.
	runOnce bool
	// useMaxRuns, if set on the first subject, forces the maximum number of runs, however long they take.
	useMaxRuns bool
	// skipWarmUp, if set on the first subject, limits all subjects to the requested runs.
	skipWarmUp bool
	// measure, if not nil, replaces the command, and returns the time of one run.
	measure func() (time.Duration, error)
	// measureSample is like measure, for a subject that has CPU times too.
	measureSample func() (sample, error)

	// The medians of its runs.
	sample
}

// timePerUnit returns the wall time per unit, or zero if c is nil because the competitor is not installed.
func (c *subject) timePerUnit() time.Duration {
	if c == nil {
		return 0
	}
	return c.wall / time.Duration(c.unitCount)
}

// getCPUTime returns the CPU time, or zero if c is nil.
func (c *subject) getCPUTime() time.Duration {
	if c == nil {
		return 0
	}
	return c.cpu
}

// newDagcSubject returns a subject that runs dagc with the workload's state directory.
func (b *bench) newDagcSubject(units int, files map[string]string, args ...string) *subject {
	return &subject{
		name: "dagc", files: files, unitCount: units,
		args: append([]string{b.dagcPath}, args...), env: []string{"DAGC_HOME=" + filepath.Join(b.dir, ".dagc")},
	}
}

// Timings of a short command are noisy, so it gets additional runs: until the first subject has
// used timeBudgetPerRun for each requested run, or has run maxRunsFactor times as often.
const (
	timeBudgetPerRun = 3 * time.Second
	maxRunsFactor    = 8
)

// measureSubjects runs the subjects round-robin after a warm-up round, and prints each result relative to the
// first. It skips nil subjects.
func (b *bench) measureSubjects(unit string, subjects ...*subject) error {
	subjects = slices.DeleteFunc(subjects, func(c *subject) bool { return c == nil })
	samples := map[*subject][]sample{}
	remainingBudget := time.Duration(b.minRuns) * timeBudgetPerRun
	skipWarmUp := subjects[0].skipWarmUp
	if skipWarmUp {
		remainingBudget = 0
	}
	for round := 0; round <= b.minRuns || (remainingBudget > 0 || subjects[0].useMaxRuns) && round <= b.minRuns*maxRunsFactor; round++ {
		for _, c := range subjects {
			if round == 0 {
				if err := b.setUpSubject(c); err != nil {
					return err
				}
			}
			if c.runOnce && round != 1 || skipWarmUp && round == 0 {
				continue
			}
			s, err := b.timeCommand(c, c.args, max(1, c.repeatCount))
			if err != nil {
				return err
			}
			if round > 0 {
				samples[c] = append(samples[c], s)
			}
			if c == subjects[0] {
				remainingBudget -= s.wall
			}
		}
	}
	for _, c := range subjects {
		c.wall = median(samples[c], func(s sample) time.Duration { return s.wall })
		c.cpu = median(samples[c], func(s sample) time.Duration { return s.cpu })
		c.databaseCPU = median(samples[c], func(s sample) time.Duration { return s.databaseCPU })
		c.peakBytes = median(samples[c], func(s sample) int64 { return s.peakBytes })
		b.printResult(c, subjects[0], unit)
	}
	return nil
}

func (b *bench) setUpSubject(c *subject) error {
	for name, text := range c.files {
		path := filepath.Join(b.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			return err
		}
	}
	c.files = nil
	if c.setupArgs == nil {
		return nil
	}
	_, err := b.timeCommand(c, c.setupArgs, 1)
	return err
}

type sample struct {
	wall, cpu time.Duration
	// databaseCPU is the CPU time of PostgreSQL's processes.
	databaseCPU time.Duration
	peakBytes   int64
}

// timeCommand runs args to completion repeatCount times. The output goes to a file, as a scheduled job's would.
func (b *bench) timeCommand(c *subject, args []string, repeatCount int) (s sample, err error) {
	if c.measureSample != nil {
		return c.measureSample()
	}
	if c.measure != nil {
		s.wall, err = c.measure()
		return s, err
	}
	output, err := os.Create(filepath.Join(b.tempDir, "output"))
	if err != nil {
		return s, err
	}
	defer output.Close()
	for range repeatCount {
		cmd := exec.CommandContext(b.ctx, args[0], args[1:]...)
		cmd.Dir = b.dir
		cmd.Env = append(os.Environ(), c.env...)
		cmd.Stdout = output
		cmd.Stderr = output
		start := time.Now()
		if err := cmd.Run(); err != nil {
			text, _ := os.ReadFile(output.Name())
			return s, fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, text[max(0, len(text)-2000):])
		}
		s.wall += time.Since(start)
		s.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		s.peakBytes = max(s.peakBytes, readPeakRSS(cmd.ProcessState))
	}
	return s, nil
}

// readPeakRSS returns the peak resident set size in bytes of a process or one of its children. Linux never reports
// less than this program's own.
func readPeakRSS(state *os.ProcessState) int64 {
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}

func median[S any, N cmp.Ordered](samples []S, getValue func(S) N) N {
	values := make([]N, len(samples))
	for i, s := range samples {
		values[i] = getValue(s)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// timeFsync returns the median time to append a page to a file in dir and make it durable.
func timeFsync(dir string) (time.Duration, error) {
	file, err := os.Create(filepath.Join(dir, "fsync"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	page := make([]byte, 4096)
	durations := make([]time.Duration, 101)
	for i := range durations {
		start := time.Now()
		if _, err := file.Write(page); err != nil {
			return 0, err
		}
		if err := syscall.Fsync(int(file.Fd())); err != nil {
			return 0, err
		}
		durations[i] = time.Since(start)
	}
	return median(durations, func(d time.Duration) time.Duration { return d }), nil
}

// resetPeakRSS lowers the peak RSS of this process to what it uses now. On Linux a child inherits that peak, so one
// workload's input would otherwise count toward every later command.
func resetPeakRSS() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // Other systems have no such file.
}
