package progress

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

// maxFailures is how many failed tasks the summary shows in full.
const maxFailures = 5

// FailureDetails provides the details of a failed task.
type FailureDetails struct {
	// Location returns the span of a task's declaration, with the file path as the user would write it, and the
	// text of that line. The span is zero if it is unknown.
	Location func(engine.Key) (ir.Span, string)
	// Tail returns the last lines of a try's log.
	Tail func(key engine.Key, try int) string
	// Command returns the command that prints all of a log.
	Command func(engine.Key) string
}

// WriteFailures writes the error, the source location and the log tail of each failed task.
func (d *Display) WriteFailures(details FailureDetails) {
	var text strings.Builder
	failed := slices.SortedFunc(maps.Values(d.failedInstances), compareByKey)
	for _, i := range failed[:min(len(failed), maxFailures)] {
		heading := d.palette.State(engine.Failed, d.palette.Bold(i.String()+" failed")) + formatTrySuffix(i.Try, i.Iteration)
		if i.Message == "" {
			i.Message = FormatReason(i.Cause, "")
		}
		fmt.Fprintf(&text, "\n%s\n", withReason(heading, strings.ReplaceAll(i.Message, "\n", "\n  ")))
		if span, line := details.Location(i.Key); span.File != "" {
			fmt.Fprintf(&text, "  %s %s\n", d.palette.Dim("-->"), span)
			if line != "" {
				fmt.Fprintf(&text, "%s %s\n", d.palette.Dim(fmt.Sprintf("%5d |", span.Line)), line)
			}
		}
		if tail := details.Tail(i.Key, i.Try); tail != "" {
			fmt.Fprintf(&text, "  %s\n    %s\n", d.palette.Dim("its log ends:"), strings.ReplaceAll(tail, "\n", "\n    "))
			fmt.Fprintf(&text, "  %s %s\n", d.palette.Dim("the whole log:"), details.Command(i.Key))
		}
	}
	if omittedCount := len(failed) - maxFailures; omittedCount > 0 {
		fmt.Fprintf(&text, "\nand %d more failed\n", omittedCount)
	}
	if len(failed) > 0 {
		_, _ = io.WriteString(d.out, text.String()+"\n")
	}
}

// FormatSummary returns the one-line summary of run.
func (d *Display) FormatSummary(run *service.Run, palette Palette) string {
	var parts []string
	unfinishedCount := 0
	for state, count := range d.counts {
		if !state.IsTerminal() {
			unfinishedCount += count
		}
	}
	for _, state := range []engine.State{engine.Success, engine.Skipped, engine.Failed, engine.UpstreamFailed} {
		if count := d.counts[state]; count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", state))
		}
	}
	if unfinishedCount > 0 {
		parts = append(parts, fmt.Sprint(unfinishedCount, " unfinished"))
	}
	summary := string(run.State) + " in "
	if run.State == engine.RunInterrupted {
		summary = "interrupted after "
	} else if run.Record.Status.Stop == engine.ByRunTimeout {
		summary = "failed by its timeout in "
	}
	summary = palette.State(engine.State(run.State), summary+FormatDuration(time.Since(d.startTime)))
	if len(parts) > 0 {
		summary += " (" + strings.Join(parts, ", ") + ")"
	}
	return palette.Bold(run.DagID) + ": " + summary
}
