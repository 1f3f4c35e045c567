//go:build linux

package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"dagc/spec/testutil/testenv"
	"dagc/stdlib/action"
)

const coldStartPrefix = "dagc: cold start, without preloaded modules: "

// forkFixture runs Python code that preloads the installed module `library`.
type forkFixture struct {
	*testing.T
	runner                  *Runner
	python, dir, packageDir string
}

func newForkFixture(t *testing.T, librarySource string) *forkFixture {
	f := &forkFixture{
		T: t, runner: NewRunner(Config{Dir: t.TempDir()}),
		python: testenv.RequireProgram(t, "install Python 3.8", "python3.8"),
		dir:    t.TempDir(), packageDir: filepath.Join(t.TempDir(), "site-packages"),
	}
	f.writeFile(filepath.Join(f.packageDir, "library.py"), "import os\nIMPORT_PID = os.getpid()\n"+librarySource)
	t.Cleanup(func() {
		for _, server := range f.listServers() {
			server.stop()
			<-server.exited
		}
	})
	return f
}

func (f *forkFixture) writeFile(path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		f.Fatal(err)
	}
}

func (f *forkFixture) listServers() (servers []*forkServer) {
	f.runner.forkServers.mutex.Lock()
	defer f.runner.forkServers.mutex.Unlock()
	for _, server := range f.runner.forkServers.servers {
		servers = append(servers, server)
	}
	return servers
}

// newCommand returns a command for code. envPairs are names, each followed by its value.
func (f *forkFixture) newCommand(code string, envPairs ...string) action.Command {
	env := map[string]string{"PYTHONPATH": f.packageDir, "PYTHONDONTWRITEBYTECODE": "1"}
	for i := 0; i < len(envPairs); i += 2 {
		env[envPairs[i]] = envPairs[i+1]
	}
	return action.Command{
		Args: []string{f.python, "-u", "-c", "import os, sys, library\nis_forked = library.IMPORT_PID != os.getpid()\n" + code},
		Dir:  f.dir, Env: env,
		Preload:        &action.Preload{Modules: []string{"library"}, ImportDirs: []string{f.dir}},
		ContainsSecret: func(text string) bool { return strings.Contains(text, "hunter2") },
	}
}

func (f *forkFixture) runCommand(cmd action.Command) (exit action.Exit, log string) {
	var output strings.Builder
	exit, err := f.runner.Run(f.Context(), "try", cmd, &output, nil)
	if err != nil {
		f.Errorf("%v\n%s", err, &output)
	}
	return exit, strings.TrimSpace(output.String())
}

func (f *forkFixture) expectLog(cmd action.Command, expected string) {
	f.Helper()
	if _, actual := f.runCommand(cmd); actual != expected {
		f.Errorf("actual log:\n%s\nexpected:\n%s", actual, expected)
	}
}

// startCommand runs cmd until its first line of output, which is a pid. runResult receives the error of Run.
func (f *forkFixture) startCommand(ctx context.Context, cmd action.Command) (pid int, runResult chan error) {
	reader, writer := io.Pipe()
	runResult = make(chan error, 1)
	go func() {
		_, err := f.runner.Run(ctx, "background", cmd, writer, nil)
		writer.Close()
		runResult <- err
	}()
	line := testenv.Must(bufio.NewReader(reader).ReadString('\n'))
	reader.Close()
	return testenv.Must(strconv.Atoi(strings.TrimSpace(line))), runResult
}

func TestFork_MatchesColdStart(t *testing.T) {
	const code = `
import atexit, signal, threading, time
print(os.getsid(0) == os.getpgrp() == os.getpid(), os.getcwd(), sys.argv, __name__, repr(sys.stdin.read()))
print([(fd, os.get_blocking(fd), os.get_inheritable(fd)) for fd in range(99) if os.path.exists(f"/proc/self/fd/{fd}")])
print(sorted(os.environ.items()), signal.getsignal(signal.SIGCHLD), os.read(3, 99), file=sys.stderr)
os.system("echo $TABLE")
os.write(4, b"ping\n")
print(os.read(4, 99))
unclosed_file = open(os.environ["DAGC_OUTPUT"], "w")
unclosed_file.write("result")
atexit.register(print, "atexit")
threading.Thread(target=lambda: (threading.main_thread().join(), print("thread"))).start()
sys.exit(7)`
	for _, name := range []string{"python3.8", "python3.15"} {
		f := newForkFixture(t, "print('imported')")
		f.python = testenv.RequireProgram(t, "install "+name, name)
		cmd := f.newCommand(code, "TABLE", "ördér=s\n\xff")
		cmd.Input = []byte("input")
		cmd.Result = action.FromFile
		cmd.ServeChannel = func(conn net.Conn) { _, _ = io.Copy(conn, conn) }
		actualExit, actualLog := f.runCommand(cmd)
		cmd.Preload = nil
		expectedExit, expectedLog := f.runCommand(cmd)
		if actualExit != expectedExit || actualLog != expectedLog || actualExit != (action.Exit{Code: 7, Result: "result"}) {
			t.Errorf("%s: actual: %#v\n%s\nexpected: %#v\n%s", name, actualExit, actualLog, expectedExit, expectedLog)
		}
		exit, log := f.runCommand(f.newCommand("print(is_forked); os.kill(os.getpid(), 9)"))
		if exit != (action.Exit{Code: -1, Signal: syscall.SIGKILL}) || log != "imported\nTrue" {
			t.Errorf("%s: actual: %v, %q", name, exit, log)
		}
	}
}

func TestFork_RunsSetupOnForkAndColdStart(t *testing.T) {
	f := newForkFixture(t, "")
	cmd := f.newCommand("print(sys.setup_pid == os.getpid())")
	cmd.Preload.Setup = "import os, sys; sys.setup_pid = os.getpid()"
	f.expectLog(cmd, "False")
	cmd.Preload.Modules = []string{"absent"}
	f.expectLog(cmd, coldStartPrefix+"importing absent raised ModuleNotFoundError: No module named 'absent'\nTrue")
}

func TestFork_SharesServerAndIsolatesEnv(t *testing.T) {
	f := newForkFixture(t, "")
	var tries sync.WaitGroup
	for i := range 8 {
		tries.Go(func() {
			cmd := f.newCommand(`print(is_forked, [name for name in os.environ if "SHARD" in name])`, fmt.Sprint("SHARD_", i), "x")
			f.expectLog(cmd, fmt.Sprintf("True ['SHARD_%d']", i))
		})
	}
	tries.Wait()
	f.expectLog(f.newCommand(`print(is_forked, os.environ["PASSWORD"])`, "PASSWORD", "hunter2"), "True hunter2")
	servers := f.listServers()
	if len(servers) != 1 || strings.Contains(string(readEnviron(servers[0].pid)), "hunter2") {
		t.Errorf("expected one server, without the secret; there are %d", len(servers))
	}
}

func TestFork_PassesVariablesReadAtImport(t *testing.T) {
	for name, expression := range map[string]string{
		"STAGE":       `os.environ["STAGE"]`,
		"REGION":      `dict(os.environ).get("REGION")`,
		"TZ":          `__import__("time").tzname[0]`,
		"RES_OPTIONS": `__import__("ctypes").string_at(getenv(b"RES_OPTIONS") or b"").decode()`, // libc names it.
	} {
		f := newForkFixture(t, "import ctypes\ngetenv = ctypes.CDLL(None).getenv\ngetenv.restype = ctypes.c_char_p\nVALUE = "+expression)
		for _, value := range []string{"AAA0", "BBB0"} {
			if _, log := f.runCommand(f.newCommand("print(is_forked, library.VALUE)", name, value)); !strings.HasPrefix(log, "True "+value[:3]) {
				t.Errorf("%s=%s: actual log: %s", name, value, log)
			}
		}
	}
}

func TestFork_StartsColdIfUnsafe(t *testing.T) {
	for librarySource, expectedReason := range map[string]string{
		"import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()": "starts a thread",
		"import socket\nsockets = socket.socketpair()":                                           "keeps socket:",
		"import fcntl\nfile = open('lock', 'a')\nfcntl.lockf(file, fcntl.LOCK_EX)":               "/lock open",
		"PASSWORD = os.environ['PASSWORD']":                                                      "PASSWORD contains a secret",
		"if 'PASSWORD' not in open('/proc/self/environ').read(): os._exit(1)":                    "exited while starting",
	} {
		f := newForkFixture(t, librarySource)
		_, log := f.runCommand(f.newCommand("print(is_forked)", "PASSWORD", "hunter2"))
		if !strings.HasPrefix(log, coldStartPrefix) || !strings.Contains(log, expectedReason) || !strings.HasSuffix(log, "\nFalse") {
			t.Errorf("expected a cold start with %q, actual log: %s", expectedReason, log)
		}
	}
}

func TestFork_NeverPreloadsUserCode(t *testing.T) {
	f := newForkFixture(t, "")
	path := filepath.Join(f.dir, "etl.py")
	f.writeFile(path, "print('imported')")
	cmd := f.newCommand("import etl", "PYTHONPATH", f.packageDir+":"+f.dir)
	cmd.Preload.Modules = []string{"etl"}
	f.expectLog(cmd, coldStartPrefix+"etl ("+path+") is not an installed package, and your own code is never preloaded\nimported")

	path = filepath.Join(f.dir, "library.py")
	f.writeFile(path, "")
	f.expectLog(f.newCommand(""), coldStartPrefix+path+" shadows the preloaded module library")
}

func TestFork_ReseedsGenerators(t *testing.T) {
	f := newForkFixture(t, "import random, numpy.random as npr\n"+
		"generators = [random, random.Random(), npr, npr.default_rng(), random.Random(1), npr.default_rng(1)]")
	// The interpreter is the one beside NumPy's program.
	f.python = filepath.Join(filepath.Dir(testenv.RequireProgram(t, "install NumPy", "numpy-config")), "python3")
	cmd := f.newCommand("print(is_forked, *[generator.random() for generator in library.generators])")
	_, firstLog := f.runCommand(cmd)
	_, secondLog := f.runCommand(cmd)
	firstFields, secondFields := strings.Fields(firstLog), strings.Fields(secondLog)
	for i, isEqualExpected := range []bool{true, false, false, false, false, true, true} {
		if firstFields[0] != "True" || (firstFields[i] == secondFields[i]) != isEqualExpected {
			t.Fatalf("field %d of\n%s\n%s", i, firstLog, secondLog)
		}
	}
}

func TestFork_ReplacesServerWhenPackageChanges(t *testing.T) {
	f := newForkFixture(t, "VERSION = 1")
	ctx, cancel := context.WithCancel(t.Context())
	pid, runResult := f.startCommand(ctx, f.newCommand("print(os.getpid()); os.system('sleep 60')"))
	oldServer := f.listServers()[0]
	f.writeFile(filepath.Join(f.packageDir, "library.py"), "import os\nIMPORT_PID = os.getpid()\nVERSION = 22")
	f.expectLog(f.newCommand("print(is_forked, library.VERSION)"), "True 22")
	cancel()
	if err := <-runResult; !errors.Is(err, context.Canceled) {
		t.Errorf("the old server's try ended with %v", err)
	}
	if groups := testenv.Must(listProcessGroups(pid)); len(groups) > 0 {
		t.Errorf("process groups %v were not stopped", groups)
	}
	<-oldServer.exited
}

func TestFork_EndsIdleServer(t *testing.T) {
	f := newForkFixture(t, "")
	f.runner.forkServers.idleTimeout = time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	f.startCommand(ctx, f.newCommand("print(os.getpid()); os.system('sleep 60')"))
	server := f.listServers()[0]
	cancel()
	<-server.exited
}

func TestFork_StopsTryIfServerIsKilled(t *testing.T) {
	f := newForkFixture(t, "")
	pid, runResult := f.startCommand(t.Context(), f.newCommand("print(os.getpid()); os.system('sleep 60')"))
	_ = syscall.Kill(f.listServers()[0].pid, syscall.SIGKILL)
	if err := <-runResult; err == nil || !strings.Contains(err.Error(), "fork server was terminated") || !isZombie(pid) {
		t.Errorf("actual error: %v", err)
	}
	<-f.listServers()[0].exited
	f.expectLog(f.newCommand("print(is_forked)"), "True")
}

func TestFork_CancelsBlockedImport(t *testing.T) {
	f := newForkFixture(t, "open('fifo', 'w').close()\nimport time; time.sleep(600)")
	if err := unix.Mkfifo(filepath.Join(f.dir, "fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, isClosedByCrash := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		runResult := make(chan error)
		go func() {
			_, err := f.runner.Run(ctx, "try", f.newCommand(""), io.Discard, nil)
			runResult <- err
		}()
		testenv.Must(os.ReadFile(filepath.Join(f.dir, "fifo")))
		server := f.listServers()[0]
		if isClosedByCrash {
			server.control.Close()
			<-server.exited
		}
		cancel()
		if err := <-runResult; !errors.Is(err, context.Canceled) {
			t.Errorf("actual error: %v", err)
		}
		<-server.exited
	}
}

// The try keeps only one of its two tags: the lock or the token.
func TestStop_FindsForkedTry(t *testing.T) {
	sleepPath := testenv.Must(exec.LookPath("sleep"))
	for _, code := range []string{
		"os.close(10); print(os.getpid()); __import__('time').sleep(60)",
		fmt.Sprintf("os.execve('/bin/sh', ['sh', '-c', 'echo $$; exec %s 60'], {})", sleepPath),
	} {
		f := newForkFixture(t, "")
		pid, runResult := f.startCommand(t.Context(), f.newCommand("assert is_forked\n"+code))
		nextOwner := NewRunner(Config{Dir: f.runner.locks.dir})
		if err := nextOwner.Stop(t.Context(), "background"); err != nil || !isZombie(pid) {
			t.Fatalf("%s: process %d was not stopped: %v", code, pid, err)
		}
		if err := <-runResult; err != nil {
			t.Error(err)
		}
	}
}
