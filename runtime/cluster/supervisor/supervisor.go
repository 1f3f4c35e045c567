// Package supervisor runs a server's tries in a process that outlives the server.
//
// A supervisor is a worker without a queue. Its server starts it on demand and grants it attempts on its standard
// input; every other call is a call of the execution API, over the socket of whichever server is running. If no server
// takes a result, the supervisor stores it in the state directory, from where the next server delivers it. A
// supervisor exits once its input is closed and its tries have ended, so each server has a supervisor of its own
// version and environment.
//
// A supervisor claims an attempt with an exclusive file before it runs it. The next server therefore knows whether
// an attempt has begun, and can offer one that has not without running it twice.
//
// Run is the supervisor's side, and Host the server's.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"dagc/runtime/cluster/agent"
	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/logs"
	"dagc/runtime/worker"
	"dagc/stdlib/action"
)

// directReportTimeout is how long a result waits for a server before it is stored.
const directReportTimeout = time.Second

// Config configures a supervisor.
type Config struct {
	Home    home.Home
	Actions *action.Registry
	// UploadLogs is set if the store keeps logs in the database. Otherwise they are written to the state directory.
	UploadLogs bool
	Users      agent.Users
}

type supervisor struct {
	cfg    Config
	dir    directory
	client *agent.Client
	runner *agent.Runner
	owner  string
}

// Run runs the attempts that input grants, and returns when input has ended and so have they. If ctx is cancelled, a
// stop is requested or the state directory is removed, it stops them and reports them as lost.
func Run(ctx context.Context, cfg Config, input io.Reader) error {
	s := &supervisor{cfg: cfg, dir: newDirectory(cfg.Home)}
	registration, err := s.dir.register(supervisorsDir)
	if err != nil {
		return err
	}
	defer registration.release()
	s.owner = registration.owner.Name
	_ = s.dir.createClaimTemplate(s.owner) // claimAttempt also works without it.
	defer os.Remove(s.dir.getPath(templatesDir, s.owner))
	s.client = agent.NewLocalClient(s.dir.dialServer)
	s.runner = agent.NewLocalRunner(worker.Config{
		Actions: cfg.Actions, Dir: cfg.Home.Path("running"), BundleDir: cfg.Home.GetBundleDir(), DataDir: cfg.Home.GetDataDir(),
	})
	s.runner.SetUsers(cfg.Users)
	defer s.runner.Close()

	runCtx, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	defer context.AfterFunc(ctx, func() { stop(errStopRequested) })()
	go func() { stop(registration.waitForStop(runCtx)) }()
	s.client.ServeInstructions(runCtx, input, agent.TryHandler{
		Accept: func(attempt string, try *agent.Try) bool { return s.claimAttempt(runCtx, attempt, try) },
		Run:    func(attempt string, try *agent.Try) { s.runAttempt(runCtx, attempt, try) },
	})
	return nil
}

// claimAttempt reports whether this supervisor may run attempt. If it cannot record the claim, it fails the attempt.
func (s *supervisor) claimAttempt(ctx context.Context, attempt string, try *agent.Try) bool {
	err := s.dir.claimAttempt(attempt, s.owner)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		d := s.newDelivery(attempt, try)
		d.Result = worker.Result{Outcome: engine.Errored, Message: fmt.Sprintf("cannot write to the state directory: %v", err)}
		go d.sendResult(ctx) // If no server takes this, the next one finds the attempt unclaimed.
	}
	return err == nil
}

func (s *supervisor) newDelivery(attempt string, try *agent.Try) *delivery {
	return &delivery{Token: try.Token, dir: s.dir, client: s.client, attempt: attempt}
}

func (s *supervisor) runAttempt(ctx context.Context, attempt string, try *agent.Try) {
	d := s.newDelivery(attempt, try)
	if s.cfg.UploadLogs {
		d.spool = guardedSink{ctx, s.dir.getSpool()}
		uploader := &logUploader{delivery: d}
		d.Result = s.runner.Execute(try, uploader)
		uploader.stop()
	} else {
		d.Result = s.runner.Execute(try, guardedSink{ctx, logs.Dir(s.cfg.Home.Path("logs"))})
	}
	if ctx.Err() != nil && d.Result.Outcome == engine.Stopped {
		d.Result.Outcome = engine.Lost
	}
	reportCtx, cancel := context.WithTimeout(ctx, directReportTimeout)
	defer cancel()
	if d.sendResult(reportCtx) {
		return
	}
	if d.spoolBufferedText() != nil || s.dir.storeResult(attempt, &d.storedResult, try.ResultKey) != nil {
		// The disk is full or the key is missing, so the result stays in memory until a server takes it.
		d.sendResult(ctx)
	}
}

// guardedSink opens no log once ctx has ended with errStateRemoved, since that would create the directory again.
type guardedSink struct {
	ctx  context.Context
	sink logs.Sink
}

func (g guardedSink) Append(key logs.Key) (io.WriteCloser, error) {
	if cause := context.Cause(g.ctx); errors.Is(cause, errStateRemoved) {
		return nil, cause
	}
	return g.sink.Append(key)
}
