package lsp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.lsp.dev/protocol"

	"dagc/compiler/explain"
	"dagc/compiler/internal/expand"
	"dagc/compiler/internal/symbols"
	"dagc/compiler/keyschema"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

const (
	maxHoverRuns = 5
	// maxHoverDags limits the schedules shown for a loop that declares dags, and maxHoverTasks a task's
	// neighbors.
	maxHoverDags, maxHoverTasks = 3, 10
)

func newMarkdown(text string) *protocol.MarkupContent {
	return &protocol.MarkupContent{Kind: protocol.MarkupKindMarkdown, Value: text}
}

func (s *server) hover(cur cursor) *protocol.Hover {
	var parts []string
	var span diag.Span
	if uses := s.resolveUses(cur); len(uses) > 0 {
		symbol := uses[0].Symbol
		span = uses[0].Span
		parts = append(parts, "```dag\n"+formatDeclaration(symbol)+"\n```", symbol.Doc, describeKeyDefault(symbol), describeTaskEdges(cur.unit.Dags, symbol))
	}
	assign, _ := findEnclosingPath(cur.unit.Syntax, cur.offset).innermost().(*lang.Assign)
	dagCount := 0
	for _, d := range cur.unit.Dags {
		if schedule := d.Keys["schedule"]; dagCount < maxHoverDags && (span == d.Name || assign != nil && assign.Value.Span() == schedule) {
			parts = append(parts, s.describeNextRuns(d.Dag))
			dagCount++
			if span.Source == nil {
				span = schedule
			}
		}
	}
	for _, d := range cur.unit.Diagnostics {
		if d.Span.Source != cur.unit.Syntax.Source || !containsCursor(d.Span, cur.offset) {
			continue
		}
		if entry, ok := explain.Lookup(d.Code); ok {
			parts = append(parts, "`"+d.Code+"`: "+entry.Summary, entry.Detail)
			span = cmp.Or(span, d.Span)
			break
		}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	if len(parts) == 0 {
		return nil
	}
	return &protocol.Hover{Contents: newMarkdown(strings.Join(parts, "\n\n")), Range: new(spanToRange(span))}
}

// formatDeclaration formats symbol approximately as it would be declared.
func formatDeclaration(symbol symbols.Symbol) string {
	text, separator := ir.QuoteName(symbol.Name), ": "
	switch symbol.Kind {
	case symbols.Template, symbols.Function:
		return strings.Join(formatSignatures(symbol), "\n")
	case symbols.File:
		return symbol.Def.Source.Path
	case symbols.Task, symbols.Group:
		text = "@" + string(symbol.Kind) + " " + text
		separator = " -> "
	case symbols.Type:
		text = "type " + text
		separator = " = "
	case symbols.Dag, symbols.Param, symbols.Let, symbols.Define, symbols.Pool, symbols.Asset:
		text = string(symbol.Kind) + " " + text
	case symbols.Module:
		text = "import " + text
	default:
	}
	if symbol.Type != nil {
		text += separator + symbol.Type.String()
	}
	return text
}

func describeKeyDefault(symbol symbols.Symbol) string {
	for _, key := range slices.Concat(keyschema.Task, keyschema.Group, keyschema.Dag, keyschema.Asset, keyschema.Pool, keyschema.Test) {
		switch {
		case symbol.Kind != symbols.Key || key.Name != symbol.Name || key.Doc != symbol.Doc:
		case key.TypeDescription != "":
			return "It takes " + key.TypeDescription + "."
		case key.Default != nil:
			text, _ := value.Text(key.Default) // A default is never nil.
			return "The default is `" + text + "`."
		}
	}
	return ""
}

// describeTaskEdges lists the upstream and downstream tasks of symbol, which its declaration does not show.
func describeTaskEdges(dags []*expand.Dag, symbol symbols.Symbol) string {
	for _, d := range dags {
		index := slices.IndexFunc(d.SourceInfos, func(p expand.TaskSourceInfo) bool { return p.Name == symbol.Def })
		if index < 0 {
			continue
		}
		task := d.Tasks[index]
		var downstream []string
		for _, other := range d.Tasks {
			if slices.Contains(other.Upstream, task.ID) {
				downstream = append(downstream, other.ID)
			}
		}
		return formatTaskList("Upstream", task.Upstream) + formatTaskList("Downstream", downstream)
	}
	return ""
}

func formatTaskList(title string, ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	text := "- " + title + ": `" + strings.Join(ids[:min(len(ids), maxHoverTasks)], "`, `") + "`"
	if len(ids) > maxHoverTasks {
		text += fmt.Sprintf(" and %d more", len(ids)-maxHoverTasks)
	}
	return text + "\n"
}

// describeNextRuns describes a schedule, with the runs that are not yet due.
func (w *workspace) describeNextRuns(dag *ir.Dag) string {
	schedule := dag.Schedule
	schedule.Catchup = false // The backlog may be long, and is not what comes next.
	table, err := timetable.New(schedule)
	if schedule.Continuous {
		return "Schedule of `" + dag.ID + "`: a run starts whenever the previous one ends."
	}
	if err != nil || !table.IsTimeBased() && schedule.Assets == nil {
		return ""
	}
	text, now := "Schedule of `"+dag.ID+"`: `"+timetable.Describe(schedule)+"`", w.Now()
	var rows []string
	for run := range table.Upcoming(now) {
		run = run.In(table.Location())
		if run.RunAfter.After(now) {
			rows = append(rows, "| "+run.RunAfter.Format("Mon 2006-01-02 15:04:05 MST")+" | "+run.LogicalDate.Format("2006-01-02")+" |")
		}
		if len(rows) == maxHoverRuns {
			break
		}
	}
	switch {
	case len(rows) > 0:
		text += "\n\n| Next runs | `ds` |\n|---|---|\n" + strings.Join(rows, "\n")
	case table.IsTimeBased():
		text += "\n\nIt has no run to come."
	}
	return text
}
