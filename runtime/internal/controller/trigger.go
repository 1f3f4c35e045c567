package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
)

// maxNameBytes bounds a run id and the name of a pool.
const maxNameBytes = 250

// runTrigger creates manual runs, for requests and for `trigger` tasks.
type runTrigger struct{ *shared }

// manualRun is a valid run that is not stored yet.
type manualRun struct {
	*store.Run
	version *dagVersion
	// versionInfo describes version.
	versionInfo store.VersionInfo
	part        partition.Partition
}

// describe returns the reply for run, once it is stored.
func (run *manualRun) describe() request.CreatedRun {
	reply := request.CreatedRun{Record: *run.Run, Version: run.versionInfo}
	reply.Record.SealedParams = nil
	return reply
}

func (tr *runTrigger) triggerRun(ctx context.Context, req request.Trigger) (request.RunRef, error) {
	created, err := tr.createManualRun(ctx, getActorName(ctx), req)
	return getRunRef(&created.Record), err
}

func (tr *runTrigger) createRun(ctx context.Context, req request.CreateRun) (request.CreatedRun, error) {
	return tr.createManualRun(ctx, getActorName(ctx), req.Trigger)
}

// createManualRun calls each of afterCreate in the transaction that creates the run.
func (tr *runTrigger) createManualRun(
	ctx context.Context, actor string, req request.Trigger, afterCreate ...func(*store.Tx, *store.Run) error,
) (request.CreatedRun, error) {
	run, err := tr.prepareRun(ctx, actor, req, new(dateFinder))
	if err != nil {
		return request.CreatedRun{}, err
	}
	err = tr.storeRun(ctx, run, afterCreate...)
	return run.describe(), err
}

// prepareRun validates req against the store, and returns its run.
func (tr *runTrigger) prepareRun(ctx context.Context, actor string, req request.Trigger, finder *dateFinder) (*manualRun, error) {
	if err := tr.checkDagVersion(ctx, req.DagID, req.Expected.Version); err != nil {
		return nil, err
	}
	dag, version, err := tr.findDeclaredDag(ctx, req.DagID)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkRunID(req.RunID), request.CheckText("note", req.Note)); err != nil {
		return nil, err
	}
	givenParams, err := decodeParams(req.Params)
	if err != nil {
		return nil, err
	}
	now := tr.now()
	part, err := tr.selectPartition(ctx, &req, version)
	if err != nil {
		return nil, err
	}
	dates, err := tr.resolveDates(ctx, &req, version, part, now, finder)
	if err != nil {
		return nil, err
	}
	err = cmp.Or(checkYear("logical_date", dates.LogicalDate), checkYear("run_after", dates.RunAfter),
		checkYear("data_interval_start", dates.IntervalStart), checkYear("data_interval_end", dates.IntervalEnd))
	if err != nil {
		return nil, err
	}
	run := &manualRun{version: version, part: part}
	run.Run = newQueuedRun(store.Run{TriggeredBy: actor, Note: req.Note}, store.ManualRun, dates, now)
	run.Partition = part.Name
	if req.RunID != "" || part.Name != "" {
		run.RunID = req.RunID
	}
	if run.versionInfo, err = tr.dags.getLiveVersion(ctx, dag); err != nil {
		return nil, err
	}
	return run, tr.pinRun(ctx, run.Run, dag, version, givenParams)
}

// storeRun commits run with the audit entries of the current request, and calls each of afterCreate in that transaction.
func (tr *runTrigger) storeRun(ctx context.Context, run *manualRun, afterCreate ...func(*store.Tx, *store.Run) error) error {
	err := tr.commit(ctx, func(tx *store.Tx) error {
		err := storeManualRun(ctx, tx, run.version, run.Run, run.part)
		tr.updateAuditTarget(func(t *auth.Target) { t.RunID = run.RunID })
		for i := 0; i < len(afterCreate) && err == nil; i++ {
			err = afterCreate[i](tx, run.Run)
		}
		return err
	})
	if errors.Is(err, store.ErrRunExists) {
		return errcode.New(errcode.ErrConflict, "dag `%s` already has a run `%s`", run.DagID, run.RunID)
	} else if err == nil {
		tr.notifyRunCreated(run)
	}
	return err
}

// notifyRunCreated is notifyRunStored for a new run.
func (tr *runTrigger) notifyRunCreated(run *manualRun) {
	tr.queueNewRunDeadlineCheck(run.Run, run.version)
	tr.notifyWatchers(run.Run, func(string) bool { return true })
	tr.notifyChanged(getRunRef(run.Run))
}

func (tr *runTrigger) resolveDates(
	ctx context.Context, req *request.Trigger, version *dagVersion, part partition.Partition, now time.Time, finder *dateFinder,
) (dates timetable.Run, err error) {
	if !part.Start.IsZero() {
		dates = part.GetDates(timetable.Run{RunAfter: slices.MaxFunc([]time.Time{now, part.Start}, time.Time.Compare)})
	} else if req.LogicalDate == "" {
		if dates, err = finder.findDatesForNow(ctx, tr.cfg.Store, version, now); err != nil {
			return dates, err
		}
	} else {
		if dates, err = version.table.ForDate(req.LogicalDate); err != nil {
			return dates, errcode.Invalid("logical_date", "%v", err)
		}
		existingRun, err := tr.cfg.Store.GetRunAt(ctx, version.ID, dates.LogicalDate)
		if err != nil {
			return dates, err
		} else if existingRun != nil && part.Name == "" {
			return dates, errcode.New(errcode.ErrConflict, "dag `%s` already has the run %s for %s; clear it to run that date again",
				version.ID, existingRun.RunID, dates.LogicalDate.Format(time.RFC3339))
		}
		dates.RunAfter = slices.MaxFunc([]time.Time{now, dates.LogicalDate}, time.Time.Compare)
	}
	if req.RunAfter.After(dates.RunAfter) {
		dates.RunAfter = req.RunAfter
	}
	switch start, end := req.IntervalStart, req.IntervalEnd; {
	case start.IsZero() != end.IsZero() || end.Before(start):
		return dates, errcode.Invalid("data_interval_end", "a data interval needs a start, and an end that is not before it")
	case !start.IsZero():
		dates.IntervalStart = start
		dates.IntervalEnd = end
	}
	return dates, nil
}

// checkYear rejects a time that, in some timezone, JSON cannot encode or Go treats as zero. One such record would fail
// every listing that contains it.
func checkYear(field string, t time.Time) error {
	const minYear, maxYear = 1000, 9998
	if year := t.UTC().Year(); year < minYear || year > maxYear {
		return errcode.Invalid(field, "the year %d is not between %d and %d", year, minYear, maxYear)
	}
	return nil
}

func checkRunID(id string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.~:+-"
	kind, _, prefixed := strings.Cut(id, "__")
	switch {
	case len(id) > maxNameBytes || strings.Trim(id, allowed) != "":
		return errcode.Invalid("run_id", "a run id has at most %d characters, from letters, digits and _ . ~ : + -", maxNameBytes)
	case prefixed && slices.Contains([]string{store.ScheduledRun, store.BackfillRun, store.AssetRun, "local"}, kind):
		return errcode.Invalid("run_id", "run ids that start with %s__ are kept for the runs that dagc names", kind)
	case slices.Contains([]string{"latest", "~", ".", ".."}, id):
		return errcode.Invalid("run_id", "%q has a meaning of its own in commands and URLs, so it cannot be a run id", id)
	default:
		return nil
	}
}
