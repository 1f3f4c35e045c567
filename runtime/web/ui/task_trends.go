package ui

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/service"
)

const (
	// recentSampleCount is the number of latest successes that a trend compares with the earlier ones.
	recentSampleCount = 3
	// maxTrendInstances and maxTrendElements limit the rows that the trends of one page read.
	maxTrendInstances = 4000
	maxTrendElements  = 10_000
	// minSampledElements is the least number of elements from which the duration of a mapped task is estimated.
	minSampledElements = 10
)

// trend contains the duration statistics of a task's successes in a page of runs.
type trend struct {
	Task string
	// URL is the task's page in the latest run that reached it, or empty.
	URL               string
	Last, Median, Max time.Duration
	FailureCount      int
	IsMapped          bool
	// IsEstimated is true if a duration is that of only some of the elements.
	IsEstimated bool
	// Change is the median of the recent durations minus baseline, the median of the earlier ones.
	Change, baseline    time.Duration
	HasChange, IsSlower bool
	// durations is in the order of the runs, and runIndexes contains the run of each.
	durations  []time.Duration
	runIndexes []int
}

// getTrendRunCount returns how many runs the trends of taskCount tasks cover.
func getTrendRunCount(taskCount int) int {
	return min(gridRunCount, max(2*recentSampleCount, maxTrendInstances/max(1, taskCount)))
}

// loadTrends returns the trend of each of tasks over runs, which are sorted by ascending logical date.
func loadTrends(rc *requestContext, runs []*service.Run, tasks []string) ([]trend, error) {
	summaries, err := rc.svc.Instances().ListSummaries(rc.ctx, runs, tasks)
	if err != nil {
		return nil, err
	}
	maxElements := getElementLimit(summaries)
	trends := make([]trend, len(tasks))
	for taskIndex, task := range tasks {
		t := &trends[taskIndex]
		t.Task = task
		var latestRun *service.Run
		for runIndex, run := range runs {
			s := &summaries[runIndex][taskIndex]
			if s.Elements > 0 && s.State == engine.Success {
				times, err := rc.svc.Instances().GetElementsTimeRange(rc.ctx, run, s, maxElements)
				if err != nil {
					return nil, err
				}
				s.Started = times.From
				s.Ended = times.To
				t.IsEstimated = t.IsEstimated || s.Elements > maxElements
			}
			if s.State != engine.None {
				latestRun = run
			}
			t.addSummary(runIndex, s)
		}
		if latestRun != nil {
			t.URL = taskURL(runURL(latestRun.DagID, latestRun.RunID), engine.Key{Task: task, Index: engine.Unmapped})
		}
		t.computeStatistics()
	}
	return trends, nil
}

// getElementLimit returns how many elements may be read of each mapped task in summaries.
func getElementLimit(summaries [][]service.Summary) int {
	var elementCounts []int
	for _, runSummaries := range summaries {
		for i := range runSummaries {
			if s := &runSummaries[i]; s.Elements > 0 && s.State == engine.Success {
				elementCounts = append(elementCounts, s.Elements)
			}
		}
	}
	slices.Sort(elementCounts)
	remainingCount := maxTrendElements
	for i, count := range elementCounts {
		if limit := remainingCount / (len(elementCounts) - i); count > limit {
			return max(minSampledElements, limit)
		}
		remainingCount -= count
	}
	return maxTrendElements
}

func (t *trend) addSummary(runIndex int, s *service.Summary) {
	t.IsMapped = t.IsMapped || s.Elements > 0
	hasExecuted := !s.Started.IsZero() && !s.Ended.IsZero() && !s.Cached && s.Cause != engine.ByMarkSuccess
	switch {
	case s.State == engine.Failed:
		t.FailureCount++
	case s.State == engine.Success && hasExecuted:
		t.durations = append(t.durations, max(0, s.Ended.Sub(s.Started)))
		t.runIndexes = append(t.runIndexes, runIndex)
	}
}

func (t *trend) computeStatistics() {
	if !t.HasDurations() {
		return
	}
	t.Last = t.durations[len(t.durations)-1]
	t.Median = computePercentile(t.durations, 50)
	t.Max = slices.Max(t.durations)
	if len(t.durations) < 2*recentSampleCount {
		return
	}
	earlier := t.durations[:len(t.durations)-recentSampleCount]
	recent := t.durations[len(earlier):]
	t.HasChange = true
	t.baseline = computePercentile(earlier, 50)
	t.Change = computePercentile(recent, 50) - t.baseline
	// One outlier, a short task's jitter and a task's usual variance each fail one of these conditions.
	fastestRecent := slices.Min(recent)
	t.IsSlower = fastestRecent-t.baseline >= max(time.Second, t.baseline/4) && fastestRecent > computePercentile(earlier, 75)
}

func computePercentile(durations []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(durations))[len(durations)*percent/100]
}

// HasDurations reports whether the task executed and succeeded in any of the runs.
func (t trend) HasDurations() bool { return len(t.durations) > 0 }

// FormatChange returns Change with its sign.
func (t trend) FormatChange() string {
	if t.Change < 0 {
		return "−" + formatDuration(-t.Change)
	}
	return "+" + formatDuration(t.Change)
}

// FormatChangePercent returns Change as a percentage, or "" if the task is too short for one to be meaningful.
func (t trend) FormatChangePercent() string {
	if t.baseline < time.Second {
		return ""
	}
	return strings.Replace(fmt.Sprintf("%+.0f%%", computePercent(t.Change, t.baseline)), "-", "−", 1)
}

// FormatPoints returns the coordinates of a sparkline of runCount runs whose top is the duration scale.
func (t trend) FormatPoints(runCount int, scale time.Duration) string {
	const width, height = 196.0, 20.0
	var points strings.Builder
	for i, duration := range t.durations {
		x := 2 + width*float64(t.runIndexes[i])/float64(max(1, runCount-1))
		fmt.Fprintf(&points, "%.1f,%.1f ", x, 2+height*(1-duration.Seconds()/scale.Seconds()))
	}
	if len(t.durations) == 1 {
		return points.String() + points.String() // A line of zero length is drawn as a dot.
	}
	return points.String()
}

// sortTrends sorts trends by the value named order, descending, with those that lack it last. Any other order
// leaves trends unchanged.
func sortTrends(trends []trend, order string) {
	getValue := func(t *trend) (value time.Duration, exists bool) {
		switch order {
		case "last":
			return t.Last, t.HasDurations()
		case "median":
			return t.Median, t.HasDurations()
		case "longest":
			return t.Max, t.HasDurations()
		case "change":
			return t.Change, t.HasChange
		default:
			return 0, false
		}
	}
	getSortKey := func(t *trend) time.Duration {
		if value, exists := getValue(t); exists {
			return value
		}
		return math.MinInt64
	}
	slices.SortStableFunc(trends, func(a, b trend) int { return cmp.Compare(getSortKey(&b), getSortKey(&a)) })
}
