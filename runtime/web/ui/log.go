package ui

import (
	"fmt"
	"html/template"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/web/ui/logview"
)

// logView is the requested part of a try's log: the lines that contain `q`; the lines `from`, `before` or
// `at` an offset; or by default the last lines.
type logView struct {
	logview.Window
	HTML template.HTML
	Try  int
	Size int64
	// InProgress reports that the try has not ended, and Tail that the view opens scrolled to its end.
	InProgress, Tail bool
	// PageURL, FragmentURL and DownloadURL locate the try's page, this view alone, and the complete log.
	PageURL, FragmentURL, DownloadURL string
}

func readLog(rc *requestContext, run *service.Run, key engine.Key, try int) (*logView, error) {
	// The tries are read before the log is opened, so that a log reported as ended is complete.
	tries, err := rc.svc.Instances().ListTries(rc.ctx, run, &service.Task{ID: key.Task, MapIndex: key.Index, Hook: key.Hook})
	if err != nil {
		return nil, err
	}
	ended := run.Record.Status.Done || run.State == engine.RunInterrupted ||
		slices.ContainsFunc(tries, func(t service.Try) bool { return t.Number >= try })
	log, err := rc.svc.Logs().OpenLog(run, key, try)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	baseURL := runURL(run.DagID, run.RunID)
	view := &logView{
		Try: try, Size: log.Size(), InProgress: !ended, Tail: !rc.hasField("q") && !rc.hasField("from") && !rc.hasField("at"),
		PageURL:     buildURL(taskURL(baseURL, key), "try", try),
		FragmentURL: buildURL(addTaskQuery(baseURL+"/log", key), "try", try),
		DownloadURL: buildURL(addTaskQuery(baseURL+"/log.txt", key), "try", try),
	}
	if rc.r.Header.Get(refreshHeader) == strconv.Itoa(try) {
		return view, nil // The page keeps its current lines.
	}
	if view.Window, err = readLogWindow(rc, log.SectionReader); err != nil {
		return nil, err
	}
	view.HTML = view.renderLines(rc.FormValue("q"))
	return view, nil
}

func readLogWindow(rc *requestContext, log *io.SectionReader) (logview.Window, error) {
	parsePosition := func(field string) logview.Position {
		return logview.Position{Offset: int64(rc.getInt(field, 0)), Line: rc.getInt("line", 0)}
	}
	switch {
	case rc.hasField("q"):
		return logview.Search(rc.ctx, log, rc.FormValue("q"), parsePosition("from").Offset)
	case rc.hasField("at"):
		return logview.ReadAround(log, parsePosition("at").Offset)
	case rc.hasField("before"):
		return logview.ReadBefore(log, parsePosition("before"))
	case !rc.hasField("from"):
		return logview.ReadTail(log, logview.Position{})
	}
	window, err := logview.ReadFrom(log, parsePosition("from"))
	if err == nil && rc.hasField("follow") && window.End < log.Size() {
		return logview.ReadTail(log, parsePosition("from")) // A following client skips to the end instead of lagging.
	}
	return window, err
}

// renderLines renders the lines, highlighting searchText. Each line number links to that line in context.
func (l *logView) renderLines(searchText string) template.HTML {
	var out strings.Builder
	renderer, page := logview.Renderer{Mark: searchText}, template.HTMLEscapeString(l.PageURL)
	for _, line := range l.Lines {
		class := "line"
		text, isError := renderer.RenderLine(line)
		if isError {
			class += " error"
		}
		fmt.Fprintf(&out, `<div class="%s" id="L%[2]d"><a tabindex="-1" href="%[3]s&amp;at=%[2]d#L%[2]d">%[4]d</a>%[5]s</div>`, class, line.Offset, page, line.Number, text)
	}
	return template.HTML(out.String())
}

// serveLogFragment serves the log view without the page layout, for a script to insert.
func serveLogFragment(rc *requestContext) error {
	run, err := findRun(rc)
	if err != nil {
		return err
	}
	view, err := readLog(rc, run, rc.parseTaskKey(), rc.getInt("try", 1))
	if err != nil {
		return err
	}
	return rc.render("log_fragment", view)
}

func serveLogFile(rc *requestContext, f *taskPageData) error {
	if f.Try == nil {
		return newNotFoundError("`%s` has no log, since it has not started", f.Task.Key())
	}
	run, try := f.Run, f.Try.Number
	log, err := rc.svc.Logs().OpenLog(run, rc.parseTaskKey(), try)
	if err != nil {
		return err
	}
	defer log.Close()
	rc.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	rc.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": fmt.Sprintf("%s.%s.%d.log", run.DagID, rc.parseTaskKey(), try)}))
	http.ServeContent(rc.w, rc.r, "", time.Time{}, log)
	return nil
}
