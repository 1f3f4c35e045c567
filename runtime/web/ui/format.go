package ui

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

// formatState returns the display name of a task or run state.
func formatState(state any) string {
	switch name := fmt.Sprint(state); engine.State(name) {
	case engine.None:
		return "not started"
	case engine.UpForReschedule:
		return "sensing"
	default:
		return strings.ReplaceAll(name, "_", " ")
	}
}

func formatCount(n int) string { return humanize.Comma(int64(n)) }

func formatBytes(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func formatDuration(d time.Duration) string { return ir.Duration(d).Rounded() }

func truncate(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

func getFirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return truncate(line, 300)
}

// renderMessage renders a service message as HTML, with its first letter capitalized.
func renderMessage(text string) template.HTML {
	if first, size := utf8.DecodeRuneInString(text); size > 0 {
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	return renderCodeSpans(text)
}

// renderCodeSpans escapes text and wraps each span between backticks in a code element.
func renderCodeSpans(text string) template.HTML {
	var out strings.Builder
	segments := strings.Split(template.HTMLEscapeString(text), "`")
	for i, segment := range segments {
		switch {
		case i%2 == 0:
			out.WriteString(segment)
		case i == len(segments)-1:
			out.WriteString("`" + segment)
		default:
			out.WriteString("<code>" + segment + "</code>")
		}
	}
	return template.HTML(out.String())
}

// maxValueBytes limits the text of one value on a page.
const maxValueBytes = 64 << 10

// formatJSON indents value, unless it has at most 60 bytes or exceeds maxValueBytes.
func formatJSON(value json.RawMessage) string {
	var indented bytes.Buffer
	if len(value) > 60 && len(value) <= maxValueBytes && json.Indent(&indented, value, "", "  ") == nil {
		value = indented.Bytes()
	}
	return truncate(string(value), maxValueBytes)
}

// formatDate formats t in its own time zone, with the zone abbreviation.
func formatDate(t time.Time) string {
	if t.Second() == 0 {
		return t.Format("2006-01-02 15:04 MST")
	}
	return t.Format("2006-01-02 15:04:05 MST")
}

// formatRunName returns the display name of run: its partition, or else its logical date in the dag's time zone, as
// its tasks receive it.
func formatRunName(run *service.Run) string {
	return cmp.Or(run.Partition, formatDate(run.LogicalDate))
}

// RenderTime renders t in the user's time zone.
func (rc *requestContext) RenderTime(t time.Time) template.HTML {
	return renderTimeElement(t, rc.formatRelativeTime(t), t.In(rc.Zone).Format("2006-01-02 15:04:05 MST"))
}

// RenderRelativeTime renders t relative to now, with the absolute time as a tooltip.
func (rc *requestContext) RenderRelativeTime(t time.Time) template.HTML {
	return renderTimeElement(t, formatDate(t.In(rc.Zone)), rc.formatRelativeTime(t))
}

func renderTimeElement(t time.Time, title, text string) template.HTML {
	if t.IsZero() {
		return `<span class="muted">–</span>`
	}
	return template.HTML(`<time datetime="` + t.UTC().Format(time.RFC3339) + `" title="` + title + `">` + text + `</time>`)
}

func (rc *requestContext) formatRelativeTime(t time.Time) string {
	var text string
	switch d := rc.now.Sub(t).Abs(); {
	case d < time.Minute && t.After(rc.now):
		return "in under a minute"
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		text = strconv.Itoa(int(d.Minutes())) + " min"
	case d < 48*time.Hour:
		text = english.Plural(int(d.Hours()), "hour", "")
	default:
		text = english.Plural(int(d.Hours()/24), "day", "")
	}
	if t.After(rc.now) {
		return "in " + text
	}
	return text + " ago"
}

// FormatElapsed formats the duration from started to ended, or to now if ended is zero.
func (rc *requestContext) FormatElapsed(started, ended time.Time) string {
	if started.IsZero() {
		return "–"
	}
	return formatDuration(rc.computeElapsed(started, ended))
}

func (rc *requestContext) computeElapsed(started, ended time.Time) time.Duration {
	switch {
	case started.IsZero():
		return 0
	case ended.IsZero():
		return max(0, rc.now.Sub(started)).Truncate(time.Second)
	default:
		return max(0, ended.Sub(started))
	}
}
