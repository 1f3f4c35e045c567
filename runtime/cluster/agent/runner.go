package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/worker"
)

// shutdownReportTimeout is how long a worker tries to report after an immediate shutdown.
const shutdownReportTimeout = 5 * time.Second

// Runner runs attempts on this machine. It is safe for concurrent use.
type Runner struct {
	dagDir string
	// isLocal is set if the runner shares the file system of the process that grants it attempts.
	isLocal, isPod bool
	logs           logRegistry
	worker         *worker.Worker
	users          userProcesses
}

// NewRunner returns the runner of a worker. dagDir is this machine's copy of the server's dag directory, or "" if the
// path is the same.
func NewRunner(config worker.Config, dagDir string) *Runner {
	config.Queue = true
	r := NewLocalRunner(config)
	r.dagDir = dagDir
	r.isLocal = false
	r.isPod = config.Pod
	return r
}

// NewLocalRunner returns a runner for attempts that a process on this machine grants.
func NewLocalRunner(config worker.Config) *Runner {
	r := &Runner{isLocal: true}
	config.Logs = &r.logs
	r.worker = worker.New(config)
	return r
}

// SetUsers enables run_as_user. It must be called before any attempt runs.
func (r *Runner) SetUsers(users Users) { r.users.Users = users }

// Close ends the runner's idle subprocesses.
func (r *Runner) Close() { r.users.closeAll() }

// ClaimAndRun claims an attempt that was offered, and runs it if it is granted. It then runs each attempt that the
// server assigns to the same slot.
func (r *Runner) ClaimAndRun(ctx context.Context, m *Member, attempt string) {
	try, err := m.Claim(ctx, attempt, rand.Text(), false)
	if IsAttemptEnded(err) {
		return
	}
	for try != nil {
		var next *Try
		try.drainCtx = m.drainCtx
		err = r.runAndReport(ctx, try, func(reportCtx context.Context, report protocol.Report) (err error) {
			next, err = m.reportAndClaimNext(reportCtx, try, report)
			return err
		})
		try = next
	}
	if err != nil {
		m.Client.log.Warn("abandoned a try", "error", err)
	}
}

// Run executes try, and returns once its result is recorded. When ctx is done it stops the attempt; in a
// Pod, the launcher then reports the cause.
func (r *Runner) Run(ctx context.Context, try *Try) error {
	return r.runAndReport(ctx, try, try.Report)
}

func (r *Runner) runAndReport(ctx context.Context, try *Try, sendReport func(context.Context, protocol.Report) error) error {
	defer try.Close()
	defer context.AfterFunc(ctx, func() { try.cancelRun(errors.New("the worker received an immediate shutdown signal")) })()
	log := &logUploader{try: try}
	result := r.Execute(try, log)

	reportCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownReportTimeout, cancel) })()
	// When a Pod is deleted, the same signal may kill its task.
	if r.isPod && ctx.Err() != nil && result.Outcome != engine.Succeeded {
		_, err := log.finish(reportCtx, 0)
		return errors.Join(errors.New("the Pod received a termination signal"), err)
	}
	lastChunk, err := log.finish(reportCtx, protocol.MaxReportLogBytes)
	if err != nil {
		return err
	}
	return sendReport(reportCtx, protocol.Report{Result: result, Log: lastChunk})
}

// Execute runs try with its log in sink, and returns its result without reporting it.
func (r *Runner) Execute(try *Try, sink logs.Sink) worker.Result {
	var packed protocol.Workload
	result, err := r.runWorkload(try, &packed, sink)
	var notice string
	switch {
	case err != nil:
		result = worker.Result{Outcome: engine.Errored, Message: err.Error()}
		if !r.isLocal {
			result.Message = fmt.Sprintf("on the worker %s: %v", getHostname(), err)
		}
		notice = result.Message
	case result.Outcome == engine.Stopped && try.runCtx.Err() != nil:
		result.Message = context.Cause(try.runCtx).Error()
	case !r.isLocal && (result.Outcome == engine.Errored || result.Outcome == engine.Fatal):
		// A script or a program may be missing on this machine alone.
		notice = fmt.Sprintf("this ran on a worker at %s, with that machine's files in %s", getHostname(), packed.Dir)
	}
	if notice != "" {
		_ = logs.AppendText(sink, packed.Key, []byte("dagc: "+notice+"\n")) // The result has the cause too.
	}
	result.LogTail = "" // The server has the log.
	return result
}

func getHostname() string {
	name, _ := os.Hostname() // It only improves a message.
	return name
}

// runWorkload decodes the workload of try into packed, and runs it as the task's user.
func (r *Runner) runWorkload(try *Try, packed *protocol.Workload, sink logs.Sink) (worker.Result, error) {
	err := json.Unmarshal(try.Workload, packed)
	if err != nil {
		return worker.Result{}, fmt.Errorf("cannot read the workload: %w", err)
	}
	if !r.isLocal {
		if packed.Dir, err = r.resolveTaskDir(packed); err != nil {
			return worker.Result{}, err
		}
		// The key is made unique, since a worker that resumes from a pause may still be running an earlier poke of
		// the same try.
		packed.Key.Task += rand.Text()
	}
	workload := packed.Unpack()
	if workload.IsTriggerWait() && try.drainCtx != nil {
		// A wait may last for days, and another worker can repeat it.
		defer context.AfterFunc(try.drainCtx, func() { try.cancelRun(errors.New("the worker is draining")) })()
	}
	owner, err := r.users.findAccount(packed.Task.RunAsUser)
	if err != nil {
		return worker.Result{}, err
	}
	packed.Task.RunAsUser = ""
	if owner != nil {
		return r.users.getProcess(owner).run(try, packed, sink)
	}
	workload.Cache = tryCache{try}
	workload.Bundles = tryBundles{try}
	workload.Runtime = runtimeClient{try}
	workload.OnRendered = func(r worker.Rendering) { try.rendering.Store(&r) }
	r.logs.Store(workload.Key, sink)
	defer r.logs.Delete(workload.Key)
	return r.worker.Run(try.runCtx, workload)
}
