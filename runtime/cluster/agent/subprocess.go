package agent

import (
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/process"
)

const (
	// idleTimeout is how long an idle child is kept. A child with a fork server is kept until that has exited.
	idleTimeout       = 20 * time.Second
	idleCheckInterval = 2 * time.Second
)

// Subprocess sends attempts to a child process that calls Client.ServeInstructions. It starts the child on demand,
// and closes the input of an idle one. It is safe for concurrent use.
type Subprocess struct {
	// NewCommand returns the command of a new child, and a function that is called after that child has exited.
	NewCommand func() (cmd *exec.Cmd, cleanUp func(), err error)
	// IsBusy reports whether the child with the process id pid runs an attempt.
	IsBusy func(pid int) bool

	mu       sync.Mutex
	child    *Child
	isClosed bool
}

// Child is one process of a Subprocess.
type Child struct {
	cmd       *exec.Cmd
	input     io.WriteCloser
	idleTimer *time.Timer
	// lastUse is guarded by the mutex of the Subprocess.
	lastUse time.Time
	// inputMu is held while an instruction is written.
	inputMu sync.Mutex
	// Exited is closed once the process has exited and has been cleaned up after.
	Exited chan struct{}
}

// ErrSubprocessClosed is returned by Send after Close.
var ErrSubprocessClosed = errors.New("the process is shutting down")

// Send passes an attempt to the child, which it returns.
func (s *Subprocess) Send(attempt string, grant *protocol.ClaimResponse) (*Child, error) {
	child, err := s.acquireChild()
	if err != nil {
		return nil, err
	}
	child.writeInstruction(protocol.Instruction{Attempt: attempt, Grant: grant})
	return child, nil
}

func (s *Subprocess) acquireChild() (*Child, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed {
		return nil, ErrSubprocessClosed
	}
	if s.child != nil {
		s.child.lastUse = time.Now()
		return s.child, nil
	}
	cmd, cleanUp, err := s.NewCommand()
	if err != nil {
		return nil, err
	}
	child := &Child{cmd: cmd, lastUse: time.Now(), Exited: make(chan struct{})}
	if child.input, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cleanUp()
		return nil, err
	}
	child.idleTimer = time.AfterFunc(idleCheckInterval, func() { s.closeIfIdle(child) })
	s.child = child
	go func() {
		_ = cmd.Wait() // DescribeExit reports the status.
		s.mu.Lock()
		if s.child == child {
			s.detachChild()
		}
		s.mu.Unlock()
		cleanUp()
		close(child.Exited)
	}()
	return child, nil
}

func (s *Subprocess) closeIfIdle(child *Child) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.child != child:
	case s.IsBusy(child.GetPID()):
		child.lastUse = time.Now()
		child.idleTimer.Reset(idleCheckInterval)
	case time.Since(child.lastUse) < idleTimeout || process.HasChildren(child.GetPID()):
		child.idleTimer.Reset(idleCheckInterval)
	default:
		s.detachChild()
	}
}

// detachChild closes the input of the current child, if there is one. The caller must hold s.mu.
func (s *Subprocess) detachChild() {
	if s.child != nil {
		s.child.idleTimer.Stop()
		_ = s.child.input.Close() // It is closed already if the child has exited.
		s.child = nil
	}
}

// Close closes the input of the current child, and returns that child or nil.
func (s *Subprocess) Close() *Child {
	s.mu.Lock()
	defer s.mu.Unlock()
	child := s.child
	s.isClosed = true
	s.detachChild()
	return child
}

// StopAttempt asks the child to stop attempt. If its input is closed, its next heartbeat gets the request instead.
func (c *Child) StopAttempt(attempt string) {
	c.writeInstruction(protocol.Instruction{Attempt: attempt})
}

func (c *Child) writeInstruction(instruction protocol.Instruction) {
	c.inputMu.Lock()
	defer c.inputMu.Unlock()
	_ = json.NewEncoder(c.input).Encode(instruction) // If the child is gone, Exited reports that.
}

// Terminate sends SIGTERM to the child, and waits for it to exit.
func (c *Child) Terminate() {
	_ = c.cmd.Process.Signal(syscall.SIGTERM) // It may have exited already.
	<-c.Exited
}

// GetPID returns the process id of the child.
func (c *Child) GetPID() int { return c.cmd.Process.Pid }

// DescribeExit returns the exit status of a child that has exited.
func (c *Child) DescribeExit() string { return c.cmd.ProcessState.String() }

// HasExited reports whether Exited is closed.
func (c *Child) HasExited() bool {
	select {
	case <-c.Exited:
		return true
	default:
		return false
	}
}
