package progress

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

const resetStyle = "\x1b[0m"

// Palette colors text, or leaves it plain if it is false.
type Palette bool

func isTerminal(out *os.File) bool {
	return term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb"
}

// PaletteOf returns a colored palette if out is a terminal and NO_COLOR is not set.
func PaletteOf(out *os.File) Palette { return Palette(isTerminal(out) && os.Getenv("NO_COLOR") == "") }

func (p Palette) applyStyle(code, text string) string {
	if !p || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + resetStyle
}

// Bold renders text in bold.
func (p Palette) Bold(text string) string { return p.applyStyle("1", text) }

// Dim renders text with reduced intensity.
func (p Palette) Dim(text string) string { return p.applyStyle("2", text) }

// State renders text in the color of state.
func (p Palette) State(state engine.State, text string) string {
	switch state {
	case engine.Success:
		return p.applyStyle("32", text)
	case engine.Failed:
		return p.applyStyle("31", text)
	case engine.Running:
		return p.applyStyle("36", text)
	case engine.Skipped, engine.None:
		return p.Dim(text)
	default:
		return p.applyStyle("33", text)
	}
}

func getStateIcon(state engine.State) string {
	switch state {
	case engine.Success:
		return "✓"
	case engine.Failed:
		return "✗"
	case engine.Skipped, engine.UpstreamFailed:
		return "-"
	case engine.UpForRetry:
		return "↻"
	default:
		return "…"
	}
}

// FormatName returns key, followed by label if it is not empty.
func FormatName(key engine.Key, label string) string {
	if label == "" {
		return key.String()
	}
	return key.String() + " (" + firstLine(label) + ")"
}

// firstLine returns the first line of text, with control characters replaced by spaces.
func firstLine(text string) string {
	text, _, hasMoreLines := strings.Cut(strings.TrimSpace(text), "\n")
	if hasMoreLines {
		text += " …"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// FormatDate returns t in RFC 3339 format.
func FormatDate(t time.Time) string { return t.Format(time.RFC3339) }

// FormatDuration returns d rounded for display.
func FormatDuration(d time.Duration) string { return ir.Duration(d).Rounded() }

func formatTrySuffix(try, iteration int) string {
	switch {
	case iteration > 0 && try == iteration:
		return fmt.Sprintf(" (iteration %d)", iteration)
	case iteration > 0:
		return fmt.Sprintf(" (iteration %d, try %d)", iteration, try)
	case try > 1:
		return " (try " + strconv.Itoa(try) + ")"
	default:
		return ""
	}
}

// FormatReason returns why a task is in its state, or "" if the state needs no explanation.
func FormatReason(cause engine.Cause, message string) string {
	if message != "" {
		return firstLine(message)
	}
	switch cause {
	case engine.ByBranch:
		return "a branch went another way"
	case engine.ByShortCircuit:
		return "a short circuit above it was false"
	case engine.ByWhen:
		return "its `when` is false"
	case engine.ByEmptyMap:
		return "its list is empty"
	case engine.ByMapInput:
		return "the task that gives its list did not succeed"
	case engine.BySetup:
		return "its setup did not succeed"
	case engine.ByIteration:
		return "a task of its loop did not succeed"
	case engine.ByRunTimeout:
		return "the run timed out"
	case engine.ByCancel:
		return "the run was cancelled"
	case engine.ByOnly:
		return "left out by --only"
	default:
		return ""
	}
}

func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + ": " + reason
}

func describeEnd(i *engine.Instance, try *store.Try) string {
	text := string(i.State)
	switch duration := try.At.Sub(try.Started); {
	case try.Cached:
		text += " (cached)"
	case duration >= time.Millisecond && !try.Started.IsZero() && i.State != engine.Skipped:
		text += " in " + FormatDuration(duration)
	}
	if i.State == engine.Success {
		return text + formatTrySuffix(try.Try, try.Iteration)
	}
	text = withReason(text+formatTrySuffix(try.Try, try.Iteration), FormatReason(i.Cause, i.Message))
	if i.RetryGroup != "" {
		text += "; the group " + i.RetryGroup + " will be retried"
	}
	return text
}

// describeFailedTry describes a try that failed without failing its task.
func describeFailedTry(i *engine.Instance, try *store.Try) string {
	if try.Cause == engine.ByInterrupt {
		return fmt.Sprintf("try %d was interrupted", try.Try)
	}
	text := withReason(fmt.Sprintf("try %d failed", try.Try), FormatReason(try.Cause, try.Message))
	if wait := i.Due.Sub(try.At); i.State == engine.UpForRetry && wait > 0 {
		text += "; next try in " + FormatDuration(wait)
	}
	return text
}

func describeWait(i *engine.Instance) string {
	return withReason("waiting", FormatReason("", i.Message))
}
