package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"dagc/stdlib/action"
)

// forkProcess runs the Python code of child in a process that a fork server forks, and writes the output of the
// server's imports to log. If it returns an error the code has not run, and child can still be started.
func (r *Runner) forkProcess(ctx context.Context, cmd action.Command, child *exec.Cmd, log io.Writer) (startedProcess, error) {
	if runtime.GOOS != "linux" {
		return startedProcess{}, errors.New("the system libraries of macOS do not support forking")
	}
	env := splitEnv(child.Env, r.baseEnv())
	server, err := r.acquireServer(ctx, cmd, child, env)
	if err != nil {
		return startedProcess{}, err
	}
	if err := server.checkForkable(cmd.Preload.ImportDirs); err != nil {
		r.forkServers.release(server)
		return startedProcess{}, err
	}
	process, err := server.requestFork(ctx, child, formatEntries(env.tryValues))
	if err != nil {
		r.forkServers.discard(server)
		return startedProcess{}, fmt.Errorf("the fork server did not start the process: %w", err)
	}
	_, _ = log.Write(server.importOutput.data) // The log reports its own failure.
	return startedProcess{process.pid, func() (syscall.WaitStatus, error) {
		defer r.forkServers.release(server)
		return process.wait()
	}}, nil
}

// acquireServer returns a server whose imports have seen each variable of env that they depend on. It begins with
// the server that has the fewest variables, and moves those that it accessed to the next, until there are none.
func (r *Runner) acquireServer(ctx context.Context, cmd action.Command, child *exec.Cmd, env *forkEnv) (*forkServer, error) {
	isSecret := func(value string) bool { return cmd.ContainsSecret != nil && cmd.ContainsSecret(value) }
	prefixes := slices.Concat(startupPrefixes, cmd.Preload.EnvPrefixes)
	movedNames := env.moveToServer(func(name, _ string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name+"=", prefix) })
	})
	for {
		for _, name := range movedNames {
			if isSecret(env.serverValues[name]) {
				return nil, fmt.Errorf("the environment variable %s contains a secret, and may be read at import", name)
			}
		}
		server, err := r.forkServers.acquire(ctx, child, env.listServerEntries(), cmd.Preload)
		if err != nil {
			return nil, err
		}
		// A library that names a credential, such as PGPASSWORD, reads it to connect, which a server has not done.
		movedNames = env.moveToServer(func(name, value string) bool {
			return server.report.IteratesEnvironment || slices.Contains(server.report.AccessedVariables, name) ||
				!isSecret(value) && server.mayReadNatively(name)
		})
		if len(movedNames) == 0 {
			return server, nil
		}
		r.forkServers.release(server)
	}
}

// checkForkable returns an error if the server failed to load, or if a cold start with importDirs on sys.path
// would import a local file instead of a module that the server has loaded.
func (s *forkServer) checkForkable(importDirs []string) error {
	if s.loadErr != nil {
		return s.loadErr
	}
	for _, dir := range slices.Concat(importDirs, s.report.ImportDirs) {
		entries, _ := os.ReadDir(dir) // Python also ignores an unreadable directory.
		for _, entry := range entries {
			name, isSourceFile := strings.CutSuffix(entry.Name(), ".py")
			if !s.report.TopLevelModules[name] {
				continue
			}
			path := filepath.Join(dir, entry.Name())
			if _, err := os.Stat(filepath.Join(path, "__init__.py")); isSourceFile || err == nil {
				return fmt.Errorf("%s shadows the preloaded module %s", path, name)
			}
		}
	}
	return nil
}

// requestFork forks a process with the code, directory and files of child, and the additional envEntries.
func (s *forkServer) requestFork(ctx context.Context, child *exec.Cmd, envEntries []string) (_ startedProcess, err error) {
	conn, childEnd, err := newSocketPair()
	if err != nil {
		return startedProcess{}, err
	}
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	fds := []int{int(childEnd.Fd())}
	var targetFDs []string
	files := slices.Concat([]*os.File{nil, child.Stdout.(*os.File), child.Stderr.(*os.File)}, child.ExtraFiles)
	for targetFD, file := range files {
		if file != nil {
			fds = append(fds, int(file.Fd()))
			targetFDs = append(targetFDs, strconv.Itoa(targetFD))
		}
	}
	_, _, err = s.control.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
	childEnd.Close()
	if err != nil {
		return startedProcess{}, err
	}

	// After this shutdown, either the process has reported its start already, or it fails to and exits.
	defer context.AfterFunc(ctx, func() {
		_ = conn.CloseRead()
		_ = conn.CloseWrite()
	})()
	fields := slices.Concat([]string{child.Args[len(child.Args)-1], child.Dir, strings.Join(targetFDs, " ")}, envEntries)
	if _, err := io.WriteString(conn, strings.Join(fields, "\x00")); err != nil {
		return startedProcess{}, err
	}
	_ = conn.CloseWrite() // The read below reports a closed socket.
	reader := bufio.NewReader(conn)
	var pid int
	if _, err := fmt.Fscanf(reader, "started %d\n", &pid); err != nil {
		return startedProcess{}, err
	}
	return startedProcess{pid, func() (status syscall.WaitStatus, _ error) {
		defer conn.Close()
		if _, err := fmt.Fscanf(reader, "exited %d\n", &status); err != nil {
			return 0, errors.New("its fork server was terminated")
		}
		return status, nil
	}}, nil
}
