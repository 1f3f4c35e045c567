package request

import (
	"dagc/runtime/auth"
	"dagc/runtime/engine"
)

// GetReasons queries why each of Keys, which belong to an active run, is in its state. The reply has a sentence for
// each key, or is empty if the run is not active.
type GetReasons struct {
	withReply[[]string]
	RunRef
	Keys []engine.Key `json:"keys"`
}

var _ = register[GetReasons]()

// Declare implements Request.
func (r GetReasons) Declare() Declaration {
	return Declaration{Kind: "GetReasons", Operation: auth.Read, IsReadOnly: true}.withResources(auth.DagResource, r.DagID)
}

// GetPoolTasks queries the tasks that use pools. Its reply describes every team.
type GetPoolTasks struct {
	withReply[PoolTasks]
	// Pool is the pool whose tasks are listed, or empty for none.
	Pool string `json:"pool,omitempty"`
}

var _ = register[GetPoolTasks]()

// Declare implements Request.
func (GetPoolTasks) Declare() Declaration {
	return Declaration{Kind: "GetPoolTasks", Operation: auth.ReadServer, IsReadOnly: true}
}

// MaxPoolTasks bounds each list of PoolTasks.
const MaxPoolTasks = 100

// PoolTasks describes the tasks that hold or wait for the slots of pools.
type PoolTasks struct {
	// WaitingCounts counts the waiting tasks by pool, whether or not that pool exists.
	WaitingCounts map[string]int `json:"waiting_counts"`
	// Holding and Waiting contain tasks of the requested pool, from the oldest runs.
	Holding []PoolTask `json:"holding,omitempty"`
	Waiting []PoolTask `json:"waiting,omitempty"`
}

// PoolTask is a task instance with the number of slots that it needs.
type PoolTask struct {
	RunRef
	// RunNumber is store.Run.ID.
	RunNumber int64      `json:"run_number"`
	Key       engine.Key `json:"key"`
	Slots     int        `json:"slots"`
}
