package controller

import (
	"context"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/partition"
)

// selectPartition returns the partition of the manual run that req asks for, or zero. A partition may run again, but
// only once its latest run is done.
func (tr *runTrigger) selectPartition(ctx context.Context, req *request.Trigger, version *dagVersion) (part partition.Partition, err error) {
	logicalDate := tr.now()
	if req.LogicalDate != "" {
		dates, err := version.table.ForDate(req.LogicalDate)
		if err != nil {
			return part, errcode.Invalid("logical_date", "%v", err)
		}
		logicalDate = dates.LogicalDate
	}
	if part, err = partition.Select(version.Dag, req.Partition, logicalDate); err != nil {
		return part, errcode.Invalid("partition_key", "%v", err)
	}
	switch {
	case part.Name == "":
		return part, nil
	case part.Start.IsZero():
	case req.Partition != "" && req.LogicalDate != "" || !req.IntervalStart.IsZero():
		return part, errcode.Invalid("partition_key", "the partition %s determines the run's logical date and data interval", part.Name)
	}
	record, err := tr.cfg.Store.GetDagPartition(ctx, version.ID, part.Name, part.Start)
	if err != nil {
		return part, err
	}
	run, err := findUnfinishedRun(ctx, tr.cfg.Store.Queries, record)
	if run != nil {
		err = errcode.New(errcode.ErrConflict, "the run %s of dag `%s` for the partition %s is not done", run.RunID, version.ID, part.Name)
	}
	return part, err
}

// storeManualRun stores run, as the latest run of part unless that is zero.
func storeManualRun(ctx context.Context, tx *store.Tx, version *dagVersion, run *store.Run, part partition.Partition) error {
	if part.Name == "" {
		return tx.CreateRun(ctx, run)
	}
	return createPartitionRun(ctx, tx, version, run, part)
}
