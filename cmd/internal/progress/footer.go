package progress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/runtime/engine"
)

const (
	maxFooterTasks = 8
	barWidth       = 24
	// With wrapping off, a line of any length takes one row.
	wrapOff = "\x1b[?7l"
	wrapOn  = "\x1b[?7h"
	spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
)

// withFooter returns the terminal output that erases the footer, writes lines, and redraws the footer.
func (d *Display) withFooter(lines []byte) []byte {
	var screen []byte
	if d.footerHeight > 0 {
		screen = fmt.Appendf(screen, "\r\x1b[%dA\x1b[J", d.footerHeight)
	}
	screen = append(screen, lines...)
	d.footerHeight = 0
	if d.closed || d.isPrompting {
		return screen
	}
	footer := d.renderFooter(time.Now(), min(maxFooterTasks, max(d.rows()-4, 0)))
	d.footerHeight = len(footer)
	return append(screen, wrapOff+strings.Join(footer, "\n")+"\n"+wrapOn...)
}

func (d *Display) renderFooter(now time.Time, maxTasks int) (lines []string) {
	// Select the first maxTasks without sorting what may be thousands of instances.
	var visibleInstances []engine.Instance
	for _, i := range d.activeInstances {
		if index, _ := slices.BinarySearchFunc(visibleInstances, i, compareByActivity); index < maxTasks {
			visibleInstances = slices.Insert(visibleInstances[:min(len(visibleInstances), maxTasks-1)], index, i)
		}
	}
	for _, i := range visibleInstances {
		icon, text := string([]rune(spinner)[d.frame%10]), FormatDuration(now.Sub(i.Started).Truncate(time.Second))+formatTrySuffix(i.Try, i.Iteration)
		if i.State != engine.Running {
			icon = getStateIcon(i.State)
			text = "waiting"
			if i.State == engine.UpForRetry {
				text = "next try in " + FormatDuration(max(i.Due.Sub(now), 0).Round(time.Second))
			} else if i.Message != "" {
				text += ": " + firstLine(i.Message)
			}
		}
		lines = append(lines, d.palette.State(i.State, icon)+" "+FormatName(i.Key, "")+" "+d.palette.Dim(text))
	}
	if omittedCount := len(d.activeInstances) - len(visibleInstances); omittedCount > 0 {
		lines = append(lines, d.palette.Dim(fmt.Sprintf("  and %d more", omittedCount)))
	}
	done, total := 0, 0
	for state, count := range d.counts {
		if state.IsVisible() {
			total += count
			if state.IsTerminal() {
				done += count
			}
		}
	}
	filled := barWidth * done / max(total, 1)
	bar := d.palette.State(engine.Running, strings.Repeat("━", filled)) + d.palette.Dim(strings.Repeat("─", barWidth-filled))
	status := fmt.Sprintf("%s %d/%d  %s", bar, done, total, FormatDuration(now.Sub(d.startTime).Truncate(time.Second)))
	if failed := d.counts[engine.Failed]; failed > 0 {
		status += "  " + d.palette.State(engine.Failed, fmt.Sprint(failed, " failed"))
	}
	return append(lines, status)
}

// compareByActivity orders running instances before waiting ones, and then by start time.
func compareByActivity(a, b engine.Instance) int {
	getRank := func(i engine.Instance) int {
		if i.State == engine.Running {
			return 0
		}
		return 1
	}
	return cmp.Or(getRank(a)-getRank(b), a.Started.Compare(b.Started), compareByKey(a, b))
}

func compareByKey(a, b engine.Instance) int {
	return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Index, b.Index), cmp.Compare(a.Hook, b.Hook))
}
