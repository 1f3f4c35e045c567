package request

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"dagc/runtime/auth"
)

// Reprocess selects which of the dates that already have a run a backfill runs again.
type Reprocess string

// The choices. An empty one is ReprocessNone.
const (
	ReprocessNone      Reprocess = "none"
	ReprocessFailed    Reprocess = "failed"
	ReprocessCompleted Reprocess = "completed" // those that failed or succeeded
)

// Backfill queues a run for each tick of a dag's schedule in a range that is
// already due. No date gets a second run. A dag has one unfinished backfill at a time.
type Backfill struct {
	withReply[BackfillPlan]
	DagID string `json:"dag_id"`
	// From and To are dates or times, both inclusive, in the dag's timezone.
	From string `json:"from_date"`
	To   string `json:"to_date"`
	// MaxActiveRuns bounds its runs, within the dag's own limit. Zero is 10.
	MaxActiveRuns int             `json:"max_active_runs,omitempty"`
	Reprocess     Reprocess       `json:"reprocess_behavior,omitempty"`
	Backwards     bool            `json:"run_backwards,omitempty"`
	Params        json.RawMessage `json:"params,omitempty"`
	DryRun        bool            `json:"dry_run,omitempty"`
	// Expected makes the request conditional.
	Expected Precondition `json:"expected,omitzero"`
}

var _ = register[Backfill]()

// Declare implements Request.
func (r Backfill) Declare() Declaration {
	return newAudited("Backfill", auth.CreateBackfill, auth.Target{DagID: r.DagID, Detail: r.From + " to " + r.To})
}

// BackfillPlan is what a backfill runs.
type BackfillPlan struct {
	// ID is zero for a dry run.
	ID int64 `json:"id,omitempty"`
	// Dates contains the logical dates, in the order in which they start.
	Dates []time.Time `json:"dates"`
	// Kept counts the dates whose runs are left as they are.
	Kept int `json:"kept"`
}

// PauseBackfill stops a backfill from starting more runs, or resumes it.
type PauseBackfill struct {
	withReply[Done]
	ID     int64 `json:"id"`
	Paused bool  `json:"paused"`
}

var _ = register[PauseBackfill]()

// Declare implements Request.
func (r PauseBackfill) Declare() Declaration {
	target := auth.Target{Name: strconv.FormatInt(r.ID, 10), Detail: fmt.Sprint("paused: ", r.Paused)}
	return newAudited("PauseBackfill", auth.PauseBackfill, target).withResources(auth.BackfillResource, target.Name)
}

// CancelBackfill cancels every run of a backfill that has not ended.
type CancelBackfill struct {
	withReply[Done]
	ID int64 `json:"id"`
}

var _ = register[CancelBackfill]()

// Declare implements Request.
func (r CancelBackfill) Declare() Declaration {
	target := auth.Target{Name: strconv.FormatInt(r.ID, 10)}
	return newAudited("CancelBackfill", auth.CancelBackfill, target).withResources(auth.BackfillResource, target.Name)
}
