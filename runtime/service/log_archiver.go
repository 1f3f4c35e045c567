package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"time"

	"dagc/runtime/internal/scheduler"
	"dagc/runtime/logarchive"
	"dagc/runtime/logs"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/s3"
)

const (
	// archiveInterval is the minimum time between two passes over the ended runs, and archiveRetryDelay the time
	// after a pass that failed.
	archiveInterval   = 2 * time.Second
	archiveRetryDelay = 30 * time.Second
	// archiveCommitMargin covers the time between the end of a run and the commit that records it.
	archiveCommitMargin = time.Minute
	archivePageSize     = 500
)

// LogStore is where a server keeps the logs of finished runs.
type LogStore struct {
	// URL has the form s3://BUCKET[/PREFIX]. If it is empty, logs are not moved.
	URL string
	// Conn names the `aws` connection. If it is empty, the standard AWS credential chain applies.
	Conn string
}

// connectObjectStore returns a client for the connection called name, or for the standard chain if name is empty.
func (s *Service) connectObjectStore(ctx context.Context, name string) (*s3.Client, error) {
	if name == "" {
		return s3.NewClient(nil, "")
	}
	connection, err := s.vault.Connections().Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return s3.NewClient(&connection, "")
}

// logArchiver moves the logs of finished runs to a LogStore, outside the scheduler's loop.
type logArchiver struct {
	svc      *Service
	location logarchive.Location
	log      *slog.Logger
	// Every run that ended before watermark is archived.
	watermark time.Time
}

func (s *Service) newLogArchiver(cfg *ServeConfig) (*logArchiver, error) {
	prefix, err := s3.ParseURL(cfg.LogStore.URL)
	if err != nil {
		return nil, fmt.Errorf("the log store is not valid: %w", err)
	}
	location := logarchive.Location{Prefix: prefix, Conn: cfg.LogStore.Conn}
	return &logArchiver{svc: s, location: location, log: cfg.Log, watermark: time.Unix(0, 0)}, nil
}

// run makes a pass at the start and after each change, until ctx is cancelled.
func (a *logArchiver) run(ctx context.Context) {
	changes := a.svc.Subscribe(ctx, request.RunRef{})
	for {
		err := errors.Join(a.archiveEndedRuns(ctx), a.svc.logs.DeleteRemovedRuns(ctx))
		var retry <-chan time.Time
		trigger := changes
		if err != nil && ctx.Err() == nil {
			a.log.Error("cannot update the log store", "error", err, "retry_in", archiveRetryDelay.String())
			retry = time.After(archiveRetryDelay)
			trigger = nil
		}
		select {
		case <-trigger:
		case <-retry:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(archiveInterval):
		case <-ctx.Done():
			return
		}
	}
}

func (a *logArchiver) archiveEndedRuns(ctx context.Context) error {
	nextWatermark := a.svc.clock.Now().Add(-archiveCommitMargin)
	filter := store.RunFilter{Served: true, Ended: store.TimeRange{From: a.watermark}, Order: "ended_at", Limit: archivePageSize}
	for {
		runs, err := a.svc.store.ListRuns(ctx, filter)
		if err != nil {
			return err
		}
		for i := range runs {
			status := runs[i].Status
			if status.Done {
				if err := a.archiveRun(ctx, &runs[i]); err != nil {
					return fmt.Errorf("run %s of `%s`: %w", runs[i].RunID, runs[i].DagID, err)
				}
			} else if status.Ended.Before(nextWatermark) {
				nextWatermark = status.Ended // Its hooks are still running.
			}
		}
		if len(runs) < archivePageSize {
			a.watermark = nextWatermark
			return nil
		}
		// Paging by time skips no run when earlier ones are deleted. The offset is for a page of equal times.
		filter.Offset += archivePageSize
		if lastEndTime := runs[len(runs)-1].Status.Ended; lastEndTime.After(filter.Ended.From) {
			filter.Ended.From = lastEndTime
			filter.Offset = 0
		}
	}
}

func (a *logArchiver) archiveRun(ctx context.Context, run *store.Run) error {
	logRun := scheduler.LogRun(run)
	if isArchived, err := a.svc.logs.IsArchived(logRun, run.Status.Round); isArchived || err != nil {
		return err
	}
	keys, err := listLogKeys(ctx, a.svc.store.Queries, run)
	if err != nil {
		return err
	}
	// If the run was cleared before the keys were read, they may include a running try.
	current, err := a.svc.store.ListRuns(ctx, store.RunFilter{ID: run.ID})
	if err != nil || len(current) == 0 || !current[0].Status.Done || current[0].Status.Round != run.Status.Round {
		return err
	}
	// The creation time distinguishes a run from a deleted one with the same id.
	location := a.location
	location.Prefix.Key = path.Join(location.Prefix.Key, logs.EncodeFileName(run.DagID), logs.EncodeFileName(run.RunID),
		run.Created.UTC().Format("20060102T150405.000000Z")) + "/"
	return a.svc.logs.ArchiveRun(ctx, logRun, run.Status.Round, keys, location)
}

// listLogKeys returns the key of every try of run, including those of its hooks.
func listLogKeys(ctx context.Context, queries store.Queries, run *store.Run) (keys []logs.Key, err error) {
	instances, err := queries.LoadInstances(ctx, run.ID)
	for _, instance := range instances {
		for try := 1; try <= instance.Try; try++ {
			keys = append(keys, scheduler.LogKey(run, instance.Key, try))
		}
	}
	return keys, err
}
