package controller

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// monitor counts and logs what the active runs do, and answers the read-only requests.
type monitor struct {
	*shared
	creator  *runCreator
	pools    *poolManager
	watchers *watcherManager
	// activity contains the counters. It is zero until scheduling starts.
	activity request.Activity
}

func (m *monitor) start(now time.Time) {
	m.activity = request.Activity{
		Since: now, Parallelism: m.cfg.Parallelism, RunsEnded: map[string]int64{}, TriesEnded: map[string]int64{},
	}
}

// recordUpdate counts and logs update. run.Status must still be the status before update.
func (m *monitor) recordUpdate(run *store.Run, update scheduler.Update) {
	for _, try := range update.Ended {
		m.activity.TriesEnded[string(try.State)]++
		if try.State == engine.Failed {
			m.cfg.Log.Warn("try failed", "dag", run.DagID, "run", run.RunID, "task", try.String(), "try", try.Try, "error", try.Message)
		}
	}
	status := update.Status
	if status == nil {
		return
	}
	if status.Late && !run.Status.Late {
		m.cfg.Log.Warn("run is late", "dag", run.DagID, "run", run.RunID)
	}
	if !status.Done {
		return
	}
	m.activity.RunsEnded[string(status.DisplayState())]++
	level := slog.LevelInfo
	if status.State != engine.RunSuccess {
		level = slog.LevelWarn
	}
	m.cfg.Log.Log(context.Background(), level, "run ended", "dag", run.DagID, "run", run.RunID, "state", status.DisplayState(),
		"seconds", status.Ended.Sub(status.Started).Seconds())
}

func (m *monitor) getActivity(context.Context, request.GetActivity) (request.Activity, error) {
	if m.activity.Since.IsZero() {
		return request.Activity{}, nil
	}
	activity := m.activity
	activity.Scheduling = m.phase == phaseScheduling
	activity.Now = m.now()
	activity.RunsEnded = maps.Clone(activity.RunsEnded)
	activity.TriesEnded = maps.Clone(activity.TriesEnded)
	activity.Problems = m.creator.listScheduleProblems()
	activity.FailingWatchers = m.watchers.countFailingWatchers()
	m.loop.FillActivity(&activity)
	return activity, nil
}
