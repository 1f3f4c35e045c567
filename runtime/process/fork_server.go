package process

import (
	"bytes"
	_ "embed" // The server's source is embedded in the binary.
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"dagc/stdlib/action"
)

var (
	//go:embed fork_server.py
	forkServerSource string
	//go:embed fork_preload.py
	preloaderSource string
)

// maxImportOutputBytes limits the output of the imports, which is repeated in each try's log.
const maxImportOutputBytes = 64 << 10

// forkServer is a Python process that has imported a list of modules, and forks for each try.
//
// On its control socket it reads a line of configuration and writes a preloadReport. Each later byte is a request,
// with the descriptors of a socket for the try and of the try's files. Only the forked process reads the try's
// socket, so the server never has a try's environment or input. The forked process writes "started PID" to that
// socket, and the server "exited WAIT_STATUS". The server exits when the control socket closes, as when dagc exits.
type forkServer struct {
	key     string
	pid     int
	control *net.UnixConn
	// loaded is closed when the imports have ended, and exited when the process has.
	loaded, exited chan struct{}

	// These fields are constant once loaded is closed.
	report       preloadReport
	loadErr      error
	loadTime     time.Time
	importOutput limitedBuffer
	fileVersions map[string]fileVersion

	// nativeReads caches the results of mayReadNatively by variable name.
	nativeReads sync.Map

	// forkPool.mutex guards these fields.
	userCount   int
	releaseTime time.Time
	idleTimer   *time.Timer
}

// preloadReport describes a server's state after its imports.
type preloadReport struct {
	// Problem is the reason why the server does not fork, or empty.
	Problem string `json:"problem"`
	// AccessedVariables lists the environment variables that Python code accessed by name.
	AccessedVariables   []string        `json:"accessed_variables"`
	IteratesEnvironment bool            `json:"iterates_environment"`
	TopLevelModules     map[string]bool `json:"top_level_modules"`
	ModuleFiles         []string        `json:"module_files"`
	NativeFiles         []string        `json:"native_files"`
	// PackageDirs are the entries of sys.path with installed packages, and ImportDirs the others.
	PackageDirs []string `json:"package_dirs"`
	ImportDirs  []string `json:"import_dirs"`
}

// startForkServer starts a server with the interpreter, directory and credentials of child, and the environment env.
func startForkServer(child *exec.Cmd, env []string, preload *action.Preload) (*forkServer, error) {
	config, err := json.Marshal(map[string]any{
		"preloader": preloaderSource, "setup": preload.Setup, "modules": append([]string{}, preload.Modules...),
	})
	if err != nil {
		return nil, err
	}
	control, serverEnd, err := newSocketPair()
	if err != nil {
		return nil, err
	}
	defer serverEnd.Close()
	command := &exec.Cmd{
		Path: child.Path, Args: slices.Concat(child.Args[:len(child.Args)-1], []string{"# dagc fork server"}),
		Dir: child.Dir, Env: env, SysProcAttr: child.SysProcAttr,
		ExtraFiles: make([]*os.File, setupFD-firstExtraFD+1),
	}
	command.ExtraFiles[0] = serverEnd
	server := &forkServer{control: control, loaded: make(chan struct{}), exited: make(chan struct{})}
	var pipes pipeSet
	command.Stdout, err = pipes.addOutput(&server.importOutput)
	command.Stderr = command.Stdout
	startTime := time.Now()
	if err = errors.Join(err, prependSetup(command, forkServerSource, &pipes)); err == nil {
		err = command.Start()
	}
	if err != nil {
		pipes.closeAll()
		control.Close()
		return nil, fmt.Errorf("starting the fork server: %w", err)
	}
	server.pid = command.Process.Pid
	pipes.startCopying()
	go func() {
		_ = command.Wait() // The control socket and the tries' sockets report a failure.
		close(server.exited)
	}()
	go func() {
		defer close(server.loaded)
		err := server.exchangeConfig(config)
		pipes.finishCopying()
		server.recordLoad(err, child.Path, startTime)
	}()
	return server, nil
}

// exchangeConfig sends config, and waits for the report.
func (s *forkServer) exchangeConfig(config []byte) error {
	if _, err := s.control.Write(append(config, '\n')); err != nil {
		return err
	}
	return json.NewDecoder(s.control).Decode(&s.report)
}

// recordLoad records the outcome of the imports that began at startTime, and the versions of the files they used.
func (s *forkServer) recordLoad(exchangeErr error, interpreterPath string, startTime time.Time) {
	s.loadTime = time.Now()
	if exchangeErr != nil {
		output := bytes.TrimSpace(s.importOutput.data)
		lastLine := output[bytes.LastIndexByte(output, '\n')+1:]
		s.loadErr = fmt.Errorf("the fork server exited while starting, with the output %q", lastLine)
	} else if s.report.Problem != "" {
		s.loadErr = errors.New(s.report.Problem)
	}
	s.report.NativeFiles = append(s.report.NativeFiles, interpreterPath) // It may be a wrapper script.
	s.fileVersions = map[string]fileVersion{}
	for _, path := range slices.Concat(s.report.ModuleFiles, s.report.NativeFiles, s.report.PackageDirs) {
		version := readFileVersion(path)
		modifiedTime := time.Unix(0, version.modifiedNanos)
		if modifiedTime.After(startTime) && modifiedTime.Before(s.loadTime) && !slices.Contains(s.report.PackageDirs, path) {
			version = fileVersion{} // The server may have read the previous version.
		}
		s.fileVersions[path] = version
	}
}

// isStale reports whether a loaded server must be replaced. A failure to load is cached for failureTTL.
func (s *forkServer) isStale(failureTTL time.Duration) bool {
	if s.loadErr != nil && time.Since(s.loadTime) > failureTTL || s.loadErr == nil && isClosed(s.exited) {
		return true
	}
	for path, version := range s.fileVersions {
		if readFileVersion(path) != version {
			return true
		}
	}
	return false
}

// stop ends a server that has no running try.
func (s *forkServer) stop() {
	if !isClosed(s.loaded) && !isClosed(s.exited) {
		_ = syscall.Kill(-s.pid, syscall.SIGKILL) // An import may block forever.
	}
	s.control.Close()
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// fileVersion changes when a file is modified or replaced. It is zero for a missing file.
type fileVersion struct {
	inode               uint64
	size, modifiedNanos int64
}

func readFileVersion(path string) fileVersion {
	info, err := os.Stat(path)
	if err != nil {
		return fileVersion{}
	}
	return fileVersion{info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()}
}

// limitedBuffer retains the first maxImportOutputBytes of a stream.
type limitedBuffer struct{ data []byte }

func (b *limitedBuffer) Write(data []byte) (int, error) {
	b.data = append(b.data, data[:min(len(data), maxImportOutputBytes-len(b.data))]...)
	return len(data), nil
}
