package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// Context is the run context that every expression of a try can read. JSON encoding preserves its value
// types. Store it in a named field, since embedding would promote its MarshalJSON.
type Context struct {
	DagID     string `json:"dag_id"`
	RunID     string `json:"run_id"`
	RunType   string `json:"run_type"`
	TaskID    string `json:"task_id,omitempty"`
	TryNumber int    `json:"try_number"`
	// Iteration is zero outside a loop. GroupRetryCount is zero unless a group that contains the task was retried.
	Iteration       int `json:"iteration,omitempty"`
	GroupRetryCount int `json:"group_retry_count,omitempty"`
	// MapIndex is -1 unless the task is mapped.
	MapIndex      int       `json:"map_index"`
	LogicalDate   time.Time `json:"logical_date"`
	IntervalStart time.Time `json:"data_interval_start"`
	IntervalEnd   time.Time `json:"data_interval_end"`
	// Partition is the name of the run's partition, and PartitionKey its key. Either may be empty.
	Partition    string `json:"partition,omitempty"`
	PartitionKey string `json:"partition_key,omitempty"`
	// Timezone is the dag's timezone. Expressions receive every time in it.
	Timezone string `json:"timezone"`
	IsLatest bool   `json:"is_latest,omitempty"`
	// Params is the result of the function Params.
	Params  map[string]value.Value `json:"-"`
	Events  []Event                `json:"events,omitempty"`
	Failure *Failure               `json:"failure,omitempty"`
	// RunURL is empty unless the server has a public URL.
	RunURL string `json:"run_url,omitempty"`
	// RunDir and DagDir are set by the worker, to paths on its machine.
	RunDir string `json:"-"`
	DagDir string `json:"-"`
	// TraceParent is the W3C traceparent of the try's span, or empty unless traces are exported.
	TraceParent string `json:"traceparent,omitempty"`
	// RunState is set once the run has ended.
	RunState string `json:"run_state,omitempty"`
}

// Event is an update of an asset that started a run.
type Event struct {
	Asset string    `json:"asset"`
	Time  time.Time `json:"time"`
	// Partition is empty for an asset without partitions. LogicalDate may be zero.
	Partition   string    `json:"partition,omitempty"`
	LogicalDate time.Time `json:"logical_date,omitzero"`
	// DagID, RunID and TaskID are empty for an event that no task produced.
	DagID  string          `json:"dag_id,omitempty"`
	RunID  string          `json:"run_id,omitempty"`
	TaskID string          `json:"task_id,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
}

// Failure describes the task failure that triggered a hook.
type Failure struct {
	TaskID  string `json:"task_id"`
	Error   string `json:"error"`
	LogTail string `json:"log_tail"`
	LogURL  string `json:"log_url,omitempty"`
	// IsResumable is set if the try was lost, and another try follows it.
	IsResumable bool              `json:"is_resumable,omitempty"`
	Details     ir.FailureDetails `json:"details,omitzero"`
}

// plainContext is a Context without its methods.
type plainContext Context

// wireContext encodes params as constant expressions, which distinguish a time from a string.
type wireContext struct {
	plainContext
	Params map[string]ir.Expr `json:"params,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (c Context) MarshalJSON() ([]byte, error) {
	wire := wireContext{plainContext(c), make(map[string]ir.Expr, len(c.Params))}
	for name, v := range c.Params {
		wire.Params[name] = ConstExpr(v)
	}
	return json.Marshal(wire)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Context) UnmarshalJSON(data []byte) (err error) {
	var wire wireContext
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	*c = Context(wire.plainContext)
	env := Env{Context: Context{Timezone: c.Timezone}}
	if len(wire.Params) > 0 {
		c.Params = make(map[string]value.Value, len(wire.Params))
	}
	for name, constant := range wire.Params {
		if c.Params[name], err = env.Eval(constant); err != nil {
			return fmt.Errorf("param `%s`: %w", name, err)
		}
	}
	return nil
}

// Location returns the dag's timezone.
func (c *Context) Location() (*time.Location, error) { return timetable.Location(c.Timezone) }

// Values returns the value of each element of Names, of `params`, and in a loop of `iteration`.
func (c *Context) Values() (map[string]value.Value, error) {
	loc, err := c.Location()
	if err != nil {
		return nil, err
	}
	values := map[string]value.Value{"params": c.Params}
	if c.Iteration > 0 {
		values[IterationVariable] = c.Iteration
	}
	for _, name := range Names() {
		if values[name.Name], err = name.read(c, loc); err != nil && !errors.Is(err, errOutsideTry) {
			return nil, err
		}
	}
	return values, nil
}
