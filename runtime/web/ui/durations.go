package ui

import (
	"html/template"
	"slices"
	"time"

	"dagc/runtime/service"
)

// tick is a labelled position on a time axis.
type tick struct {
	Label string
	// Percent is the position as a percentage of the axis length.
	Percent float64
}

// buildAxis returns a rounded axis length of at least duration, and evenly spaced ticks.
func buildAxis(duration time.Duration) (length time.Duration, ticks []tick) {
	const maxIntervals = 5
	step := 24 * time.Hour * (duration/(maxIntervals*24*time.Hour) + 1)
	for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second, 50 * time.Millisecond, time.Millisecond} {
		for _, n := range []time.Duration{30, 15, 10, 5, 2, 1} {
			if n*unit*maxIntervals >= duration && n*unit < step {
				step = n * unit
			}
		}
	}
	length = max(1, (duration+step-1)/step) * step
	for offset := time.Duration(0); offset <= length; offset += step {
		ticks = append(ticks, tick{formatDuration(offset), computePercent(offset, length)})
	}
	return length, ticks
}

func computePercent(part, total time.Duration) float64 {
	return float64(int(10000*part.Seconds()/total.Seconds())) / 100
}

// bar is a run in the chart. Its coordinates are percentages of the chart size.
type bar struct {
	*service.Run
	X, Y, Width, Height float64
	Day                 string
}

type durationsView struct {
	*dagPageData
	Pager, RunPager pager
	Ticks           []tick
	Bars            []bar
	Trends          []trend
	// taskIDs contains every task of the dag.
	taskIDs []string
	// Scale is the duration at the top of every sparkline.
	Scale       time.Duration
	SlowerCount int
}

// RenderTaskName renders the id of one of the dag's tasks.
func (v durationsView) RenderTaskName(id string) template.HTML { return renderTaskName(id, v.taskIDs) }

func serveDurationsPage(rc *requestContext, f *dagPageData) error {
	graph, err := loadGraph(rc, f.Dag.Version)
	if err != nil {
		return err
	}
	page := durationsView{dagPageData: f, Pager: newPager(rc, gridTaskCount), taskIDs: listSortedTaskIDs(graph)}
	tasks := filterBySearch(rc, slices.Clone(page.taskIDs))
	page.RunPager = newPagerForParam(rc, "runs", getTrendRunCount(len(tasks)))
	runs, err := listLatestRuns(rc, f.Dag.ID, &page.RunPager)
	if err != nil {
		return err
	}
	trends, err := loadTrends(rc, runs, tasks)
	if err != nil {
		return err
	}
	sortTrends(trends, rc.FormValue("sort"))
	page.Trends = page.Pager.paginate(trends)
	maxDuration := time.Second // Jitter below it is not drawn as growth.
	for _, t := range trends {
		maxDuration = max(maxDuration, t.Max)
		if t.IsSlower {
			page.SlowerCount++
		}
	}
	page.Scale, _ = buildAxis(maxDuration)
	page.Ticks, page.Bars = buildRunChart(rc, runs)
	enableLiveUpdates(rc, f.Dag.ID, "")
	return rc.render("durations", page)
}

func buildRunChart(rc *requestContext, runs []*service.Run) (ticks []tick, bars []bar) {
	length, ticks := buildAxis(findMaxDuration(rc, runs))
	for i := range ticks {
		ticks[i].Percent = 100 - ticks[i].Percent
	}
	slotCount := max(len(runs), gridRunCount/2)
	slotWidth := 100 / float64(slotCount)
	for i, run := range runs {
		height := max(1, computePercent(rc.computeElapsed(run.EffectiveStart(), run.Ended), length))
		bars = append(bars, bar{Run: run, X: (float64(i) + 0.15) * slotWidth, Y: 100 - height, Width: 0.7 * slotWidth, Height: height})
		if i%8 == 0 && i+3 < slotCount {
			bars[i].Day = run.LogicalDate.Format("Jan 2 15:04")
		}
	}
	return ticks, bars
}
