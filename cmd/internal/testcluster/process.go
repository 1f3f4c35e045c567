package testcluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"dagc/runtime/logs"
	"dagc/spec/testutil/testenv"
)

// Process is a program of the cluster.
type Process struct {
	Name string
	// URL is set for a server.
	URL string

	cluster   *Cluster
	args, env []string
	cmd       *exec.Cmd
	exited    chan struct{}
}

// Start starts a program in Dir. If the test fails, the end of its output is shown.
func (c *Cluster) Start(name string, env []string, args ...string) *Process {
	p := &Process{Name: name, cluster: c, args: args, env: env}
	p.start()
	c.t.Cleanup(func() {
		p.Kill()
		if _, report, found := strings.Cut(p.Log(), "WARNING: DATA RACE"); found {
			c.t.Errorf("%s has a data race:%.4000s", name, report)
		}
		if c.t.Failed() {
			c.t.Logf("%s:\n%s", name, logs.LastLines([]byte(p.Log()), 25))
		}
	})
	return p
}

func (p *Process) start() {
	log := testenv.Must(os.OpenFile(filepath.Join(p.cluster.Dir, p.Name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer log.Close()
	cmd, exited := exec.Command(p.args[0], p.args[1:]...), make(chan struct{})
	cmd.Dir = p.cluster.Dir
	cmd.Env = p.env
	cmd.Stdout = log
	cmd.Stderr = log
	p.cmd = testenv.Must(cmd, cmd.Start())
	p.exited = exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
}

// Log returns all that the process has printed.
func (p *Process) Log() string { return p.cluster.ReadFile(p.Name + ".log") }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and waits for the process to exit.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Restart kills the process if it is running, and starts it again.
func (p *Process) Restart() {
	p.Kill()
	p.start()
}

// HasExited reports whether the process has exited.
func (p *Process) HasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the process's exit status.
func (p *Process) Wait() int {
	p.cluster.t.Helper()
	p.cluster.WaitUntil(p.Name+" to exit", p.HasExited)
	return p.cmd.ProcessState.ExitCode()
}

// failIfExited fails the test if the process has ended, and returns false.
func (p *Process) failIfExited() bool {
	if p.HasExited() {
		p.cluster.t.Fatalf("%s has exited", p.Name)
	}
	return false
}
