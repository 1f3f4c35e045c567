package worker_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib"
	"dagc/stdlib/value"
)

// TestMain lets a test run this binary as a dagc that it can kill.
func TestMain(m *testing.M) {
	if state := os.Getenv("WORKER_TEST_STATE"); state != "" {
		r := newFixtureIn(state, state)
		workload := r.newBashWorkload(os.Getenv("WORKER_TEST_SCRIPT"), nil)
		workload.LiveLog = func(line []byte) { fmt.Printf("%s\n", line) }
		_, _ = r.Run(context.Background(), workload)
		return
	}
	m.Run()
}

func isProcessAlive(pid string) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strings.TrimSpace(pid)).Output()
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}

func killOnCleanup(t *testing.T, pid string) {
	t.Cleanup(func() {
		if n, err := strconv.Atoi(strings.TrimSpace(pid)); err == nil && isProcessAlive(pid) {
			_ = syscall.Kill(n, syscall.SIGKILL)
		}
	})
}

func TestRun_ParsesProcessOutput(t *testing.T) {
	r := newFixture(t)
	for _, c := range []struct {
		script   string
		output   *ir.Type
		expected string
	}{
		{`echo first; printf ' last \r\n\n  \n'; echo noise >&2`, ir.StringType, `" last "`},
		{`printf 1; sleep 0.01; printf 2`, ir.IntType, "12"},
		{`echo 9007199254740993`, ir.IntType, "9007199254740993"},
		{`printf 'a\nb\n' > "$DAGC_OUTPUT"; echo ignored`, ir.StringType, `"a\nb"`},
		{`: > "$DAGC_OUTPUT"; echo ignored`, ir.StringType, `""`},
		{`true`, ir.IntType.OrNil(), "null"},
		{`cat; echo 2026-03-01`, ir.TimeType, `"2026-03-01T00:00:00+01:00"`},
		{`echo 1`, nil, ""},
	} {
		result, _ := r.runExpecting(t, r.newBashWorkload(c.script, c.output), engine.Succeeded)
		assertEqual(t, string(result.JSON), c.expected)
	}
	remaining, _ := filepath.Glob(filepath.Join(string(r.logs), "../running/*.out"))
	assertEqual(t, len(remaining), 0)
}

func TestRun_ReportsProcessFailures(t *testing.T) {
	r := newFixture(t)
	for name, text := range map[string]string{"plain": "echo", "crlf": "#!/bin/sh\r\n"} {
		assertEqual(t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o700), nil)
	}
	missingDirectory := r.newBashWorkload("true", nil)
	missingDirectory.Task.Fields["cwd"] = parseTemplate("nowhere")
	reservedVariable := r.newBashWorkload("true", nil)
	reservedVariable.Task.Fields["env"] = newCodeExpr(`{DAGC_TRY: "mine"}`)
	for workload, expected := range map[*worker.Workload]string{
		r.newBashWorkload("false | cat; echo never", nil):                             "exit code 1",
		r.newBashWorkload("kill -9 $$", nil):                                          "signal 9 (killed)",
		r.newBashWorkload("read x < /dev/tty", nil):                                   "exit code 1",
		r.newBashWorkload(`echo '[1, "x"]'`, ir.ListOf(ir.IntType)):                   "the output: at [1]: expected int",
		r.newBashWorkload(`head -c 17000000 /dev/zero > $DAGC_OUTPUT`, ir.StringType): "limit of 16 MiB",
		r.newWorkload("exec", newCodeExpr(`["no_such_program"]`), nil):                `no program "no_such_program" on PATH`,
		r.newWorkload("exec", newCodeExpr(`["plain"]`), nil):                          "write ./plain",
		r.newWorkload("exec", newCodeExpr(`["./plain"]`), nil):                        "#!/bin/sh",
		r.newWorkload("exec", newCodeExpr(`["./crlf"]`), nil):                         "CRLF",
		r.newWorkload("exec", newCodeExpr(`["echo", "a\x00"]`), nil):                  "argument 1 contains a NUL",
		r.newWorkload("exec", newCodeExpr(`[]`), nil):                                 "names no program",
		reservedVariable: "DAGC_TRY is reserved by dagc",
		missingDirectory: "nowhere does not exist",
	} {
		result, log := r.runExpecting(t, workload, engine.Errored)
		assertContains(t, result.Message, expected)
		assertContains(t, log, "dagc: "+result.Message)
	}
	r.runExpecting(t, r.newBashWorkload("exit 99", nil), engine.SelfSkip)
}

func TestRun_FiltersEnvironment(t *testing.T) {
	for _, name := range []string{"DAGC_KEY", "DAGC_SECRET_X", "DAGC_ADMIN_PASSWORD", "AIRFLOW_CONN_X", "AIRFLOW_VAR_X"} {
		t.Setenv(name, "credential")
	}
	t.Setenv("KEPT", "kept")
	t.Setenv("N", "replaced")
	r := newFixture(t)
	assertEqual(t, os.Mkdir(filepath.Join(r.dir, "a b"), 0o700), nil)
	workload := r.newWorkload("exec", newCodeExpr(`["env", ["A=$HOME *", "B=" + ds]]`), nil)
	workload.Task.Fields["env"], workload.Task.Fields["cwd"] = newCodeExpr(`{N: 1}`), parseTemplate("a b")
	_, log := r.runExpecting(t, workload, engine.Succeeded)
	assertContains(t, log, "KEPT=kept\n", "\nN=1\n", "A=$HOME *\n", "B=2026-03-01\n", "PWD="+r.dir+"/a b\n")
	assertEqual(t, strings.Contains(log, "=credential") || strings.Contains(log, "=replaced"), false)
}

func TestRun_CancelKillsAllDescendants(t *testing.T) {
	r := newFixture(t)
	// One child ignores SIGTERM, and job control puts each in its own process group.
	workload := r.newBashWorkload(`set -m; trap 'echo warned' TERM; (trap '' TERM; echo $BASHPID; exec sleep 60) & wait`, nil)
	ctx, cancel := context.WithCancel(t.Context())
	workload.LiveLog = func([]byte) { cancel() }
	result, err := r.Run(ctx, workload)
	assertEqual(t, err, nil)
	assertEqual(t, result.Outcome, engine.Stopped)
	child, remainder, _ := strings.Cut(result.LogTail, "\n")
	killOnCleanup(t, child)
	assertContains(t, remainder, "warned")
	assertEqual(t, isProcessAlive(child), false)
}

func TestRun_LogsAndStopsProcessWithClosedOutput(t *testing.T) {
	r := newFixture(t)
	workload := r.newBashWorkload("echo $$; exec sleep 60 >/dev/null 2>&1", nil)
	ctx, cancel := context.WithCancel(t.Context())
	workload.LiveLog = func([]byte) { cancel() }
	result, err := r.Run(ctx, workload)
	killOnCleanup(t, result.LogTail)
	assertEqual(t, err, nil)
	assertEqual(t, result.Outcome, engine.Stopped)
	assertEqual(t, isProcessAlive(result.LogTail), false)
}

func TestRun_TimesOut(t *testing.T) {
	r := newFixture(t)
	workload := r.newBashWorkload(`trap 'exit 0' TERM; sleep 60 & wait`, nil)
	workload.Task.Timeout = ir.Duration(100 * time.Millisecond)
	result, _ := r.runExpecting(t, workload, engine.TimedOut)
	assertEqual(t, result.Message, "timed out after 100ms")
}

func TestRun_KillsBackgroundChildOnlyOnFailure(t *testing.T) {
	r := newFixture(t)
	_, childPID := r.runExpecting(t, r.newBashWorkload("sleep 60 & echo $!", nil), engine.Succeeded)
	killOnCleanup(t, childPID)
	assertEqual(t, isProcessAlive(childPID), true)

	failed, _ := r.runExpecting(t, r.newBashWorkload("sleep 60 & echo $!; false", nil), engine.Errored)
	killOnCleanup(t, failed.LogTail)
	assertEqual(t, isProcessAlive(failed.LogTail), false)
}

func TestRun_SlowLiveLogLosesNoOutput(t *testing.T) {
	r := newFixture(t)
	workload := r.newBashWorkload("echo first; sleep 0.05; seq 1000", ir.IntType)
	workload.LiveLog = func(line []byte) {
		if string(line) == "first" {
			time.Sleep(500 * time.Millisecond)
		}
	}
	result, _ := r.runExpecting(t, workload, engine.Succeeded)
	assertEqual(t, result.Output, value.Value(1000))
}

type discardSink struct{ io.Writer }

func (discardSink) Close() error                              { return nil }
func (d discardSink) Append(logs.Key) (io.WriteCloser, error) { return d, nil }

func TestRun_LongLineUsesBoundedMemory(t *testing.T) {
	r := newFixture(t)
	workload := r.newBashWorkload("head -c 400000000 /dev/zero; echo; echo 1", ir.IntType)
	workload.Secrets, workload.LiveLog = []string{"hunter2"}, func([]byte) {}
	w := worker.New(worker.Config{Actions: stdlib.Actions(), Logs: discardSink{io.Discard}, Dir: r.dir})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	result, err := w.Run(t.Context(), workload)
	runtime.ReadMemStats(&after)
	assertEqual(t, err, nil)
	assertEqual(t, result.Output, value.Value(1))
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 100<<20 {
		t.Fatalf("allocated %d MiB", allocated>>20)
	}
}

func TestRun_ReturnsErrorForUnwritableLog(t *testing.T) {
	r := newFixture(t)
	assertEqual(t, os.WriteFile(string(r.logs), nil, 0o600), nil)
	_, err := r.Run(t.Context(), r.newBashWorkload("echo hello; sleep 60", nil))
	assertContains(t, fmt.Sprint(err), "cannot write the log of t", "not a directory")
}

func TestRun_CreatesNoLogWithoutOutput(t *testing.T) {
	r := newFixture(t)
	r.runExpecting(t, r.newBashWorkload("true", nil), engine.Succeeded)
	_, err := os.Stat(string(r.logs))
	assertEqual(t, os.IsNotExist(err), true)
}

// runAndKillWorker runs a script in another process, and kills that process once the script
// has printed a line. It returns the line, and the try's lock file.
func runAndKillWorker(t *testing.T, state, script string) (pid, lock string) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "WORKER_TEST_STATE="+state, "WORKER_TEST_SCRIPT="+script)
	out, err := cmd.StdoutPipe()
	assertEqual(t, err, nil)
	assertEqual(t, cmd.Start(), nil)
	pid, _ = bufio.NewReader(out).ReadString('\n')
	killOnCleanup(t, pid)
	assertEqual(t, cmd.Process.Kill(), nil)
	_ = cmd.Wait()
	assertEqual(t, isProcessAlive(pid), true)
	locks, _ := filepath.Glob(filepath.Join(state, "running", "[0-9]*"))
	assertEqual(t, len(locks), 1)
	return pid, locks[0]
}

// lockHeaderBytes is the length of a lock file's content before the session ID.
const lockHeaderBytes = 32

var firstTry = logs.Key{Run: "run", Task: "t", MapIndex: -1, Try: 1}

func TestStopLost_KillsOrphanedProcesses(t *testing.T) {
	for name, c := range map[string]struct {
		script     string
		unrecorded bool
	}{
		"ignores SIGTERM":          {`trap '' TERM; sleep 60 & echo $!; wait`, false},
		"killed before the record": {`echo $$; exec sleep 60`, true},
		"lock closed":              {`exec 10>&-; sleep 60 & echo $!; wait`, false},
		"environment cleared":      {`exec env -i /bin/sh -c 'sleep 0.1; echo $$; exec sleep 60'`, false},
	} {
		t.Run(name, func(t *testing.T) {
			state := t.TempDir()
			pid, lock := runAndKillWorker(t, state, c.script)
			if c.unrecorded {
				assertEqual(t, os.Truncate(lock, lockHeaderBytes), nil)
			}
			assertEqual(t, newFixtureIn(state, state).StopLost(t.Context(), firstTry), nil)
			assertEqual(t, isProcessAlive(pid), false)
			_, err := os.Stat(lock)
			assertEqual(t, os.IsNotExist(err), true)
		})
	}
}

func TestStopLost_FollowsSymlinkButIgnoresCopy(t *testing.T) {
	state, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	assertEqual(t, os.Symlink(state, link), nil)
	pid, _ := runAndKillWorker(t, state, `exec 10>&-; echo $$; exec sleep 60`)
	copied := t.TempDir()
	assertEqual(t, os.CopyFS(copied, os.DirFS(state)), nil)
	assertEqual(t, newFixtureIn(copied, copied).StopLost(t.Context(), firstTry), nil)
	assertEqual(t, isProcessAlive(pid), true)
	assertEqual(t, os.WriteFile(filepath.Join(state, "running", "0.out"), nil, 0o600), nil)
	assertEqual(t, newFixtureIn(link, link).StopLost(t.Context(), firstTry), nil)
	assertEqual(t, isProcessAlive(pid), false)
	remaining, _ := filepath.Glob(filepath.Join(state, "running", "[0-9]*"))
	assertEqual(t, len(remaining), 0)
}

func TestStopLost_IgnoresReusedPID(t *testing.T) {
	unrelatedProcess := exec.Command("sleep", "60")
	unrelatedProcess.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	assertEqual(t, unrelatedProcess.Start(), nil)
	defer func() { _, _ = unrelatedProcess.Process.Kill(), unrelatedProcess.Wait() }()
	pid := strconv.Itoa(unrelatedProcess.Process.Pid)

	state := t.TempDir()
	r := newFixtureIn(state, state)
	_, lock := runAndKillWorker(t, state, `echo $$; exec sleep 60`)
	record, err := os.ReadFile(lock)
	assertEqual(t, err, nil)
	assertEqual(t, r.StopLost(t.Context(), firstTry), nil)
	assertEqual(t, os.WriteFile(lock, append(record[:lockHeaderBytes], " "+pid...), 0o600), nil)
	assertEqual(t, r.StopLost(t.Context(), firstTry), nil)
	assertEqual(t, isProcessAlive(pid), true)
}

func TestRun_PreservesLockOfLostTry(t *testing.T) {
	state := t.TempDir()
	// The first process is identifiable only by its lock file; the second closes that file.
	for _, script := range []string{`exec env -i /bin/sh -c 'echo $$; exec sleep 60'`, `exec 10>&-; echo $$; exec sleep 60`} {
		pid, lock := runAndKillWorker(t, state, script)
		before, _ := os.ReadFile(lock)
		r := newFixtureIn(state, state)
		other := r.newBashWorkload("true", nil)
		other.Key.Task = "other"
		r.runExpecting(t, other, engine.Succeeded)
		after, _ := os.ReadFile(lock)
		assertEqual(t, string(after), string(before))
		assertEqual(t, r.StopLost(t.Context(), firstTry), nil)
		assertEqual(t, isProcessAlive(pid), false)
		assertEqual(t, os.RemoveAll(filepath.Dir(lock)), nil)
	}
}

func TestRun_DaemonDoesNotRetainLock(t *testing.T) {
	state := t.TempDir()
	for range 3 {
		r := newFixtureIn(state, state)
		_, daemon := r.runExpecting(t, r.newBashWorkload("sleep 60 >/dev/null 2>&1 & echo $!; echo 1 >$DAGC_OUTPUT", nil), engine.Succeeded)
		killOnCleanup(t, daemon)
	}
	files, _ := filepath.Glob(filepath.Join(state, "running", "[0-9]*"))
	assertEqual(t, len(files), 1)
}

func BenchmarkRun(b *testing.B) {
	r := newFixture(b)
	for name, workload := range map[string]*worker.Workload{
		"value": r.newWorkload("value", newCodeExpr("1 + 1"), ir.IntType), "bash": r.newBashWorkload("true", nil), "python": r.newPythonWorkload("return [1]", ir.AnyType),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if result, err := r.Run(context.Background(), workload); err != nil || result.Outcome != engine.Succeeded {
					b.Fatal(result, err)
				}
			}
		})
	}
}
