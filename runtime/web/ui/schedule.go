package ui

import (
	"fmt"
	"strings"
	"time"

	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

const scheduleWindow = 24 * time.Hour

// scheduleRow is a dag with the runs that are due within scheduleWindow.
type scheduleRow struct {
	*store.Dag
	// RunCount is at most maxCountedTicks.
	RunCount int
	// IsDue is true if the time of the next run has passed.
	IsDue bool
	// Path is the SVG path of a mark for each run, in a box of 100 by 1.
	Path string
}

// HasMoreRuns reports whether RunCount is only a lower bound.
func (r scheduleRow) HasMoreRuns() bool { return r.RunCount == maxCountedTicks }

func serveSchedulePage(rc *requestContext) error {
	page := struct {
		listPage[scheduleRow]
		Ticks []tick
	}{listPage[scheduleRow]{Pager: newPager(rc, rowsPerPage)}, buildScheduleAxis(rc.now.In(rc.Zone))}
	search := getTrimmed(rc, "q")
	dags, err := rc.svc.Dags().ListScheduledDags(rc.ctx, rc.now.Add(scheduleWindow), search, page.Pager.Page)
	if err != nil {
		return err
	}
	page.Pager.Total = dags.Total
	for i := range dags.Items {
		row, err := buildScheduleRow(&dags.Items[i], rc.now)
		if err != nil {
			return err
		}
		page.Items = append(page.Items, row)
	}
	enableLiveUpdates(rc, "", "")
	return rc.render("schedule", page)
}

// buildScheduleAxis returns a tick for every third hour of now's timezone within scheduleWindow.
func buildScheduleAxis(now time.Time) (ticks []tick) {
	const step = 15 * time.Minute // Every timezone's offset is a multiple of it.
	for t := now.Truncate(step).Add(step); t.Sub(now) < scheduleWindow; t = t.Add(step) {
		if t.Minute() != 0 || t.Hour()%3 != 0 {
			continue
		}
		label := t.Format("15:04")
		if t.Hour() == 0 {
			label = t.Format("Jan 2")
		}
		ticks = append(ticks, tick{label, computePercent(t.Sub(now), scheduleWindow)})
	}
	return ticks
}

// buildScheduleRow returns the row of dag, whose Next must be set. A run that is already due is drawn at now.
func buildScheduleRow(dag *store.Dag, now time.Time) (scheduleRow, error) {
	row := scheduleRow{Dag: dag, IsDue: !dag.Next.RunAfter.After(now)}
	table, err := timetable.New(dag.Schedule)
	if err != nil {
		return row, err
	}
	var path strings.Builder
	for run, exists := *dag.Next, true; exists && run.RunAfter.Sub(now) < scheduleWindow; {
		offset := max(0, run.RunAfter.Sub(now))
		fmt.Fprintf(&path, "M%v 0v1", computePercent(offset, scheduleWindow))
		row.RunCount = min(row.RunCount+1, maxCountedTicks)
		if row.HasMoreRuns() {
			offset += 3 * time.Minute // Closer marks would overlap.
		}
		run, exists = findRunAfter(table, now.Add(offset))
	}
	row.Path = path.String()
	return row, nil
}

// findRunAfter returns the first run that is due later than instant, at or before which one must be due.
func findRunAfter(table *timetable.Timetable, instant time.Time) (timetable.Run, bool) {
	latest, exists := table.Latest(instant)
	if !exists || !table.IsTimeBased() {
		return latest, false
	}
	next, exists := table.Next(latest, instant)
	return next, exists && next.RunAfter.After(instant)
}
