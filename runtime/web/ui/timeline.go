package ui

import (
	"slices"
	"time"

	"dagc/runtime/service"
	"dagc/spec/ir"
)

// timelineRow is one task of the timeline.
type timelineRow struct {
	service.Summary
	// readyAt is the end time of the last upstream task that it waited for, and blocker is that task's row.
	readyAt time.Time
	blocker *timelineRow
	// endedAt is the end time: now for a running task, and readyAt for a task that never started.
	endedAt      time.Time
	Critical     bool
	WaitDuration time.Duration
	// The bar coordinates, as percentages of the axis length.
	WaitX, WaitWidth, X, Width float64
}

func serveTimelinePage(rc *requestContext, f *runPageData) error {
	summaries, err := summarizeRun(rc, f)
	if err != nil {
		return err
	}
	// A cleared run restarts, so tasks that were not cleared may precede its start time.
	origin := f.Run.Started
	for i := range summaries {
		s := &summaries[i]
		if s.Elements > 0 {
			if s.Started, s.Ended, err = rc.svc.Instances().GetTriesTimeRange(rc.ctx, f.Run, s.ID); err != nil {
				return err
			}
			if !s.State.IsTerminal() {
				s.Ended = time.Time{}
			}
		}
		if !s.Started.IsZero() && s.Started.Before(origin) {
			origin = s.Started
		}
	}
	rows, end := buildTimelineRows(f.graph, summaries, origin, rc.now)
	page := struct {
		*runPageData
		listPage[*timelineRow]
		Origin time.Time
		Ticks  []tick
	}{runPageData: f, Origin: origin}
	var length time.Duration
	length, page.Ticks = buildAxis(end.Sub(origin))
	rows = slices.DeleteFunc(rows, func(s *timelineRow) bool { return s.Started.IsZero() || rc.hasField("critical") && !s.Critical })
	slices.SortStableFunc(rows, func(a, b *timelineRow) int { return a.Started.Compare(b.Started) })
	page.Pager = newPager(rc, tasksPerPage)
	page.Items = page.Pager.paginate(rows)
	for _, s := range page.Items {
		s.WaitDuration = max(0, s.Started.Sub(s.readyAt))
		s.WaitX = computePercent(s.readyAt.Sub(origin), length)
		s.WaitWidth = computePercent(s.WaitDuration, length)
		s.X = computePercent(s.Started.Sub(origin), length)
		s.Width = max(0.3, computePercent(s.endedAt.Sub(s.Started), length))
	}
	return rc.render("timeline", page)
}

// buildTimelineRows returns a row for each of summaries, which are in topological order, and the latest end
// time. The critical path follows blocker from the task that ended last.
func buildTimelineRows(graph *ir.Graph, summaries []service.Summary, origin, now time.Time) ([]*timelineRow, time.Time) {
	rows, last := make([]*timelineRow, len(summaries)), &timelineRow{endedAt: origin}
	for i, task := range graph.Order() {
		s := &timelineRow{Summary: summaries[i], readyAt: origin}
		for _, parent := range graph.Parents(task) {
			// Under a rule such as one_success, a task starts without waiting for every parent.
			if parentRow := rows[parent]; parentRow.endedAt.After(s.readyAt) && (s.Started.IsZero() || !parentRow.endedAt.After(s.Started)) {
				s.readyAt = parentRow.endedAt
				s.blocker = parentRow
			}
		}
		s.endedAt = s.Ended
		switch {
		case s.Started.IsZero():
			s.endedAt = s.readyAt
		case s.Ended.IsZero():
			s.endedAt = now
		}
		rows[task] = s
		if s.endedAt.After(last.endedAt) {
			last = s
		}
	}
	for s := last; s != nil; s = s.blocker {
		s.Critical = true
	}
	return rows, last.endedAt
}
