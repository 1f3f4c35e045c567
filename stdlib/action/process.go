package action

import (
	"context"
	"fmt"
	"net"
	"strings"
	"syscall"
)

// Processes runs subprocesses on behalf of one try, one at a time.
//
// A subprocess has its own session and process group, no terminal and an empty stdin, and inherits none of
// dagc's credentials. Its output goes to the try's log. It is terminated with its descendants when ctx is
// cancelled, or by the next owner of the run if dagc crashes.
type Processes interface {
	// Run returns an error only if the process could not be started, its output could not be read, or it was
	// terminated by dagc. Otherwise Exit describes how it exited.
	Run(ctx context.Context, cmd Command) (Exit, error)
}

// The file descriptors on which a program reads Command.Input, and communicates with Command.ServeChannel.
const (
	InputFD   = 3
	ChannelFD = 4
)

// Command is a program to run.
type Command struct {
	// Args contains the program and its arguments. A program name without a slash is resolved with the PATH of
	// the subprocess's environment.
	Args []string
	// Dir is the working directory.
	Dir string
	// Env adds to the inherited environment.
	Env map[string]string
	// Input, unless it is nil, is piped to InputFD. Unlike an argument it is not visible to other processes, and
	// has no size limit.
	Input []byte
	// Result specifies where the program writes its result.
	Result ResultSource
	// HasStateFile sets StateVariable to the path of a file whose content is kept across the tries of the task.
	HasStateFile bool
	// ServeChannel, unless it is nil, is called in a goroutine with a stream socket whose peer is the program's
	// ChannelFD. The socket stays open during the grace period after SIGTERM. Once the program has exited, reads
	// return the remaining data and then io.EOF. Run waits for ServeChannel to return.
	ServeChannel func(conn net.Conn)
	// Preload, unless it is nil, lets the program be forked from a server that has imported its modules. Args must
	// then be a Python interpreter, its options, "-c" and the code. The working directory is not on sys.path.
	Preload *Preload
	// ContainsSecret reports whether a value of Env must be kept out of a fork server. Processes sets it.
	ContainsSecret func(text string) bool
}

// Preload specifies the state that a fork server prepares once for many tries.
// Where forking is unsafe the program has a cold start, and the log gives the reason.
type Preload struct {
	// Setup is Python source, without secrets, that runs in its own namespace before the program's code: in the
	// server, or in the program's process on a cold start. Its atexit handlers run in the server and in each try.
	Setup string
	// Modules are the installed modules that the server imports after Setup. A cold start does not import them.
	Modules []string
	// EnvPrefixes are the prefixes of the variables that Setup finds by iterating over the environment.
	// Variables that it reads by name are detected.
	EnvPrefixes []string
	// ImportDirs are the directories that the code prepends to sys.path, where a file may shadow a preloaded module.
	ImportDirs []string
}

// The environment variables set for every subprocess: the path of its result file, and the token of its try.
const (
	OutputVariable = "DAGC_OUTPUT"
	TryVariable    = "DAGC_TRY"
)

// CheckEnv returns an error if name and text are not a valid entry of Command.Env.
func CheckEnv(name, text string) error {
	switch {
	case name == "" || strings.ContainsAny(name, "=\x00"):
		return fmt.Errorf("%q cannot be the name of an environment variable", name)
	case name == OutputVariable || name == TryVariable:
		return fmt.Errorf("the environment variable %s is reserved by dagc", name)
	case strings.Contains(text, "\x00"):
		return fmt.Errorf("the environment variable %s contains a NUL character, which cannot be passed to a process", name)
	}
	return nil
}

// ResultSource specifies where a program writes its result.
type ResultSource int

// The result sources. In every case $DAGC_OUTPUT is the path of a writable file.
const (
	NoResult         ResultSource = iota
	FromFile                      // $DAGC_OUTPUT
	FromFileOrStdout              // $DAGC_OUTPUT if it was written, else the last line of stdout that is not blank
)

// Exit is the exit status and result of a process.
type Exit struct {
	// Code is the exit status, or -1 if Signal ended the program.
	Code   int
	Signal syscall.Signal
	// Result is the program's result, without its trailing newline.
	Result string
}

func (e Exit) String() string {
	if e.Code < 0 {
		return fmt.Sprintf("signal %d (%v)", e.Signal, e.Signal)
	}
	return fmt.Sprintf("exit code %d", e.Code)
}
