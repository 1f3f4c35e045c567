// Package process runs the programs of tries, and stops them.
//
// Each program is the leader of a new session, so it has no terminal, and its
// descendants can be found even in other process groups. Stopping a try sends
// SIGTERM and later SIGKILL to that session, until it is empty. A daemon that
// leaves the session is not signalled.
//
// Before the fork, a try is tagged in two ways that its processes inherit and
// that outlive dagc: a file lock and an environment variable. The next owner of
// a run uses them to distinguish the try's session from an unrelated one that
// reuses its id. See Runner.Stop.
//
// A Python program with action.Preload is forked from a forkServer, and is then
// tagged and stopped in the same way.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"dagc/stdlib/action"
)

// DefaultGracePeriod is the time between SIGTERM and SIGKILL.
const DefaultGracePeriod = 10 * time.Second

const (
	// firstExtraFD is the descriptor of exec.Cmd.ExtraFiles[0].
	firstExtraFD = 3
	// lockFD is the descriptor on which a program inherits its try's lock. Shell scripts use 0 to 9.
	lockFD = 10
)

// StateError is a failure of dagc's state directory, such as a full disk.
type StateError struct{ Err error }

func (e StateError) Error() string { return e.Err.Error() }
func (e StateError) Unwrap() error { return e.Err }

// Runner runs programs. It is safe for concurrent use.
type Runner struct {
	locks       lockPool
	forkServers forkPool
	gracePeriod time.Duration
	// baseEnv returns the environment that every program inherits.
	baseEnv func() []string
	// sendSignal is syscall.Kill, except in tests.
	sendSignal func(pid int, signal syscall.Signal) error
	// killTimeout is how long a process may take to exit after SIGKILL.
	killTimeout time.Duration
}

// Config configures a Runner.
type Config struct {
	// Dir is the absolute path of a private directory for the files of running tries.
	Dir string
	// GracePeriod is the time between SIGTERM and SIGKILL. Zero means DefaultGrace.
	GracePeriod time.Duration
}

// NewRunner returns a runner. It does no I/O.
func NewRunner(config Config) *Runner {
	return &Runner{
		locks:       lockPool{dir: config.Dir},
		forkServers: forkPool{idleTimeout: forkServerIdleTimeout, servers: map[string]*forkServer{}},
		gracePeriod: cmp.Or(config.GracePeriod, DefaultGracePeriod),
		baseEnv:     sync.OnceValue(func() []string { return filterInheritedEnv(os.Environ()) }),
		sendSignal:  syscall.Kill,
		killTimeout: 10 * time.Second,
	}
}

// Run runs cmd for the try with this id, as action.Processes specifies. If stderr
// is nil, both streams go to stdout, in the order in which they were written.
//
// If the program fails, its descendants are stopped. If it succeeds they keep
// running, and their output is read only until outputTimeout.
func (r *Runner) Run(ctx context.Context, id string, cmd action.Command, stdout, stderr io.Writer) (action.Exit, error) {
	if ctx.Err() != nil {
		return action.Exit{}, context.Cause(ctx)
	}
	lock, err := r.locks.acquire(hashID(id))
	if err != nil {
		return action.Exit{}, StateError{err}
	}
	lock.outputIgnored = cmd.Result == action.NoResult
	defer r.locks.release(lock)
	if err := lock.writeOwner(0); err != nil {
		return action.Exit{}, err
	}

	var lastLine lastLineWriter
	if cmd.Result == action.FromFileOrStdout {
		stdout = io.MultiWriter(&lastLine, stdout)
	}
	var pipes pipeSet
	child, err := r.startProcess(ctx, cmd, lock, &pipes, stdout, stderr)
	if err != nil {
		pipes.closeAll()
		return action.Exit{}, err
	}
	// If this write fails, or dagc dies before it, Stop finds the session by the token.
	_ = lock.writeOwner(child.pid)
	pipes.startCopying()
	exit, err := r.waitForExit(ctx, child)
	pipes.finishCopying()
	if err != nil || cmd.Result == action.NoResult {
		return exit, err
	}
	var fileExists bool
	exit.Result, fileExists, err = readResultFile(lock.outputPath())
	if !fileExists && exit.Code == 0 {
		exit.Result, err = lastLine.finish()
	}
	return exit, err
}

// startedProcess is the leader of a try's session.
type startedProcess struct {
	pid int
	// wait blocks until the process has exited. It must be called once.
	wait func() (syscall.WaitStatus, error)
}

// startProcess starts cmd as a session leader that inherits lock, and adds its pipes to pipes.
func (r *Runner) startProcess(
	ctx context.Context, cmd action.Command, lock fileLock, pipes *pipeSet, stdout, stderr io.Writer,
) (startedProcess, error) {
	child, err := r.prepareProcess(cmd, lock, pipes, stdout, stderr)
	if err != nil {
		return startedProcess{}, err
	}
	if cmd.Preload != nil {
		log := cmp.Or(stderr, stdout)
		process, err := r.forkProcess(ctx, cmd, child, log)
		if err == nil {
			return process, nil
		} else if ctx.Err() != nil {
			return startedProcess{}, context.Cause(ctx)
		}
		fmt.Fprintf(log, "dagc: cold start, without preloaded modules: %v\n", err)
		if err := prependSetup(child, cmd.Preload.Setup, pipes); err != nil {
			return startedProcess{}, err
		}
	}
	if err := child.Start(); err != nil {
		return startedProcess{}, explainStartError(cmd, child.Path, err)
	}
	return startedProcess{child.Process.Pid, func() (syscall.WaitStatus, error) {
		if err := child.Wait(); child.ProcessState == nil {
			return 0, err
		}
		return child.ProcessState.Sys().(syscall.WaitStatus), nil
	}}, nil
}

// prepareProcess returns the program, environment, attributes and files of cmd, for a cold start or a fork.
func (r *Runner) prepareProcess(cmd action.Command, lock fileLock, pipes *pipeSet, stdout, stderr io.Writer) (*exec.Cmd, error) {
	env, err := r.buildEnv(cmd, lock.processTag)
	if err != nil {
		return nil, err
	}
	program, err := cmd.FindExecutable()
	if err != nil {
		return nil, err
	}
	child := &exec.Cmd{
		Path: program, Args: cmd.Args, Dir: cmd.Dir, Env: env,
		ExtraFiles:  make([]*os.File, lockFD-firstExtraFD+1),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	child.ExtraFiles[lockFD-firstExtraFD] = lock.file
	if child.Stdout, err = pipes.addOutput(stdout); err != nil {
		return nil, err
	}
	child.Stderr = child.Stdout
	if stderr != nil {
		if child.Stderr, err = pipes.addOutput(stderr); err != nil {
			return nil, err
		}
	}
	if cmd.Input != nil {
		if child.ExtraFiles[action.InputFD-firstExtraFD], err = pipes.addInput(cmd.Input); err != nil {
			return nil, err
		}
	}
	if cmd.ServeChannel != nil {
		if child.ExtraFiles[action.ChannelFD-firstExtraFD], err = pipes.addChannel(cmd.ServeChannel); err != nil {
			return nil, err
		}
	}
	return child, nil
}

// waitForExit returns when child has exited, or when ctx is done and its session has been stopped.
func (r *Runner) waitForExit(ctx context.Context, child startedProcess) (action.Exit, error) {
	session := child.pid
	// A child may survive SIGKILL. The goroutine then reaps it after this function has returned.
	var status syscall.WaitStatus
	var waitErr error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		status, waitErr = child.wait()
	}()
	select {
	case <-exited:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return action.Exit{}, errors.Join(context.Cause(ctx), r.stopSession(session))
	}
	if waitErr != nil {
		return action.Exit{}, errors.Join(fmt.Errorf("waiting for process %d: %w", session, waitErr), r.stopSession(session))
	}
	exit := action.Exit{Code: status.ExitStatus()}
	if status.Signaled() {
		exit.Signal = status.Signal()
	}
	if exit.Code != 0 {
		return exit, r.stopSession(session)
	}
	return exit, nil
}
