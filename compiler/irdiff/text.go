package irdiff

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"dagc/stdlib/timetable"
)

var changeMarkers = map[Change]string{Added: "+", Removed: "-", Changed: "~"}

// Colorizer returns line in the color of change, which is Added or Removed.
type Colorizer func(change Change, line string) string

// printer starts each line with its marker, so that a code review page highlights the text as a diff.
type printer struct {
	strings.Builder
	colorize Colorizer
}

func (p *printer) writeLine(marker string, depth int, format string, args ...any) {
	text := strings.TrimRight(marker+" "+strings.Repeat("  ", depth)+fmt.Sprintf(format, args...), " ")
	switch marker {
	case "+":
		text = p.colorize(Added, text)
	case "-":
		text = p.colorize(Removed, text)
	}
	p.WriteString(text + "\n")
}

// WriteText writes the differences in human-readable form.
func WriteText(w io.Writer, dags []Dag, colorize Colorizer) error {
	p := &printer{colorize: colorize}
	for i, d := range dags {
		if i > 0 {
			p.WriteString("\n")
		}
		p.writeLine(changeMarkers[d.Change], 0, "dag %s", d.ID)
		p.writeSettings(1, d.Settings)
		if d.Runs != nil {
			p.writeRuns(d.Runs)
		}
		for _, task := range d.Tasks {
			p.writeLine(changeMarkers[task.Change], 1, "task %s", task.ID)
			p.writeSettings(2, task.Settings)
		}
		for _, edge := range d.Edges {
			p.writeLine(changeMarkers[edge.Change], 1, "%s >> %s", edge.From, edge.To)
		}
	}
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *printer) writeSettings(depth int, list []Setting) {
	for _, s := range list {
		if s.Lines != "" {
			p.writeLine("~", depth, "%s:", s.Key)
			for line := range strings.SplitSeq(strings.TrimSuffix(s.Lines, "\n"), "\n") {
				if strings.HasPrefix(line, "@@") {
					line = " " + line
				}
				p.writeLine(line[:1], depth+1, "%s", line[1:])
			}
			continue
		}
		if s.Old != "" {
			p.writeLine("-", depth, "%s = %s", s.Key, s.Old)
		}
		if s.New != "" {
			p.writeLine("+", depth, "%s = %s", s.Key, s.New)
		}
	}
}

func (p *printer) writeRuns(runs *Runs) {
	before, after := describeRuns(runs.Old), describeRuns(runs.New)
	if slices.Equal(before, after) {
		p.writeLine(" ", 1, "the next runs stay the same")
	} else {
		p.writeLine("~", 1, "next runs:")
		for _, text := range before {
			p.writeLine("-", 2, "%s", text)
		}
		for _, text := range after {
			p.writeLine("+", 2, "%s", text)
		}
	}
	if runs.Backlog > 0 {
		suffix := ""
		if runs.Backlog == MaxBacklog {
			suffix = " or more"
		}
		p.writeLine("!", 1, "catchup is on, and %d ticks%s of the new schedule are in the past", runs.Backlog, suffix)
	}
}

func describeRuns(runs []timetable.Run) []string {
	if len(runs) == 0 {
		return []string{"none"}
	}
	const layout = "2006-01-02 15:04:05 -07:00"
	texts := make([]string, len(runs))
	for i, run := range runs {
		texts[i] = run.RunAfter.Format("Mon " + layout)
		if !run.LogicalDate.Equal(run.RunAfter) {
			texts[i] += ", for " + run.LogicalDate.Format(layout)
		}
	}
	return texts
}
