package action

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
)

// The errors of a Runtime, which wraps them in a message for the user.
var (
	// ErrNotFound means that a connection or a variable does not exist.
	ErrNotFound = errors.New("not found")
	// ErrAlreadyExists means that something else has already created a run with the requested id.
	ErrAlreadyExists = errors.New("already exists")
	// ErrNotAllowed means that the task may not access a connection or a variable, which may or may not exist.
	ErrNotAllowed = errors.New("not allowed")
)

// Runtime is what a running try may request from dagc, and return to it besides its output. It is safe for
// concurrent use until Run returns.
type Runtime interface {
	// GetConnection returns a connection that Access allows. Its secrets are masked from then on.
	GetConnection(ctx context.Context, query ConnectionQuery) (conn.Connection, error)
	// GetVariable returns a variable that Access allows. A sensitive value is masked from then on.
	GetVariable(ctx context.Context, name string) (string, error)
	// ListVariables returns the sorted names of the stored variables that start with prefix and that Access allows.
	ListVariables(ctx context.Context, prefix string) ([]string, error)
	// SetVariable immediately stores a variable whose name matches `allow_vars`.
	SetVariable(ctx context.Context, name, text, description string) error
	// DeleteVariable immediately deletes a variable whose name matches `allow_vars`, if it exists.
	DeleteVariable(ctx context.Context, name string) error
	// AddSecret masks text from now on, in the log and in all that the try returns.
	AddSecret(text string)

	// ListXComs returns the matching XComs, ordered by logical date, latest first, and then by map index. They
	// include what this try has set. Another try's XComs become visible when it ends or defers.
	ListXComs(ctx context.Context, query XComQuery) ([]XCom, error)
	// SetXCom sets an XCom of this task instance to the JSON data. It is stored when Run returns, even
	// with an error. As in Airflow it survives a deferral, but not a retry, a clear or NotReady.
	SetXCom(key string, data json.RawMessage) error
	// DeleteXCom deletes an XCom of this task instance, if it exists.
	DeleteXCom(key string)
	// SetLink adds a link to the task's page. url must be http or https. It has the lifetime of an XCom.
	SetLink(name, url string) error

	// ListRuns returns the matching runs, ordered by logical date, latest first.
	ListRuns(ctx context.Context, query RunQuery) ([]RunInfo, error)
	// ListInstances returns the matching task instances, ordered as their runs, and then by task and map index.
	ListInstances(ctx context.Context, query InstanceQuery) ([]InstanceInfo, error)
	// ListTasks returns the tasks of the try's dag.
	ListTasks(ctx context.Context) ([]TaskInfo, error)
	// TriggerRun starts a run and returns its id. It succeeds if this task instance has already started that run.
	TriggerRun(ctx context.Context, request TriggerRequest) (runID string, err error)

	// Ask is CrossDagClient.Ask. A try has at most one question.
	Ask(ctx context.Context, question Question) (*Answer, error)

	// GetState returns the JSON value of key in the state of this task instance, or ErrNotFound.
	GetState(ctx context.Context, key string) (json.RawMessage, error)
	// ChangeState commits change before it returns. The state survives retries, but not a clear.
	ChangeState(ctx context.Context, change StateChange) error

	// ListAssetEvents returns the matching events of an asset.
	ListAssetEvents(ctx context.Context, query AssetEventQuery) ([]eval.Event, error)
	// AddAssetEvent records an event of the asset uri if the try succeeds. Consumers read the JSON extra, which may
	// be nil, as the event's output. For one of the task's `outlets`, it replaces the event with the task's output.
	AddAssetEvent(uri string, extra json.RawMessage) error
	// SetAssetPartitions replaces the partitions that a success updates in uri, if that is a partitioned outlet.
	SetAssetPartitions(uri string, names []string) error
	// SkipDownstream skips these downstream tasks, direct or not, if the try succeeds, whatever the task's role.
	SkipDownstream(taskIDs ...string) error
}

// StateChange sets Key to the JSON Value, or deletes it if Value is nil. If IsClear is set, it deletes every key.
type StateChange struct {
	Key     string
	Value   json.RawMessage `json:",omitempty"`
	IsClear bool
}

// ConnectionQuery identifies a connection.
type ConnectionQuery struct {
	ID string
	// IsNamedByCode is set if the task's code names the connection where dagc cannot read it, as in the default of an
	// operator's argument. That allows it on the scheduler's machine. The server does not trust a remote worker's
	// claim, so there it allows only an ID that ends in `_default`.
	IsNamedByCode bool
}

// ReturnValueKey is the key under which a task's output is read as an XCom. An XCom that is set under this key takes
// precedence, which lets a task without a declared output return a value to other tasks.
const ReturnValueKey = "return_value"

// XComQuery selects the XComs with one key of one task.
type XComQuery struct {
	// DagID and RunID default to those of the try.
	DagID, RunID string
	TaskID, Key  string
	// MapIndex is -1 for a task that is not mapped, and nil for all instances.
	MapIndex *int
	// IncludePriorRuns extends the query to earlier runs: it returns the XComs of the latest run that has any.
	IncludePriorRuns bool
}

// XCom is a value that a task instance has stored under a key.
type XCom struct {
	RunID    string
	MapIndex int
	Value    json.RawMessage
}

// RunQuery selects runs of one dag. An empty field matches every run.
type RunQuery struct {
	// DagID defaults to that of the try.
	DagID        string
	RunIDs       []string
	LogicalDates []time.Time
	// Before is an exclusive upper bound on the logical date.
	Before time.Time
	// States contains queued, running, success or failed.
	States []string
	// Limit is the maximum number of results. If it is zero, more than MaxQueryResults is an error.
	Limit int
}

// MaxQueryResults bounds the number of runs, instances or events that a query returns.
const MaxQueryResults = 100_000

// RunInfo describes a run. A time that has not occurred is zero.
type RunInfo struct {
	DagID, RunID, Type, State                       string
	LogicalDate, DataIntervalStart, DataIntervalEnd time.Time
	RunAfter, Started, Ended                        time.Time
}

// InstanceQuery selects task instances in the runs that match Runs. An empty field matches every instance.
type InstanceQuery struct {
	Runs    RunQuery
	TaskIDs []string
	// GroupID selects the tasks of a group and of its subgroups, in addition to TaskIDs.
	GroupID  string
	MapIndex *int
	States   []string
}

// InstanceInfo describes a task instance. MapIndex is -1 if it is not mapped.
type InstanceInfo struct {
	RunID, TaskID, State        string
	MapIndex, Try               int
	LogicalDate, Started, Ended time.Time
}

// TaskInfo describes a task of a dag.
type TaskInfo struct {
	ID, Group, Action string
	Role              ir.Role
	Upstream          []string
	// MappedBy is the id of the task itself or of a group if the task is mapped, and otherwise empty.
	MappedBy string
	// Constants contains the keys whose value is a constant string, if the task has the same action as the try.
	Constants map[string]string
}

// TriggerRequest describes a run to start.
type TriggerRequest struct {
	// RunID defaults to an id that is derived from the task instance.
	DagID, RunID string
	// LogicalDate is a time in RFC 3339, or empty for now.
	LogicalDate string
	// Params is a JSON object, or nil.
	Params json.RawMessage `json:",omitempty"`
}

// AssetEventQuery selects events of one asset, oldest first unless IsDescending.
type AssetEventQuery struct {
	URI string
	// After and Before are inclusive bounds, unless they are zero.
	After, Before time.Time
	IsDescending  bool
	// Limit is as in RunQuery.
	Limit int
}
