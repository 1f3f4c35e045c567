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
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const password = "only for the soak"

// server manages successive `dagc serve` processes on one state directory.
type server struct {
	binary, dir string
	args        []string
	// databaseURL is empty for SQLite.
	databaseURL string

	// url is nil while no server listens.
	url     atomic.Pointer[string]
	process *os.Process
	// exited is closed when the process has exited, and exitErr is then its result.
	exited  chan struct{}
	exitErr error
}

func (s *server) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "DAGC_HOME=state", "DAGC_DB="+s.databaseURL, "DAGC_NATS=", "DAGC_ADMIN_PASSWORD="+password,
		"DAGC_SERVER=", "DAGC_GIT_URL=", "SOAK_DIR="+s.dir)
	return cmd
}

// startProcess starts a process, and returns a channel that closes when it listens.
func (s *server) startProcess() (<-chan struct{}, error) {
	log, err := os.OpenFile(filepath.Join(s.dir, "server.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	cmd := s.newCommand(s.args...)
	stderr, err := cmd.StderrPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	listening := make(chan struct{})
	s.process = cmd.Process
	s.exited = make(chan struct{})
	go func() {
		defer close(s.exited)
		for lines := bufio.NewScanner(io.TeeReader(stderr, log)); lines.Scan(); {
			if _, url, found := strings.Cut(lines.Text(), "msg=listening url="); found {
				s.url.Store(&url)
				close(listening)
			}
		}
		s.url.Store(nil)
		s.exitErr = errors.Join(cmd.Wait(), log.Close())
	}()
	return listening, nil
}

// start returns once a new process listens.
func (s *server) start(ctx context.Context) error {
	listening, err := s.startProcess()
	if err != nil {
		return err
	}
	select {
	case <-listening:
		return nil
	case <-s.exited:
		return fmt.Errorf("the server did not start: %w", s.exitErr)
	case <-time.After(time.Minute):
		return errors.New("the server did not listen within a minute")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// checkRunning returns an error if the server has exited by itself.
func (s *server) checkRunning() error {
	select {
	case <-s.exited:
		return errors.Join(errors.New("the server exited without a signal"), s.exitErr)
	default:
		return nil
	}
}

// stopAll ends the server, its supervisors and their tasks.
func (s *server) stopAll() {
	s.kill()
	_ = s.newCommand("stop").Run() // Only a failed soak leaves a task.
}

// kill sends SIGKILL to the server only, simulating a crash: its task processes keep running.
func (s *server) kill() {
	if s.process != nil {
		s.url.Store(nil)
		_ = s.process.Kill() // It may have exited already.
		<-s.exited
	}
}

func (s *server) stop() error {
	s.url.Store(nil)
	if err := s.process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-s.exited:
		return s.exitErr
	case <-time.After(time.Minute):
		return errors.New("the server did not stop within a minute of SIGTERM")
	}
}
