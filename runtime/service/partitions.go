package service

import (
	"context"
	"errors"

	"dagc/runtime/errcode"
	"dagc/runtime/internal/partitioninput"
	"dagc/runtime/store"
	"dagc/stdlib/partition"
)

// MissingInput lists the partitions of an asset that a partition of a dag waits for.
type MissingInput = partitioninput.Missing

// DagPartition is the scheduling state of one partition of a dag.
type DagPartition struct {
	Name string `json:"partition"`
	// State is store.PartitionWaiting, store.PartitionReady or store.PartitionStarted.
	State string `json:"state"`
	// Run is its latest run, or nil.
	Run     *Run           `json:"run"`
	Missing []MissingInput `json:"missing"`
	// Rebuild is the id of the rebuild that has yet to start its next run, or zero.
	Rebuild int64 `json:"rebuild,omitempty"`
}

// ListDagPartitions returns the partitions that match f, of the dag f.DagID. If f.Name is set, the result is that one
// partition, even if it has had no event.
func (q AssetQueries) ListDagPartitions(ctx context.Context, f store.DagPartitionFilter) (listing store.Listing[DagPartition], err error) {
	reader, err := q.newInputReader(ctx, f.DagID)
	if err != nil {
		return listing, err
	}
	var records store.Listing[store.DagPartition]
	if f.Name != "" {
		records, err = q.findDagPartition(ctx, reader.Scheme, f)
	} else if records.Items, err = q.svc.store.ListDagPartitions(ctx, f); err == nil {
		records.Total, err = q.svc.store.CountDagPartitions(ctx, f)
	}
	if err != nil {
		return listing, err
	}
	return convertListing(records, func(record *store.DagPartition) (DagPartition, error) {
		return q.describeDagPartition(ctx, reader, record)
	})
}

func (q AssetQueries) newInputReader(ctx context.Context, dagID string) (*partitioninput.Reader, error) {
	record, err := q.svc.store.GetDag(ctx, dagID)
	switch {
	case errors.Is(err, errcode.ErrNotFound):
		return nil, errcode.New(errcode.ErrNotFound, "there is no dag `%s`", dagID)
	case err != nil:
		return nil, err
	case record.Schedule.Partition == nil:
		return nil, errcode.New(errcode.ErrNotFound, "the runs of dag `%s` have no partition", dagID)
	}
	dag, err := q.svc.store.GetVersion(ctx, record.Version)
	if err != nil {
		return nil, err
	}
	return partitioninput.NewReader(q.svc.store.Queries, dag)
}

func (q AssetQueries) findDagPartition(ctx context.Context, scheme *partition.Scheme, f store.DagPartitionFilter) (records store.Listing[store.DagPartition], err error) {
	part, err := scheme.Parse(f.Name)
	if err != nil {
		return records, errcode.Invalid("partition_key", "%v", err)
	}
	record, err := q.svc.store.GetDagPartition(ctx, f.DagID, part.Name, part.Start)
	if record.State == "" {
		record.State = store.PartitionWaiting
	}
	if f.State == "" || f.State == record.State {
		records = store.Listing[store.DagPartition]{Items: []store.DagPartition{record}, Total: 1}
	}
	return records, err
}

func (q AssetQueries) describeDagPartition(ctx context.Context, reader *partitioninput.Reader, record *store.DagPartition) (DagPartition, error) {
	rebuild, err := q.svc.store.FindHoldingRebuild(ctx, record.DagID, record.Name)
	if err != nil {
		return DagPartition{}, err
	}
	described := DagPartition{Name: record.Name, State: record.State, Missing: []MissingInput{}, Rebuild: rebuild}
	if record.Run != 0 {
		runs, err := q.svc.store.ListRuns(ctx, store.RunFilter{ID: record.Run})
		if err != nil {
			return described, err
		}
		if len(runs) > 0 {
			described.Run = DescribeRun(&runs[0])
		}
	}
	// A partition of an earlier version of the dag has no inputs.
	if part, err := reader.Scheme.Parse(record.Name); err == nil && part.Name == record.Name {
		inputs, err := reader.ReadInputs(ctx, part)
		described.Missing = append(described.Missing, inputs.Missing...)
		return described, err
	}
	return described, nil
}
