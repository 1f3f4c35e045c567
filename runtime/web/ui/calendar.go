package ui

import (
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

const (
	monthLayout = "2006-01"
	// maxCountedTicks is the number of a dag's future runs in a day at which a page stops counting.
	maxCountedTicks = 100
)

// calendarDay is a cell of the calendar. The zero value is a cell outside the month.
type calendarDay struct {
	// Date is in the format time.DateOnly.
	Date   string
	Number int
	// Counts contains the day's runs by state, in the order of listCalendarStates.
	Counts []runStateCount
	// PlannedCount is the number of runs that the schedule has yet to create, up to maxCountedTicks.
	PlannedCount int
	IsToday      bool
	dates        store.TimeRange
}

type runStateCount struct {
	State engine.RunState
	Count int
}

// HasMorePlanned reports whether PlannedCount is only a lower bound.
func (d calendarDay) HasMorePlanned() bool { return d.PlannedCount == maxCountedTicks }

// listCalendarStates returns the states of served runs, in the order of their precedence as the colour of a day.
func listCalendarStates() []engine.RunState {
	return []engine.RunState{engine.RunFailed, engine.RunRunning, engine.RunQueued, engine.RunCancelled, engine.RunSuccess}
}

type calendarView struct {
	*dagPageData
	// Month is the first day of the month, in UTC.
	Month time.Time
	Weeks [][]calendarDay
	// SelectedDate is the day whose runs are listed, or empty.
	SelectedDate string
	listPage[*service.Run]
}

// BuildMonthURL returns the URL of the month that is offset months after the one shown.
func (v calendarView) BuildMonthURL(offset int) string {
	return buildURL(v.URL+"/calendar", "month", v.Month.AddDate(0, offset, 0).Format(monthLayout))
}

func serveCalendarPage(rc *requestContext, f *dagPageData) error {
	table, err := timetable.New(f.Dag.Schedule)
	if err != nil {
		return err
	}
	page := calendarView{dagPageData: f, Pager: newPager(rc, rowsPerPage)}
	if page.Month, err = selectMonth(rc, f.Dag, table.Location()); err != nil {
		return err
	}
	days, err := loadCalendarDays(rc, f.Dag, table, page.Month)
	if err != nil {
		return err
	}
	page.Weeks = arrangeWeeks(days, page.Month.Weekday())
	if number := rc.getInt("day", 0); number >= 1 && number <= len(days) {
		day := days[number-1]
		page.SelectedDate = day.Date
		for _, count := range day.Counts {
			page.Pager.Total += count.Count
		}
		filter := store.RunFilter{DagID: f.Dag.ID, Served: true, Dates: day.dates, Order: "logical_date", Page: page.Pager.Page}
		if page.Items, err = rc.svc.ListRuns(rc.ctx, filter); err != nil {
			return err
		}
	}
	enableLiveUpdates(rc, f.Dag.ID, "")
	return rc.render("calendar", page)
}

// selectMonth returns the first day, in UTC, of the month in the query parameter `month`. The default is the month
// in zone of the dag's latest run up to now, or else the current one.
func selectMonth(rc *requestContext, dag *service.Dag, zone *time.Location) (time.Time, error) {
	if text := rc.FormValue("month"); text != "" {
		month, err := time.Parse(monthLayout, text)
		if err != nil {
			return month, errcode.Invalid("month", "`month` is %q, expected a year and month such as 2026-03", text)
		}
		return month, nil
	}
	date := rc.now
	filter := store.RunFilter{DagID: dag.ID, Served: true, Dates: store.TimeRange{To: rc.now}, Order: "-logical_date", Limit: 1}
	runs, err := rc.svc.ListRuns(rc.ctx, filter)
	if len(runs) > 0 {
		date = runs[0].LogicalDate
	}
	year, month, _ := date.In(zone).Date()
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC), err
}

func loadCalendarDays(rc *requestContext, dag *service.Dag, table *timetable.Timetable, month time.Time) ([]calendarDay, error) {
	zone := table.Location()
	days := make([]calendarDay, month.AddDate(0, 1, -1).Day())
	for i := range days {
		date := month.AddDate(0, 0, i)
		day := &days[i]
		day.Date = date.Format(time.DateOnly)
		day.Number = i + 1
		day.IsToday = day.Date == rc.now.In(zone).Format(time.DateOnly)
		day.dates = getDayRange(date, zone)
		day.PlannedCount = countPlannedRuns(table, dag.Next, day.dates)
	}
	monthDates := store.TimeRange{From: days[0].dates.From, To: days[len(days)-1].dates.To}
	intervals, err := rc.svc.Dags().CountRunsByDate(rc.ctx, dag.ID, monthDates)
	countsByState := map[engine.RunState]*[32]int{}
	for _, interval := range intervals {
		if countsByState[interval.State] == nil {
			countsByState[interval.State] = new([32]int)
		}
		countsByState[interval.State][interval.Start.In(zone).Day()] += interval.Count
	}
	for _, state := range listCalendarStates() {
		for i := range days {
			if counts := countsByState[state]; counts != nil && counts[i+1] > 0 {
				days[i].Counts = append(days[i].Counts, runStateCount{state, counts[i+1]})
			}
		}
	}
	return days, err
}

// getDayRange returns the instants in zone of the day that date has in its own timezone.
func getDayRange(date time.Time, zone *time.Location) store.TimeRange {
	getStart := func(date time.Time) time.Time {
		start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
		if start.Day() != date.Day() { // A DST transition skips this midnight.
			_, start = start.ZoneBounds()
		}
		return start
	}
	return store.TimeRange{From: getStart(date), To: getStart(date.AddDate(0, 0, 1)).Add(-time.Microsecond)}
}

// countPlannedRuns counts the ticks in dates from next, which is nil if the dag has no next run.
func countPlannedRuns(table *timetable.Timetable, next *timetable.Run, dates store.TimeRange) (count int) {
	if next == nil {
		return 0
	}
	if next.LogicalDate.After(dates.From) {
		dates.From = next.LogicalDate
	}
	for range table.Between(dates.From, dates.To) {
		count++
		if count == maxCountedTicks {
			break
		}
	}
	return count
}

// arrangeWeeks splits days, which start on firstWeekday, into rows from Monday to Sunday.
func arrangeWeeks(days []calendarDay, firstWeekday time.Weekday) [][]calendarDay {
	cells := append(make([]calendarDay, (firstWeekday+6)%7), days...)
	cells = append(cells, make([]calendarDay, (7-len(cells)%7)%7)...)
	return slices.Collect(slices.Chunk(cells, 7))
}
