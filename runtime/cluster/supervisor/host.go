package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"dagc/runtime/cluster/agent"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/home"
)

// HostConfig configures a Host.
type HostConfig struct {
	Home home.Home
	// NewCommand returns a command that calls Run with its standard input.
	NewCommand func() *exec.Cmd
	// TaskUser is the user that the supervisor runs tasks as by default, or empty.
	TaskUser string
	// OnStop is called when StopAll asks the server to stop.
	OnStop func()
}

// Host is a server's side of the supervisors of its state directory. It is safe for concurrent use.
type Host struct {
	// DirectoryID is random, and identifies the state directory. BootID changes when the machine restarts.
	DirectoryID, BootID string

	cfg          HostConfig
	dir          directory
	registration *registration
	subprocess   agent.Subprocess
	// keys is set by Listen.
	keys KeySource
	// resultKey caches the result of GetResultKey. The vault also loads its key only once.
	resultKey atomic.Pointer[[]byte]
	// lastFailedKeyCheck is when the store last had no key, or nil.
	lastFailedKeyCheck atomic.Pointer[time.Time]
}

// OpenHost registers a server in its state directory. It starts no supervisor yet.
func OpenHost(cfg HostConfig) (_ *Host, err error) {
	h := &Host{cfg: cfg, dir: newDirectory(cfg.Home)}
	h.subprocess.NewCommand = h.newCommand
	h.subprocess.IsBusy = h.dir.hasClaims
	if h.BootID, err = readBootID(); err != nil {
		return nil, err
	}
	if h.DirectoryID, err = h.dir.create(); err != nil {
		return nil, fmt.Errorf("cannot write to the state directory: %w", err)
	}
	h.dir.listProcesses(serversDir)
	h.dir.listProcesses(supervisorsDir)
	h.registration, err = h.dir.register(serversDir)
	return h, err
}

// newCommand returns a supervisor that shares neither the server's session nor its output, which a reader would wait
// for.
func (h *Host) newCommand() (*exec.Cmd, func(), error) {
	crashLog, err := os.OpenFile(h.dir.getPath("errors.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	cmd := h.cfg.NewCommand()
	cmd.Stderr = crashLog
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, func() { crashLog.Close() }, nil
}

// Listen serves api to the supervisors and delivers their stored results, until the returned function is called.
func (h *Host) Listen(api http.Handler, keys KeySource) (stop func(), err error) {
	h.keys = keys
	socketPath := h.dir.getPath(socketsDir, h.registration.owner.Name)
	listener, err := home.ListenSocket(socketPath)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{Handler: api}
	var loops sync.WaitGroup
	loops.Go(func() { _ = server.Serve(listener) }) // It returns only after Close.
	loops.Go(func() { h.dir.deliverStoredResults(ctx, keys) })
	loops.Go(func() {
		if errors.Is(h.registration.waitForStop(ctx), errStopRequested) {
			h.cfg.OnStop()
		}
	})
	return func() {
		cancel()
		_ = server.Close() // A supervisor repeats an interrupted call.
		loops.Wait()
		home.RemoveSocket(socketPath)
	}, nil
}

// Offer passes an attempt to this server's supervisor, which it starts if necessary. The supervisor ignores an attempt
// that is claimed already.
func (h *Host) Offer(attempt string, grant *protocol.ClaimResponse) (*agent.Child, error) {
	return h.subprocess.Send(attempt, grant)
}

// HasTaskUser reports whether tasks run as another user by default.
func (h *Host) HasTaskUser() bool { return h.cfg.TaskUser != "" }

// GetState returns the state of attempt.
func (h *Host) GetState(attempt string) State { return h.dir.getState(attempt) }

// IsClaimedBy reports whether child has claimed attempt.
func (h *Host) IsClaimedBy(attempt string, child *agent.Child) bool {
	return h.dir.isClaimedBy(attempt, child.GetPID())
}

// RemoveAttempt deletes the files of an attempt whose end is recorded.
func (h *Host) RemoveAttempt(attempt string) { h.dir.removeAttempt(attempt, true, true) }

// CountRunningTries returns the number of attempts that the supervisors have begun and not yet reported or stored.
func (h *Host) CountRunningTries() int {
	return max(0, len(h.dir.listNames(claimsDir))-len(h.dir.listNames(resultsDir)))
}

// StopTries stops the tries of this server's supervisor. If the state directory has no other server, it also stops
// those that this one has adopted.
func (h *Host) StopTries(ctx context.Context) error {
	if child := h.subprocess.Close(); child != nil {
		child.Terminate()
	}
	if len(h.dir.listProcesses(serversDir)) > 1 {
		return nil
	}
	_, err := h.dir.stopProcesses(ctx, supervisorsDir)
	return err
}

// Close unregisters the server. Its supervisor exits when its tries have ended.
func (h *Host) Close() {
	h.subprocess.Close()
	h.registration.release()
}
