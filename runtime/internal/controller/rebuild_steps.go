package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/partitioninput"
	"dagc/runtime/store"
)

// stepEdit accumulates the changes to the steps that one rebuild has of one dag.
//
// A step starts in the transaction that creates or clears its run, so a crash neither loses nor repeats it.
type stepEdit struct {
	runEdit
	rebuild *store.Rebuild
	dagID   string
	// runningCount counts the steps whose run has no final state.
	runningCount int
}

// advanceSteps records the ended runs of the dag in its unfinished rebuild, if it has one, and queues its next runs.
func (m *rebuildManager) advanceSteps(ctx context.Context, dagID string) error {
	id := m.rebuildByDag[dagID]
	if id == 0 {
		return nil
	}
	rebuild, err := m.findUnfinishedRebuild(ctx, id)
	if err != nil {
		return err
	}
	e := &stepEdit{shared: m.shared, rebuild: rebuild, dagID: dagID}
	running, err := m.cfg.Store.ListRebuildSteps(ctx, store.StepFilter{Rebuild: id, DagID: dagID, State: store.StepRunning})
	if err != nil {
		return err
	}
	for _, step := range running {
		if _, err := m.refreshStep(ctx, &step); err != nil {
			return err
		}
		if step.State == store.StepRunning {
			e.runningCount++
		} else {
			e.writes.add(func(tx *store.Tx) error { return tx.UpdateRebuildStep(ctx, &step) })
		}
	}
	if err := e.startSteps(ctx); err != nil || len(e.writes) == 0 {
		return err
	}
	var hasEnded bool
	now := m.now()
	e.writes.add(func(tx *store.Tx) (err error) {
		hasEnded, err = tx.CompleteRebuild(ctx, id, now)
		return err
	})
	if err := e.commit(ctx); err != nil {
		return err
	}
	if hasEnded {
		m.cfg.Log.Info("rebuild ended", "asset", rebuild.URI, "rebuild", id)
	}
	m.notifyRebuildChanged(id, hasEnded)
	return nil
}

// startSteps starts the unblocked steps whose runs could start at once, so that a pause leaves none in the queue.
func (e *stepEdit) startSteps(ctx context.Context) error {
	if e.rebuild.Paused {
		return nil
	}
	filter := store.StepFilter{Rebuild: e.rebuild.ID, DagID: e.dagID, State: store.StepPending, Unblocked: true, Limit: stepBatchSize}
	steps, err := e.cfg.Store.ListRebuildSteps(ctx, filter)
	if err != nil || len(steps) == 0 {
		return err
	}
	dag, version, err := e.findDeclaredDag(ctx, e.dagID)
	if errors.Is(err, errcode.ErrNotFound) {
		for i := range steps {
			e.endStep(ctx, &steps[i], store.StepFailed, err.Error())
		}
		return nil
	} else if err != nil {
		return err
	}
	freeSlots, err := e.countFreeSlots(ctx, dag)
	for i := 0; i < len(steps) && freeSlots > 0 && err == nil; i++ {
		step := &steps[i]
		if step.Partition == "" {
			err = e.startDateStep(ctx, step, dag, version)
		} else {
			err = e.startPartitionStep(ctx, step, dag, version)
		}
		if errcode.AsError(err) != nil { // It concerns this step, and not the store.
			e.endStep(ctx, step, store.StepFailed, err.Error())
			err = nil
		} else if step.State == store.StepRunning {
			freeSlots--
		}
	}
	return err
}

// countFreeSlots returns how many more runs of dag the rebuild may queue.
func (e *stepEdit) countFreeSlots(ctx context.Context, dag *store.Dag) (int, error) {
	if dag.Paused {
		return 0, nil
	}
	queuedRuns, err := e.cfg.Store.ListQueuedRuns(ctx, dag.ID, 1, e.now(), dag.MaxActiveRuns)
	startedRuns := e.listStartedRuns(dag.ID, 0)
	freeSlots := min(dag.MaxActiveRuns-len(startedRuns)-len(queuedRuns), e.rebuild.MaxActiveRuns-e.runningCount)
	if e.runningCount == 0 && slices.ContainsFunc(startedRuns, e.pastBlocks.isBlocked) {
		return max(freeSlots, 1), err // That run may wait for this one, to which runStarter then gives its slot.
	}
	return freeSlots, err
}

func (e *stepEdit) endStep(ctx context.Context, step *store.RebuildStep, state store.StepState, message string) {
	step.State = state
	step.Message = message
	e.writes.add(func(tx *store.Tx) error { return tx.UpdateRebuildStep(ctx, step) })
}

// attachRun makes step running. It must follow the write that gives run its RunID.
func (e *stepEdit) attachRun(ctx context.Context, step *store.RebuildStep, run *store.Run) {
	step.State = store.StepRunning
	e.writes.add(func(tx *store.Tx) error {
		step.RunID = run.RunID
		return tx.UpdateRebuildStep(ctx, step)
	})
	e.afterCommit = append(e.afterCommit, func() { e.notifyRunStored(run) })
}

func (e *stepEdit) newTemplate(ctx context.Context, dag *store.Dag, version *dagVersion) (store.Run, error) {
	template := store.Run{TriggeredBy: e.rebuild.CreatedBy, Note: fmt.Sprintf("Rebuild %d of %s", e.rebuild.ID, e.rebuild.URI)}
	err := e.pinRun(ctx, &template, dag, version, nil)
	return template, err
}

// startDateStep queues the run of a dag that is not partitioned. As in a backfill, a date that has a run gets no second
// one: that run is cleared and moved to version. The step stays pending while that run is in progress.
func (e *stepEdit) startDateStep(ctx context.Context, step *store.RebuildStep, dag *store.Dag, version *dagVersion) error {
	if version.Schedule.Partition != nil {
		return errcode.New(errcode.ErrConflict, "the dag `%s` has become partitioned", dag.ID)
	}
	run, err := e.cfg.Store.GetRunAt(ctx, dag.ID, step.LogicalDate)
	if err != nil || run != nil && !run.Status.Done {
		return err
	}
	if run != nil {
		if err := e.addRerun(ctx, run, dag, version); err != nil {
			return err
		}
		e.attachRun(ctx, step, run)
		return nil
	}
	template, err := e.newTemplate(ctx, dag, version)
	if err != nil {
		return err
	}
	run = newQueuedRun(template, store.BackfillRun, version.table.At(step.LogicalDate), e.now())
	e.writes.add(func(tx *store.Tx) error { return tx.CreateRun(ctx, run) })
	e.attachRun(ctx, step, run)
	return nil
}

// addRerun adds the clearing of run, which is done, and moves it to version with the params that it was given.
func (e *stepEdit) addRerun(ctx context.Context, run *store.Run, dag *store.Dag, version *dagVersion) error {
	draft, err := e.loadDraft(ctx, run)
	if err != nil {
		return err
	}
	repinned, err := e.repinToLatest(ctx, *run, dag, version, nil)
	if err != nil {
		return errcode.New(errcode.ErrConflict, "%s: %v", run.RunID, err)
	}
	if err := e.repinDraft(ctx, draft, repinned); err != nil {
		return err
	}
	e.addChange(draft, func(r *engine.Run) { _, _ = r.Clear(engine.Selection{}, e.now()) }) // An empty selection cannot fail.
	run.Status.Due = time.Time{}
	return nil
}

// startPartitionStep queues a new run of a partition, or skips the step if its inputs are incomplete. The step stays
// pending while the partition's latest run is in progress.
func (e *stepEdit) startPartitionStep(ctx context.Context, step *store.RebuildStep, dag *store.Dag, version *dagVersion) error {
	changedErr := errcode.New(errcode.ErrConflict, "the dag `%s` no longer has the partition %s", dag.ID, step.Partition)
	if version.Schedule.Partition == nil {
		return changedErr
	}
	reader, err := partitioninput.NewReader(e.cfg.Store.Queries, version.Dag)
	if err != nil {
		return err
	}
	part, err := reader.Scheme.Parse(step.Partition)
	if err != nil || part.Name != step.Partition {
		return changedErr
	}
	record, err := e.cfg.Store.GetDagPartition(ctx, dag.ID, part.Name, part.Start)
	if err != nil {
		return err
	}
	if run, err := findUnfinishedRun(ctx, e.cfg.Store.Queries, record); err != nil || run != nil {
		return err
	}
	inputs, err := reader.ReadInputs(ctx, part)
	if err != nil {
		return err
	}
	if !inputs.IsSatisfied && len(inputs.Missing) > 0 {
		missing := inputs.Missing[0]
		e.endStep(ctx, step, store.StepSkipped, fmt.Sprintf("%s lacks %d of %s, first %s",
			missing.URI, len(missing.Partitions), english.Plural(missing.RequiredCount, "partition", ""), missing.Partitions[0]))
		return nil
	}
	template, err := e.newTemplate(ctx, dag, version)
	if err != nil {
		return err
	}
	run := newPartitionRun(template, store.BackfillRun, part, e.now())
	e.writes.add(func(tx *store.Tx) error { return createPartitionRun(ctx, tx, version, run, part) })
	e.attachRun(ctx, step, run)
	return nil
}
