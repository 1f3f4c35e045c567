package store

import "dagc/runtime/engine"

// Progress is what one commit records of a run.
type Progress struct {
	Run int64
	// Instances contains the current state of the changed instances, which must be distinct.
	Instances []engine.Instance
	// Tries contains the tries that have ended.
	Tries []Try
	// Status is nil unless it has changed.
	Status *engine.Status
}

// runRow is a row of a table that refers to runs.
type runRow[T any] struct {
	run    int64
	record *T
}

func appendRunRows[T any](rows []runRow[T], run int64, records []T) []runRow[T] {
	for i := range records {
		rows = append(rows, runRow[T]{run, &records[i]})
	}
	return rows
}

// RecordProgress records the progress of distinct runs, whose rows share statements.
func (tx *Tx) RecordProgress(runs ...Progress) error {
	var (
		instances []runRow[engine.Instance]
		tries     []runRow[Try]
	)
	for _, progress := range runs {
		instances = appendRunRows(instances, progress.Run, progress.Instances)
		tries = appendRunRows(tries, progress.Run, progress.Tries)
		if progress.Status == nil {
			continue
		}
		if err := tx.SetStatus(progress.Run, *progress.Status); err != nil {
			return err
		}
	}
	if err := tx.putInstances(instances); err != nil {
		return err
	}
	return tx.addTries(tries)
}

// putInstances never decreases a try number, since an engine restored from an Outline lacks some of them.
func (tx *Tx) putInstances(rows []runRow[engine.Instance]) error {
	return tx.insertAll(`INSERT INTO instances (run, task, map_index, hook, state, try, started_at, detail)`,
		` ON CONFLICT (run, task, map_index, hook) DO UPDATE SET
			state = excluded.state, started_at = excluded.started_at, detail = excluded.detail,
			try = CASE WHEN excluded.try > instances.try THEN excluded.try ELSE instances.try END`,
		rows, func(args []any, row *runRow[engine.Instance]) []any {
			i := row.record
			return append(args, row.run, i.Task, int64(i.Index), string(i.Hook), string(i.State), int64(i.Try),
				unixMicros{&i.Started}, asJSON(&i.Detail))
		})
}

func (tx *Tx) addTries(rows []runRow[Try]) error {
	return tx.insertAll(`INSERT INTO tries (run, task, map_index, hook, try, state, cause, started_at, ended_at,
			iteration, cached, label, message, rendered, output, sealed_output)`, "",
		rows, func(args []any, row *runRow[Try]) []any {
			t := row.record
			return append(args, row.run, t.Task, int64(t.Index), string(t.Hook), int64(t.Try), string(t.State), string(t.Cause),
				unixMicros{&t.Started}, unixMicros{&t.At}, int64(t.Iteration), t.Cached, t.Label, t.Message,
				jsonText{&t.Rendered}, jsonText{&t.Output.Masked}, toNullableBlob(t.Output.Sealed))
		})
}
