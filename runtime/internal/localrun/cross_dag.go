package localrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/controller"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/stdlib/action"
)

// crossDagHost serves the cross-dag and approval actions of a local run. A triggered dag runs in this process, as a
// separate local run.
type crossDagHost struct {
	runner *Runner
	// ctx is never cancelled; interruptCtx is cancelled when the run is interrupted.
	ctx, interruptCtx context.Context
	loop              *scheduler.Scheduler
	record            store.Run
	req               *Request

	goroutines sync.WaitGroup
	mutex      sync.Mutex
	// requests maps an instance to what it started: a child run, or the approval prompt of its current try.
	requests map[requestKey]*asyncRequest
}

// requestKey identifies a request of an instance.
// dagID and runID name a child run, and are empty for an approval prompt.
type requestKey struct {
	instance     engine.Key
	dagID, runID string
}

// asyncRequest is a child run or an approval prompt that executes in its own goroutine.
type asyncRequest struct {
	// cancelPrompt is nil unless the request is an approval prompt.
	cancelPrompt context.CancelFunc
	// started is closed once a child run is recorded, and done once answer and err are set.
	started, done chan struct{}
	answer        action.Answer
	err           error
}

// newCrossDagHost returns the host of job, and sets the callbacks of job that use it.
func (r *Runner) newCrossDagHost(ctx, interruptCtx context.Context, loop *scheduler.Scheduler, job *scheduler.Job, req *Request) *crossDagHost {
	c := &crossDagHost{
		runner: r, ctx: ctx, interruptCtx: interruptCtx, loop: loop, record: *job.Record, req: req,
		requests: map[requestKey]*asyncRequest{},
	}
	job.NewCrossDagClient = func(attempt engine.Attempt) action.CrossDagClient {
		return crossDagClient{c, attempt, job.Engine.GetRepeatPosition(attempt.Key).Generation}
	}
	job.Recorded = func(update scheduler.Update) {
		for _, try := range update.Ended {
			c.cancelPrompt(requestKey{instance: try.Key})
		}
	}
	if job.Record.Status.Round > 0 {
		for i := range job.Engine.Instances() {
			if i.State == engine.Deferred {
				job.Engine.WakeDeferred(i.Key, r.Clock.Now()) // Its request ended with the previous process.
			}
		}
	}
	return c
}

// startRequest returns the request with key, and starts execute if there is none. Its instance is woken
// when execute returns.
func (c *crossDagHost) startRequest(key requestKey, isPrompt bool, execute func(context.Context, *asyncRequest) error) *asyncRequest {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if pending := c.requests[key]; pending != nil {
		return pending
	}
	ctx := c.interruptCtx
	pending := &asyncRequest{started: make(chan struct{}), done: make(chan struct{})}
	c.requests[key] = pending
	if isPrompt {
		ctx, pending.cancelPrompt = context.WithCancel(ctx)
	}
	c.goroutines.Go(func() {
		pending.err = execute(ctx, pending)
		close(pending.done)
		// This fails only if the run has ended.
		_ = c.loop.Edit(c.ctx, c.record.ID, func(run *engine.Run, now time.Time) error {
			run.WakeDeferred(key.instance, now)
			return nil
		})
	})
	return pending
}

func (c *crossDagHost) cancelPrompt(key requestKey) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if pending := c.requests[key]; pending != nil && pending.cancelPrompt != nil {
		pending.cancelPrompt()
		delete(c.requests, key)
	}
}

// close cancels the approval prompts, and waits for the child runs.
func (c *crossDagHost) close() {
	for key := range c.requests {
		c.cancelPrompt(key)
	}
	c.goroutines.Wait()
}

// crossDagClient is the action.CrossDagClient of one attempt.
type crossDagClient struct {
	*crossDagHost
	attempt engine.Attempt
	// generation is the engine.RepeatPosition.Generation of attempt.
	generation int
}

func (c crossDagClient) Trigger(ctx context.Context, run action.NewRun) (string, error) {
	id, triggeredBy := controller.GetChildRunID(&c.record, c.attempt.Key, c.generation)
	id = cmp.Or(run.RunID, id)
	pending := c.startRequest(requestKey{c.attempt.Key, run.Dag, id}, false, func(ctx context.Context, pending *asyncRequest) error {
		if c.req.ResolveDag == nil {
			return errors.New("cannot trigger a dag: RunRequest.ResolveDag is nil")
		}
		child, err := c.req.ResolveDag(run.Dag)
		if err != nil {
			return err
		}
		if previousRun, err := c.runner.Store.GetLatestRun(ctx, store.RunFilter{DagID: run.Dag, RunID: id}); err == nil {
			if err := controller.CheckChildRun(previousRun, triggeredBy); err != nil {
				return err
			}
			child.Resume = true
			if previousRun.Status.Done && previousRun.Status.State == engine.RunSuccess {
				return nil
			}
		}
		child.runID = id
		child.triggeredBy = triggeredBy
		child.Date = run.Date
		child.Params = run.Params
		child.Actions = c.req.Actions
		child.Parallelism = c.req.Parallelism
		child.Abort = c.req.Abort
		child.ResolveDag = c.req.ResolveDag
		child.PromptApproval = c.req.PromptApproval
		child.Observer = childObserver{c.req.Observer, run.Dag, sync.OnceFunc(func() { close(pending.started) })}
		_, err = c.runner.Run(ctx, child)
		return err
	})
	select {
	case <-pending.started:
	case <-pending.done:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	_, err := pending.pollResult()
	return id, err
}

// pollResult reports whether the request is done, and returns its error.
func (pending *asyncRequest) pollResult() (bool, error) {
	select {
	case <-pending.done:
		return true, pending.err
	default:
		return false, nil
	}
}

func (c crossDagClient) State(ctx context.Context, target action.Target) (string, error) {
	return controller.GetTargetState(ctx, c.runner.Store.Queries, target, false)
}

func (c crossDagClient) Ask(_ context.Context, question action.Question) (*action.Answer, error) {
	if c.req.PromptApproval == nil {
		return nil, action.ErrNoApprover
	}
	attempt := c.attempt
	pending := c.startRequest(requestKey{instance: attempt.Key}, true, func(ctx context.Context, pending *asyncRequest) (err error) {
		approval := controller.NewApproval(&c.record, attempt, question, c.runner.Clock.Now())
		if pending.answer, err = c.req.PromptApproval(ctx, attempt.Key, question); err != nil {
			return err
		}
		approval.SetAnswer(pending.answer, c.runner.Clock.Now())
		pending.answer = *approval.GetAnswer()
		return c.runner.Store.Write(ctx, func(tx *store.Tx) error { return tx.PutApproval(approval) })
	})
	// An interrupt cancels the prompt, which is shown again when the run is resumed.
	if isDone, err := pending.pollResult(); !isDone || errors.Is(err, context.Canceled) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &pending.answer, nil
}

// childObserver forwards the log lines and failures of a child run to the Observer of its parent run.
type childObserver struct {
	parent Observer
	dagID  string
	// onRecorded is called once the store no longer has the state of an earlier round.
	onRecorded func()
}

func (o childObserver) Began(*store.Run, iter.Seq[engine.Instance]) {}

func (o childObserver) Recorded(update scheduler.Update) {
	o.onRecorded()
	for _, try := range update.Ended {
		if try.State == engine.Failed {
			o.Logged(try.Key, fmt.Appendf(nil, "try %d failed: %s", try.Try, try.Message))
		}
	}
}

func (o childObserver) Logged(key engine.Key, line []byte) {
	key.Task = o.dagID + "/" + key.Task
	if o.parent != nil {
		o.parent.Logged(key, line)
	}
}
