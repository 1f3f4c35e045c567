package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"

	"dagc/runtime/bundle"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/process"
	"dagc/runtime/worker"
)

// userProcess runs attempts in a subprocess of another user, so that the actions that start no program, such as `sql`
// and `http`, have only that user's permissions too. The subprocess is a worker whose server is a relay in this
// process.
type userProcess struct {
	subprocess Subprocess
	relay      relay
	tryCount   atomic.Int64
}

// userProcesses maps each account's name to its userProcess.
type userProcesses struct {
	Users
	processes sync.Map
}

func (u *userProcesses) getProcess(owner *account) *userProcess {
	p := new(userProcess)
	p.subprocess.IsBusy = func(int) bool { return p.tryCount.Load() > 0 }
	p.subprocess.NewCommand = func() (*exec.Cmd, func(), error) { return u.prepareCommand(owner, &p.relay) }
	existing, _ := u.processes.LoadOrStore(owner.name, p)
	return existing.(*userProcess)
}

// prepareCommand creates a directory of owner with the socket of api, and returns the command that works in it.
func (u *userProcesses) prepareCommand(owner *account, api http.Handler) (_ *exec.Cmd, cleanUp func(), err error) {
	dir, err := os.MkdirTemp("/tmp", "dagc-user-")
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: getRelayPath(dir)})
	if err != nil {
		return nil, nil, errors.Join(err, os.Remove(dir))
	}
	uid, gid := int(owner.credential.Uid), int(owner.credential.Gid)
	if err := errors.Join(os.Chown(getRelayPath(dir), uid, gid), os.Chown(dir, uid, gid)); err != nil {
		return nil, nil, errors.Join(err, listener.Close(), os.Remove(dir))
	}
	// From here on the user controls dir, so only the user's own processes touch its contents.
	listener.SetUnlinkOnClose(false)
	server := &http.Server{Handler: api}
	go server.Serve(listener) //nolint:errcheck // It returns only after Close.
	return owner.configureCommand(u.NewCommand(dir)), func() {
		_ = server.Close()
		if _, err := os.Lstat(dir); err == nil {
			// The process was killed. One with no input stops the programs that it left, and removes dir.
			_ = owner.configureCommand(u.NewCommand(dir)).Run()
		}
	}, nil
}

func getRelayPath(dir string) string { return filepath.Join(dir, "socket") }

// closeAll ends the subprocesses, which must be idle.
func (u *userProcesses) closeAll() {
	for _, p := range u.processes.Range {
		if child := p.(*userProcess).subprocess.Close(); child != nil {
			<-child.Exited
		}
	}
}

// run executes workload in the subprocess, and copies its log to sink.
func (p *userProcess) run(try *Try, workload *protocol.Workload, sink logs.Sink) (worker.Result, error) {
	packed, err := json.Marshal(workload)
	if err != nil {
		return worker.Result{}, err
	}
	p.tryCount.Add(1)
	defer p.tryCount.Add(-1)
	token := rand.Text()
	relayed := &relayedTry{try: try, sink: sink, key: workload.Key, results: make(chan worker.Result, 1)}
	p.relay.tries.Store(token, relayed)
	defer p.relay.tries.Delete(token)
	child, err := p.subprocess.Send(token, &protocol.ClaimResponse{Token: token, Lease: protocol.UnlimitedLease, Workload: packed})
	if err != nil {
		return worker.Result{}, fmt.Errorf("cannot start dagc as the task's user, who needs permission to execute it: %w", err)
	}
	defer context.AfterFunc(try.runCtx, func() { child.StopAttempt(token) })()
	select {
	case result := <-relayed.results:
		return result, nil
	case <-child.Exited:
		message := fmt.Sprintf("the dagc process of the task's user died while the try ran (%s)", child.DescribeExit())
		return worker.Result{Outcome: engine.Lost, Message: message}, nil
	}
}

// ServeUser is the process in which a Runner runs the tasks of another user. It runs the attempts that input grants,
// with its files in config.Dir. When input ends it stops them, and removes that directory.
func ServeUser(ctx context.Context, config worker.Config, input io.Reader) error {
	dir := config.Dir
	config.Dir = filepath.Join(dir, "running")
	runner := NewLocalRunner(config)
	client := NewLocalClient(func() (net.Conn, error) { return net.Dial("unix", getRelayPath(dir)) })
	runCtx, stop := context.WithCancel(ctx)
	defer stop()
	client.ServeInstructions(runCtx, input, TryHandler{
		Run:        func(_ string, try *Try) { _ = runner.Run(runCtx, try) }, // It fails only if the parent is gone.
		OnInputEnd: stop,
	})
	runner.Close()
	err := process.NewRunner(process.Config{Dir: config.Dir}).StopAll(context.WithoutCancel(ctx))
	return errors.Join(err, bundle.RemoveTree(dir))
}
