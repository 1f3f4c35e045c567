package request

import "dagc/runtime/auth"

// ResetSchedule deletes a dag's scheduled runs that are not due yet, which a wrong clock has created, and
// moves its schedule back to the present. The reply is the number of those runs.
type ResetSchedule struct {
	withReply[int]
	DagID string `json:"dag_id"`
	// DryRun only counts the runs.
	DryRun bool `json:"dry_run,omitempty"`
}

var _ = register[ResetSchedule]()

// Declare implements Request.
func (r ResetSchedule) Declare() Declaration {
	return newAudited("ResetSchedule", auth.ResetSchedule, auth.Target{DagID: r.DagID})
}
