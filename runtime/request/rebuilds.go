package request

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/stdlib/partition"
)

// PartitionRange selects partitions of an asset.
type PartitionRange struct {
	// From and To are inclusive. Each is a date or a time in the asset's timezone, or the name of a period.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Keys is empty for all keys.
	Keys []string `json:"keys,omitempty"`
}

// ParseBounds returns the interval [from, to) of r in scheme. The time of an empty bound is zero.
func (r PartitionRange) ParseBounds(scheme *partition.Scheme) (from, to time.Time, err error) {
	if r.From != "" {
		if from, _, err = scheme.ParseBound(r.From); err != nil {
			return from, to, errcode.Invalid("from", "%v", err)
		}
	}
	if r.To != "" {
		if _, to, err = scheme.ParseBound(r.To); err != nil {
			return from, to, errcode.Invalid("to", "%v", err)
		}
		if !to.After(from) {
			return from, to, errcode.Invalid("to", "the range ends at %s, before its start at %s", r.To, r.From)
		}
	}
	return from, to, nil
}

// Rebuild runs the dags that produce some partitions of an asset, in lineage order. A dag is part of one unfinished
// rebuild at a time.
type Rebuild struct {
	withReply[RebuildPlan]
	URI string `json:"uri"`
	// PartitionRange needs both bounds if the asset is partitioned by time.
	PartitionRange
	// Upstream adds the partitions that these depend on, and Downstream those that depend on these.
	Upstream   bool `json:"upstream,omitempty"`
	Downstream bool `json:"downstream,omitempty"`
	// MaxActiveRuns bounds its runs of each dag, within the dag's own limit. Zero is 10.
	MaxActiveRuns int  `json:"max_active_runs,omitempty"`
	DryRun        bool `json:"dry_run,omitempty"`
	// ExpectedPlan, unless it is empty, is the RebuildPlan.Hash that the plan must have.
	ExpectedPlan string `json:"expected_plan,omitempty"`
}

var _ = register[Rebuild]()

// Declare implements Request.
func (r Rebuild) Declare() Declaration {
	return newAudited("Rebuild", auth.CreateRebuild, auth.Target{Detail: fmt.Sprintf("%s from %q to %q", r.URI, r.From, r.To)})
}

// RebuildPlan is what a rebuild runs.
type RebuildPlan struct {
	// ID is zero for a dry run.
	ID int64 `json:"id,omitempty"`
	// Runs is in lineage order.
	Runs []PlannedRun `json:"runs"`
	// OtherConsumers contains the dags outside the rebuild that are scheduled on an asset that it updates.
	OtherConsumers []string `json:"other_consumers"`
}

// Hash returns a digest of the planned runs.
func (p RebuildPlan) Hash() string {
	digest := sha256.New()
	for _, run := range p.Runs {
		fmt.Fprintf(digest, "%q %q %d\n", run.DagID, run.Partition, run.LogicalDate.UnixMicro())
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// PlannedRun is one run of a RebuildPlan.
type PlannedRun struct {
	DagID string `json:"dag_id"`
	// Partition is empty if the dag is not partitioned, and LogicalDate zero if it is partitioned only by key.
	Partition   string    `json:"partition,omitempty"`
	LogicalDate time.Time `json:"logical_date,omitzero"`
}

// PauseRebuild stops a rebuild from starting more runs, or resumes it.
type PauseRebuild struct {
	withReply[Done]
	ID     int64 `json:"id"`
	Paused bool  `json:"paused"`
}

var _ = register[PauseRebuild]()

// Declare implements Request.
func (r PauseRebuild) Declare() Declaration {
	target := auth.Target{Name: strconv.FormatInt(r.ID, 10), Detail: fmt.Sprint("paused: ", r.Paused)}
	return newAudited("PauseRebuild", auth.PauseRebuild, target)
}

// CancelRebuild cancels the runs of a rebuild that are in progress, and starts no more.
type CancelRebuild struct {
	withReply[Done]
	ID int64 `json:"id"`
}

var _ = register[CancelRebuild]()

// Declare implements Request.
func (r CancelRebuild) Declare() Declaration {
	return newAudited("CancelRebuild", auth.CancelRebuild, auth.Target{Name: strconv.FormatInt(r.ID, 10)})
}
