package worker

import (
	"context"

	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
)

// RuntimeServer is the scheduler's side of action.Runtime, for one attempt. Each method is idempotent, and has one
// argument and one result, which survive JSON, so that a remote worker can call it. It is safe for concurrent use.
type RuntimeServer interface {
	GetConnection(ctx context.Context, query action.ConnectionQuery) (conn.Connection, error)
	GetVariable(ctx context.Context, name string) (string, error)
	ListVariables(ctx context.Context, prefix string) ([]string, error)
	ChangeVariable(ctx context.Context, change VariableChange) (struct{}, error)
	ListXComs(ctx context.Context, query action.XComQuery) (Unsealed[action.XCom], error)
	ListRuns(ctx context.Context, query action.RunQuery) ([]action.RunInfo, error)
	ListInstances(ctx context.Context, query action.InstanceQuery) ([]action.InstanceInfo, error)
	ListTasks(ctx context.Context, _ struct{}) ([]action.TaskInfo, error)
	TriggerRun(ctx context.Context, request action.TriggerRequest) (string, error)
	Ask(ctx context.Context, question action.Question) (*action.Answer, error)
	GetState(ctx context.Context, key string) (StateEntry, error)
	ChangeState(ctx context.Context, entry StateEntry) (struct{}, error)
	ListAssetEvents(ctx context.Context, query action.AssetEventQuery) (Unsealed[eval.Event], error)
}

// VariableChange sets or deletes a variable.
type VariableChange struct {
	Name, Text, Description string
	IsDelete                bool
}

// StateEntry is a change to the state of a task instance, and the secrets inside its value.
type StateEntry struct {
	action.StateChange
	Secrets []string
}

// MaxStateBytes bounds the key and the value of a StateEntry.
const MaxStateBytes = 1 << 20

// Unsealed contains stored values, and the secrets inside them.
type Unsealed[T any] struct {
	Items   []T
	Secrets []string
}

// MaxVariableBytes bounds the texts of a VariableChange. The vault stores no variable that is larger.
const MaxVariableBytes = 1 << 20
