package ui

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/service"
)

const (
	gridRunCount  = 40
	gridTaskCount = 50
)

// runHistory contains a page of a dag's tasks across a page of its runs.
type runHistory struct {
	*dagPageData
	Runs []*service.Run
	// tasks is a page of allTasks.
	tasks, allTasks []string
	// summaries is indexed by run, then by task.
	summaries       [][]service.Summary
	Pager, RunPager pager
}

func loadRunHistory(rc *requestContext, f *dagPageData) (*runHistory, error) {
	graph, err := loadGraph(rc, f.Dag.Version)
	if err != nil {
		return nil, err
	}
	h := &runHistory{dagPageData: f, Pager: newPager(rc, gridTaskCount), RunPager: newPagerForParam(rc, "runs", gridRunCount)}
	h.allTasks = listSortedTaskIDs(graph)
	h.tasks = h.Pager.paginate(filterBySearch(rc, slices.Clone(h.allTasks)))
	if h.Runs, err = listLatestRuns(rc, f.Dag.ID, &h.RunPager); err != nil {
		return nil, err
	}
	enableLiveUpdates(rc, f.Dag.ID, "")
	h.summaries, err = rc.svc.Instances().ListSummaries(rc.ctx, h.Runs, h.tasks)
	return h, err
}

// RenderTaskName renders the id of one of the dag's tasks.
func (h *runHistory) RenderTaskName(id string) template.HTML { return renderTaskName(id, h.allTasks) }

func findMaxDuration(rc *requestContext, runs []*service.Run) time.Duration {
	maxDuration := time.Millisecond
	for _, run := range runs {
		maxDuration = max(maxDuration, rc.computeElapsed(run.EffectiveStart(), run.Ended))
	}
	return maxDuration
}

// gridColumn is the header of a run's column, with a bar proportional to the run's duration.
type gridColumn struct {
	*service.Run
	Day       string
	Y, Height int
}

type gridRow struct {
	Task  string
	Cells template.HTML
}

func serveGridPage(rc *requestContext, f *dagPageData) error {
	h, err := loadRunHistory(rc, f)
	if err != nil {
		return err
	}
	isSelecting := rc.hasField("select")
	if isSelecting {
		rc.EventsURL = "" // A new run would shift the columns.
	}
	const barHeight, labelInterval = 44, 5
	columns := make([]gridColumn, len(h.Runs))
	rows := make([]gridRow, len(h.tasks))
	maxDuration := findMaxDuration(rc, h.Runs)
	runURLs, names := make([]string, len(h.Runs)), make([]string, len(h.Runs))
	for i, run := range h.Runs {
		height := max(2, int(barHeight*rc.computeElapsed(run.EffectiveStart(), run.Ended).Seconds()/maxDuration.Seconds()))
		columns[i] = gridColumn{Run: run, Y: barHeight - height, Height: height}
		runURLs[i] = runURL(run.DagID, run.RunID)
		names[i] = formatRunName(run)
		if i%labelInterval == 0 {
			columns[i].Day = strings.TrimSuffix(run.LogicalDate.Format("Jan 2 15:04"), " 00:00")
		}
	}
	// The cells are formatted directly, since a template is several times slower for this many.
	for t, task := range h.tasks {
		// The Tab key focuses a row's newest cell, and the arrow keys move from there.
		cells, focus := make([]string, len(h.Runs)), "data-row"
		for r, run := range slices.Backward(h.Runs) {
			s := &h.summaries[r][t]
			if s.State == engine.None && run.Record.Status.Done {
				cells[r] = "<td></td>" // The run's dag version has no such task.
				continue
			}
			if isSelecting {
				cells[r] = formatSelectableCell(run, s, names[r]+": "+describeSummary(rc, s))
				continue
			}
			cells[r] = fmt.Sprintf(`<td><a class="cell" %s data-state="%s" href="%s" title="%s"></a></td>`, focus, s.State,
				template.HTMLEscapeString(taskURL(runURLs[r], s.Key())), template.HTMLEscapeString(names[r]+": "+describeSummary(rc, s)))
			focus = `tabindex="-1"`
		}
		rows[t] = gridRow{task, template.HTML(strings.Join(cells, ""))}
	}
	inputs, err := loadDagInputs(rc, f.Dag)
	if err != nil {
		return err
	}
	return rc.render("grid", struct {
		*runHistory
		Inputs  *dagInputs
		Columns []gridColumn
		Rows    []gridRow
	}{h, inputs, columns, rows})
}

// formatSelectableCell returns the HTML of a cell that is a checkbox of the selection form.
func formatSelectableCell(run *service.Run, s *service.Summary, title string) string {
	return fmt.Sprintf(`<td><label class="cell" data-state="%s" title="%s">`+
		`<input type="checkbox" form="selection" name="item" value="%d:%s" aria-label="%[4]s, %[2]s"></label></td>`,
		s.State, template.HTMLEscapeString(title), run.Record.ID, template.HTMLEscapeString(s.ID))
}

// describeSummary formats a task's state with its duration or, for a mapped task, its element counts.
func describeSummary(rc *requestContext, s *service.Summary) string {
	switch {
	case s.Elements > 0 && s.State.IsTerminal():
		return fmt.Sprintf("%s %d/%d", formatState(s.State), s.Counts[s.State], s.Elements)
	case s.Elements > 0:
		return fmt.Sprintf("%s %d/%d", formatState(s.State), s.Counts[engine.Success], s.Elements)
	case s.Started.IsZero() || s.State != engine.Success && s.State != engine.Failed:
		return formatState(s.State)
	default:
		return formatState(s.State) + " · " + rc.FormatElapsed(s.Started, s.Ended)
	}
}
