package request

import (
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/worker"
)

// GetActivity queries the scheduler's current activity.
type GetActivity struct{ withReply[Activity] }

var _ = register[GetActivity]()

// Declare implements Request.
func (GetActivity) Declare() Declaration {
	return Declaration{Kind: "GetActivity", Operation: auth.ReadServer, IsReadOnly: true}
}

// Activity is a snapshot of the scheduler. It is zero if no scheduler is running.
type Activity struct {
	// Scheduling is true once the dag directory is loaded and runs are being started.
	Scheduling bool `json:"scheduling"`
	// Since is when scheduling started, and Now the time of the snapshot.
	Since time.Time `json:"since,omitzero"`
	Now   time.Time `json:"now,omitzero"`
	// Runs counts the runs in progress, Running the tries that execute, and
	// Waiting the tasks that are ready and wait for a slot.
	Runs        int `json:"runs"`
	Running     int `json:"running"`
	Waiting     int `json:"waiting"`
	Parallelism int `json:"parallelism"`
	// Pools contains the pools that tasks have requested, whether or not they exist.
	Pools map[string]PoolUsage `json:"pools,omitempty"`
	// RunsEnded and TriesEnded count by state, starting at Since.
	RunsEnded  map[string]int64 `json:"runs_ended,omitempty"`
	TriesEnded map[string]int64 `json:"tries_ended,omitempty"`
	// FailingWatchers counts the watchers whose latest poke has failed.
	FailingWatchers int `json:"failing_watchers,omitempty"`
	// Cluster is nil unless tasks go to workers.
	Cluster *Cluster `json:"cluster,omitempty"`
	// Problems is empty if the scheduler is healthy.
	Problems []Problem `json:"problems,omitempty"`
}

// PoolUsage counts the slots that tasks hold, and those that they wait for.
type PoolUsage struct {
	Running int `json:"running_slots"`
	Waiting int `json:"waiting_slots"`
}

// GetBlockReason queries what blocks a task that is ready or whose run is queued, or which worker executes a running
// task. The reply is a sentence without its subject, the task's name.
type GetBlockReason struct {
	withReply[string]
	RunRef
	Key engine.Key `json:"key"`
}

var _ = register[GetBlockReason]()

// Declare implements Request.
func (r GetBlockReason) Declare() Declaration {
	return Declaration{Kind: "GetHold", Operation: auth.Read, IsReadOnly: true}.withResources(auth.DagResource, r.DagID)
}

// GetReason queries why a task of an active run is in its state. The reply is zero if there is no such task.
type GetReason struct {
	withReply[Explanation]
	RunRef
	Key engine.Key `json:"key"`
}

var _ = register[GetReason]()

// Declare implements Request.
func (r GetReason) Declare() Declaration {
	return Declaration{Kind: "GetReason", Operation: auth.Read, IsReadOnly: true}.withResources(auth.DagResource, r.DagID)
}

// Explanation is a task's state, and a sentence that explains it.
type Explanation struct {
	State engine.State `json:"state,omitempty"`
	Text  string       `json:"text,omitempty"`
}

// GetRendering queries the rendered inputs and keys of an executing try.
type GetRendering struct {
	withReply[worker.Rendering]
	RunRef
	Key engine.Key `json:"key"`
}

var _ = register[GetRendering]()

// Declare implements Request.
func (r GetRendering) Declare() Declaration {
	return Declaration{Kind: "GetRendering", Operation: auth.Read, IsReadOnly: true}.withResources(auth.DagResource, r.DagID)
}
