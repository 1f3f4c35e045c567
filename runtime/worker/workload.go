package worker

import (
	"context"
	"time"

	"dagc/runtime/bundle"
	"dagc/runtime/engine"
	"dagc/runtime/internal/mask"
	"dagc/runtime/logs"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// Workload is the complete input of one attempt. The worker does not modify it, so workloads may share tasks
// and values.
type Workload struct {
	// Key identifies the try's log, and its processes after a crash. The pokes of a sensor's try share one Key.
	Key  logs.Key
	Task *ir.Task
	// Dir is the absolute path of the task's working directory, or its location in a bundle.
	Dir string
	// Env is what the task's expressions read, apart from Args and Conns, which
	// the worker fills in.
	Env eval.Env
	// Conns contains the connections in Task.Needs that exist.
	Conns map[string]conn.Connection
	// Secrets contains the secrets inside Env's outputs, elements and events: the
	// Result.Secrets of the tasks that gave them.
	Secrets []string
	// RunMasker masks the secrets of the whole run in the log and the result. It is never exposed to the task or
	// sent to a remote worker.
	RunMasker mask.Masker `json:"-"`
	// DownstreamIDs contains the ids of a branch's direct downstream tasks. A choice that
	// is none of them is masked, since the engine's error will quote it.
	DownstreamIDs []string
	// WillRetry is as in action.Try.
	WillRetry bool
	// FailedTries is the number of preceding tries whose checkpoints this one reads.
	FailedTries int
	// FirstPokeTime is when the try began, if this is not its first poke.
	FirstPokeTime time.Time
	// Suspension is the Result.Suspension of the try's previous attempt, or nil. WaitDeadline is when a sensor stops
	// waiting for its trigger, or zero.
	Suspension   *Suspension
	WaitDeadline time.Time
	// MaxLogBytes is the size beyond which only the end of the try's log is kept, or
	// zero for DefaultMaxLogBytes. LogBytes is the size that earlier pokes have given it.
	MaxLogBytes, LogBytes int64

	// Cache, if it is not nil, is queried for a task that sets `cache`.
	Cache Cache `json:"-"`
	// Bundles, if it is not nil, replaces Config.Bundles.
	Bundles bundle.Source `json:"-"`
	// CrossDag, if it is not nil, serves the task's cross-dag and approval requests.
	CrossDag action.CrossDagClient `json:"-"`
	// Runtime, if it is not nil, serves the requests of an action that sets Access. See RestrictRuntime.
	Runtime RuntimeServer `json:"-"`
	// LiveLog, if it is not nil, is called with each masked log line, without its newline. A very long line is
	// split. Calls for one workload do not overlap, and must not retain the slice.
	LiveLog func(line []byte) `json:"-"`
	// OnRendered, if it is not nil, is called before the action runs.
	OnRendered func(Rendering) `json:"-"`
}

// Result is the outcome of an attempt. All of its text is masked, except the output and the lists of
// secrets.
type Result struct {
	// Outcome is TimedOut or Stopped if the attempt was killed, and never Lost.
	Outcome engine.Outcome
	// Message is the error, or why the task is skipped or waits.
	Message string
	// FailureDetails classifies a failure.
	FailureDetails ir.FailureDetails `json:",omitzero"`
	// NotBefore, Deadline, Choice and Halt are as in engine.Report.
	NotBefore, Deadline time.Time
	Choice              []string
	Halt                bool

	// Suspension, for NotReady and Defer, is passed to the try's next attempt. It is not masked, and may be nil.
	Suspension *Suspension `json:",omitempty"`

	// Output has the task's declared type. JSON is its stored form, and nil if
	// nothing is to be stored.
	Output value.Value `json:"-"`
	JSON   []byte
	// Secrets contains the secrets inside the output. If there are any, the output
	// must be stored encrypted, shown through mask.New(Secrets...), and read only
	// by workloads that list them.
	Secrets []string

	// Partitions is the value of the task's `outlet_partition`.
	Partitions []string `json:",omitempty"`

	// Effects is nil unless an action that sets Access has run. It is not masked.
	Effects *Effects `json:",omitempty"`

	// DerivedSecrets contains the text that the task's expressions computed from secrets, and the secrets that it
	// obtained at run time, for masking in other tasks.
	DerivedSecrets []string `json:",omitempty"`

	// CacheKey is set when a success is to be cached under it, and Cached on a cache hit.
	CacheKey string
	Cached   bool

	Rendering Rendering
	// LogTail contains the last lines that an attempt that did not succeed logged.
	LogTail string
}

// Report converts the result to the engine's report for attempt.
func (r *Result) Report(attempt engine.Attempt) engine.Report {
	return engine.Report{
		Attempt: attempt, Outcome: r.Outcome, Message: r.Message, FailureDetails: r.FailureDetails,
		NotBefore: r.NotBefore, Deadline: r.Deadline, Choice: r.Choice, Halt: r.Halt,
	}
}

// Rendering contains a task's evaluated keys, for display. Each text is masked and truncated to
// MaxRenderedBytes.
type Rendering struct {
	Label string `json:"label,omitempty"`
	// Args contains the task's parameters in their declared order, and Fields the
	// keys that it sets, the action's own first.
	Args   []Rendered `json:"args,omitempty"`
	Fields []Rendered `json:"fields,omitempty"`
}

// Rendered is one key or parameter.
type Rendered struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Cache stores the successful results of one task.
type Cache interface {
	// Lookup returns the latest entry with key, regardless of age. Otherwise it returns the task's latest entry,
	// which explains the miss and needs no output, or nil.
	Lookup(ctx context.Context, key string) (*CacheEntry, error)
}

// CacheEntry is a success whose Result had a CacheKey.
type CacheEntry struct {
	Key   string
	RunID string
	At    time.Time
	// IsBypassed is set if the run is part of a rebuild, which reuses no result.
	IsBypassed bool
	// JSON, Secrets, Choice and Halt are as in the Result.
	JSON    []byte
	Secrets []string
	Choice  []string
	Halt    bool
}
