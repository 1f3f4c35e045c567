package localrun

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

// FindLatestResumable returns the latest resumable run of the file at path, or of any file under the directory at
// path, or nil. dagID may be empty. Its Defines let the caller compile the dag, which FindResumable needs.
func (r *Runner) FindLatestResumable(ctx context.Context, path, dagID string) (*store.Run, error) {
	filter := store.RunFilter{DagID: dagID, Resumable: true}
	var err error
	if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		const placeholder = "file" // resolveOrigin requires a file name.
		filter.OriginPrefix, _, err = r.resolveOrigin(filepath.Join(path, placeholder))
		filter.OriginPrefix = strings.TrimSuffix(filter.OriginPrefix, placeholder)
		filter.Local = true
	} else {
		filter.Origin, _, err = r.resolveOrigin(path)
	}
	if err != nil {
		return nil, err
	}
	return r.findOptionalRun(ctx, filter)
}

// FindResumable returns the run that req would resume, or nil.
func (r *Runner) FindResumable(ctx context.Context, req Request) (*store.Run, error) {
	origin, _, err := r.resolveOrigin(req.File)
	if err != nil {
		return nil, err
	}
	filter := store.RunFilter{DagID: req.Dag.ID, Origin: origin, Resumable: true}
	if req.Date != "" || req.Partition != "" {
		table, err := timetable.New(req.Dag.Schedule)
		if err != nil {
			return nil, err
		}
		dates, part, err := req.resolveDates(table, r.Clock.Now())
		if err != nil {
			return nil, err
		}
		if filter.Partition = part.Name; part.Name == "" {
			filter.LogicalDate = dates.LogicalDate
		}
	}
	return r.findOptionalRun(ctx, filter)
}

func (r *Runner) findOptionalRun(ctx context.Context, filter store.RunFilter) (*store.Run, error) {
	record, err := r.Store.GetLatestRun(ctx, filter)
	if errors.Is(err, errcode.ErrNotFound) {
		return nil, nil
	}
	return record, err
}
