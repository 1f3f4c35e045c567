package executor

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/engine"
	"dagc/runtime/internal/mask"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/logs"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// maxMessageBytes limits the failure message in a worker's report.
const maxMessageBytes = 64 << 10

// attempt is the state of an attempt that is queued or claimed.
type attempt struct {
	id, queue string
	work      *scheduler.Work
	done      scheduler.Done
	// recorded is closed once the attempt's result is committed.
	recorded chan struct{}
	// claim is nil until one is recorded. It changes under mu.
	claim atomic.Pointer[store.Claim]
	// slotReuse is set, before the attempt is finished, if its report asks for another attempt.
	slotReuse atomic.Pointer[slotReuse]

	mu sync.Mutex
	// deadline is when to repeat the offer or, once the attempt is claimed, when its lease expires.
	deadline             time.Time
	isStopping, hasEnded bool
	// callbackStops cancels the pending callbacks of the attempt when it ends.
	callbackStops []func() bool

	// logMu is held while appending to the log.
	logMu sync.Mutex
	// logBuffer is nil if the size of the stored log must be read first. It is guarded by logMu.
	logBuffer *logBuffer
	// diskFull contains the error of the write that the disk had no space for. Later text is dropped.
	diskFull atomic.Pointer[error]
}

// getMember returns the worker that a claim of the attempt names.
func (a *attempt) getMember(claim *store.Claim) protocol.Member {
	return protocol.Member{Name: claim.Worker, Queue: a.queue, Process: claim.Process}
}

// finish passes the attempt's first result to the scheduler. The caller must hold a.mu.
func (a *attempt) finish(result worker.Result, err error) {
	if !a.hasEnded {
		a.hasEnded = true
		for _, stop := range a.callbackStops {
			stop()
		}
		a.done(result, err)
	}
}

// stopOnFinish calls each of stops when the attempt ends, or now if it has ended. The caller must hold a.mu.
func (a *attempt) stopOnFinish(stops ...func() bool) {
	if !a.hasEnded {
		a.callbackStops = append(a.callbackStops, stops...)
		return
	}
	for _, stop := range stops {
		stop()
	}
}

// markLost finishes the attempt as lost after lease has expired. The caller must hold a.mu.
func (a *attempt) markLost(lease time.Duration) {
	message := fmt.Sprintf("the worker %s has sent no heartbeat for %s", a.claim.Load().Worker, ir.Duration(lease))
	a.finish(worker.Result{Outcome: engine.Lost, Message: message}, nil)
}

// stop finishes an unclaimed attempt, and asks the worker to stop a claimed one.
func (a *attempt) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.isStopping = true
	if a.claim.Load() == nil {
		a.finish(worker.Result{Outcome: engine.Stopped, Message: "stopped"}, nil)
	}
}

// abandon leaves an attempt to the next scheduler, since this one is ending.
func (a *attempt) abandon(cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finish(worker.Result{}, cause)
}

// appendLog masks the new part of chunk and appends it to the log. isLast marks the attempt's final chunk. On a full
// disk it stops the attempt instead.
func (a *attempt) appendLog(logStore logs.Store, chunk protocol.Chunk, isLast bool) error {
	a.logMu.Lock()
	defer a.logMu.Unlock()
	if len(chunk.Text) == 0 && a.logBuffer == nil || a.diskFull.Load() != nil {
		return nil
	}
	if a.logBuffer == nil {
		size, err := logs.GetSize(logStore, a.work.Key)
		if err != nil {
			return err
		}
		a.logBuffer = newLogBuffer(a.work.RunMasker, size-a.claim.Load().LogStart)
	}
	a.logBuffer.add(chunk, isLast)
	if a.logBuffer.masked.Len() == 0 {
		return nil
	}
	err := logs.AppendText(logStore, a.work.Key, a.logBuffer.masked.Bytes())
	if err == nil {
		a.logBuffer.masked.Reset()
	} else if a.work.RunMasker.IsEmpty() {
		// A commit may succeed despite its error. The size of the stored log shows what the retransmission must add.
		a.logBuffer = nil
	}
	if !logs.IsDiskFull(err) {
		return err
	}
	a.diskFull.Store(&err)
	a.stop()
	return nil
}

// appendBlock stores chunk, which needs no masking, without decompressing it. It does nothing and returns false
// unless chunk is known to start at the end of the stored log.
func (a *attempt) appendBlock(sink logs.BlockSink, chunk *protocol.CompressedChunk) (isNext bool, _ error) {
	a.logMu.Lock()
	defer a.logMu.Unlock()
	size, err := chunk.Block.GetTextSize()
	if err != nil || a.logBuffer == nil || a.logBuffer.receivedBytes != chunk.Offset {
		return false, nil //nolint:nilerr // Decompressing the chunk reports the error.
	}
	a.logBuffer.receivedBytes += int64(size)
	if err = sink.AppendBlock(a.work.Key, chunk.Block); err != nil {
		a.logBuffer = nil // The commit may have succeeded.
	}
	return true, err
}

// validateResult sanitizes a worker's untrusted result for the scheduler.
func (a *attempt) validateResult(result worker.Result) worker.Result {
	if cause := a.diskFull.Load(); cause != nil && result.Outcome != engine.Fatal {
		return worker.NewLogFailure(result.Rendering, *cause)
	}
	result.Message = result.Message[:min(len(result.Message), maxMessageBytes)]
	if a.work.Task.Cache == 0 {
		result.CacheKey = ""
		result.Cached = false
	}
	var err error
	switch {
	case result.Outcome < engine.Succeeded || result.Outcome > engine.Lost,
		result.Outcome == engine.Defer && result.Suspension.GetPhase() == "",
		result.Outcome == engine.NotReady && result.Suspension.GetPhase() != "",
		result.Outcome == engine.NotReady && a.work.Task.Sensor == nil && result.Suspension == nil:
		err = fmt.Errorf("the task cannot have the outcome %d", result.Outcome)
	case result.Outcome != engine.Succeeded || a.work.Task.Output == nil:
		result.JSON = nil
	default:
		result.Output, err = a.decodeOutput(result.JSON)
	}
	if err = cmp.Or(err, result.Effects.Validate()); err != nil {
		return worker.Result{Outcome: engine.Errored, Message: "invalid report from the worker: " + mask.New(result.Secrets...).String(err.Error())}
	}
	return result
}

func (a *attempt) decodeOutput(data []byte) (value.Value, error) {
	if len(data) > ir.MaxOutputBytes {
		return nil, fmt.Errorf("the output is over %d MiB", ir.MaxOutputBytes>>20)
	}
	loc, err := a.work.Env.Context.Location()
	if err != nil {
		return nil, err
	}
	output, err := value.FromJSON(data)
	if err != nil {
		return nil, err
	}
	return value.Convert(output, a.work.Task.Output, loc)
}
