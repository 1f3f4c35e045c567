package action

import (
	"encoding/json"
	"io"
	"path/filepath"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// Try is the input of one execution of an action.
type Try struct {
	Task *ir.Task
	// Fields contains the action's evaluated keys, with defaults applied. A key that is unset or nil, and has no
	// default, is absent. The methods of Try return a key as its Go type, or that type's zero value if it is
	// absent.
	Fields map[string]value.Value
	// Args holds the task's parameters.
	Args map[string]value.Value
	// Output is the required result type: the declared one, or else the one that the task's role requires. It is
	// nil if the result is unused.
	Output *ir.Type
	// CheckOutput returns the error with which the try would fail if Run returned result. An action that can still
	// undo its effects, as by rolling back a transaction, calls it before it commits them.
	CheckOutput func(result value.Value) error
	// EvaluateCallback returns the value of a key of the Callback form, which must be set, for one value of `reply`.
	EvaluateCallback func(key string, reply value.Value) (value.Value, error)
	// Context is the run's context, as expressions see it.
	Context *eval.Context
	// Location is the dag's timezone.
	Location *time.Location
	// Conns holds the connections that the task names and that exist.
	Conns map[string]conn.Connection
	// Now is the start time of this call of Run. FirstPokeTime is the start time of the try, which is earlier
	// for a sensor that has been poked before.
	Now, FirstPokeTime time.Time
	// Continuation is that of the Deferred or NotReady that this try last returned, or nil.
	Continuation json.RawMessage
	// TriggerResult is nil unless this call of Run follows the wait for a trigger.
	TriggerResult *TriggerResult
	// WillRetry is set if the task has a retry left for an ordinary failure of this try.
	WillRetry bool
	// Dir is the base directory of relative paths.
	Dir string
	// BundleDir is the root of the read-only bundle that contains Dir, or empty.
	BundleDir string
	// Log is the try's log. Secrets written to it are masked.
	Log io.Writer
	// Mask returns text with the try's secrets masked. Errors are always masked, so it is needed only for text
	// that is about to be truncated or re-encoded.
	Mask func(text string) string
	// AddSecret masks text in Mask, in errors and in the output from now on. It does not apply to Log.
	AddSecret func(text string)
	// Processes runs programs on behalf of the try.
	Processes Processes
	// Checkpoint outlives the try.
	Checkpoint Checkpoint
	// RunShared runs a program on behalf of many tries.
	RunShared RunSharedFunc
	// CrossDag is nil if no scheduler is available.
	CrossDag CrossDagClient
	// Runtime serves the requests of the running try, and collects its XComs, links and asset events. It is
	// nil unless the action sets Access.
	Runtime Runtime
}

// Has reports whether a key has a value.
func (t *Try) Has(key string) bool { return t.Fields[key] != nil }

// String returns a key that is a string, an enum or a secret, or has the
// Verbatim or Connection form.
func (t *Try) String(key string) string { return t.getField[string](key) }

// Bool returns a key that is a bool.
func (t *Try) Bool(key string) bool { return t.getField[bool](key) }

// Time returns a key that is a time.
func (t *Try) Time(key string) time.Time { return t.getField[time.Time](key) }

// Duration returns a key that is a duration.
func (t *Try) Duration(key string) time.Duration { return t.getField[time.Duration](key) }

// Template returns a key of the Script or URLTemplate form.
func (t *Try) Template(key string) value.Template { return t.getField[value.Template](key) }

// Words returns a key of the Words form, or one that is a list of strings.
func (t *Try) Words(key string) []string {
	var arguments []string
	for _, argument := range t.getField[[]value.Value](key) {
		arguments = append(arguments, argument.(string))
	}
	return arguments
}

// Pairs returns a key of the Pairs form, or one that is a map of strings.
func (t *Try) Pairs(key string) map[string]string {
	entries := t.getField[map[string]value.Value](key)
	pairs := make(map[string]string, len(entries))
	for name, text := range entries {
		pairs[name] = text.(string)
	}
	return pairs
}

// getField returns the value of key. It panics if the value is not a T, which is a bug in the action.
func (t *Try) getField[T any](key string) (v T) {
	if !t.Has(key) {
		return v
	}
	return t.Fields[key].(T)
}

// Path resolves path relative to t.Dir, unless it is absolute.
func (t *Try) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(t.Dir, path)
}

// ContainsSecret reports whether text has one of the try's secrets in it.
func (t *Try) ContainsSecret(text string) bool { return t.Mask(text) != text }

// IsSensor reports whether this call of Run is a sensor's poke.
func (t *Try) IsSensor() bool { return t.Task.Role == ir.RoleSensor }

// RawOutput is the unparsed result of a process. The worker parses it according to the required result type:
// verbatim for a string, and otherwise as JSON.
type RawOutput string
