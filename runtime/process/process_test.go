package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"dagc/spec/testutil/testenv"
	"dagc/stdlib/action"
)

// A process of another user, such as one under sudo, cannot be signalled.
func TestRun_ReportsProcessThatSurvivesSIGKILL(t *testing.T) {
	for name, script := range map[string]string{"the program": "exec sleep 60", "its child": "sleep 60 & exit 1"} {
		t.Run(name, func(t *testing.T) {
			r := NewRunner(Config{Dir: t.TempDir(), GracePeriod: time.Millisecond})
			var signalledGroups sync.Map
			r.killTimeout = time.Millisecond
			r.sendSignal = func(group int, _ syscall.Signal) error {
				signalledGroups.Store(group, true)
				return syscall.EPERM
			}
			defer signalledGroups.Range(func(group, _ any) bool { return syscall.Kill(group.(int), syscall.SIGKILL) == nil })
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			_, err := r.Run(ctx, "try", action.Command{Args: []string{"sh", "-c", script}, Dir: t.TempDir()}, io.Discard, nil)
			if !errors.As(err, new(KillFailedError)) {
				t.Errorf("got %v, expected a SurvivorError", err)
			}
		})
	}
}

// The programs exit only if all run concurrently, and they outnumber the CPUs.
func TestRun_RunsMoreProgramsThanCPUs(t *testing.T) {
	r := NewRunner(Config{Dir: t.TempDir()})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	count := 4 * runtime.GOMAXPROCS(0)
	dir := t.TempDir()
	script := fmt.Sprintf(`: > $$; until set -- *; test $# = %d; do sleep 0.01; done`, count)
	var programs sync.WaitGroup
	for i := range count {
		programs.Go(func() {
			if exit, err := r.Run(ctx, fmt.Sprint(i), action.Command{Args: []string{"sh", "-c", script}, Dir: dir}, io.Discard, nil); err != nil || exit.Code != 0 {
				t.Errorf("got %v, %v", exit, err)
			}
		})
	}
	programs.Wait()
}

func TestRun_OutputPathNeedsNoQuotes(t *testing.T) {
	symlinkDir := t.TempDir()
	t.Setenv("TMPDIR", symlinkDir)
	r := NewRunner(Config{Dir: filepath.Join(t.TempDir(), "My [old] Project")})
	cmd := action.Command{Args: []string{"bash", "-ec", "echo 7 > x; mv x $DAGC_OUTPUT; echo 8 >> $DAGC_OUTPUT"}, Dir: t.TempDir(), Result: action.FromFile}
	if exit, err := r.Run(t.Context(), "try", cmd, io.Discard, nil); err != nil || exit.Result != "7\n8" {
		t.Errorf("got %+v, %v", exit, err)
	}
	if entries, _ := os.ReadDir(symlinkDir); len(entries) > 0 {
		t.Errorf("%v was not removed", entries)
	}
}

// A replaced leader is still running, and releases the lock of the try that its successor is stopping.
func TestStop_IgnoresTryThatReusesLockFile(t *testing.T) {
	r := NewRunner(Config{Dir: t.TempDir()})
	first := testenv.Must(r.locks.acquire(hashID("first")))
	r.locks.release(first)
	ctx, cancel := context.WithCancel(t.Context())
	stdoutReader, stdoutWriter := io.Pipe()
	runResult := make(chan error)
	go func() {
		_, err := r.Run(ctx, "second", action.Command{Args: []string{"sh", "-c", "echo; exec sleep 60"}, Dir: r.locks.dir}, stdoutWriter, nil)
		runResult <- err
	}()
	testenv.Must(stdoutReader.Read(make([]byte, 1)))
	if err := r.stopTry(ctx, first.processTag); err != nil {
		t.Error(err)
	}
	if tags := testenv.Must(r.locks.listActiveTags()); len(tags) != 1 || tags[0].lockPath != first.lockPath {
		t.Errorf("the locks in use are %v", tags)
	}
	cancel()
	if !errors.Is(<-runResult, context.Canceled) {
		t.Error("the second try was stopped")
	}
}

func TestRun_EnvOverridesInheritedVariable(t *testing.T) {
	t.Setenv("COLOUR", "inherited")
	cmd := action.Command{Args: []string{"env"}, Dir: t.TempDir(), Env: map[string]string{"COLOUR": "overridden"}}
	var stdout strings.Builder
	testenv.Must(NewRunner(Config{Dir: t.TempDir()}).Run(t.Context(), "try", cmd, &stdout, nil))
	if actual := stdout.String(); !strings.Contains(actual, "COLOUR=overridden\n") || strings.Contains(actual, "COLOUR=inherited") {
		t.Error("expected COLOUR=overridden to be the only COLOUR entry")
	}
}
