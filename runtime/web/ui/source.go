package ui

import (
	"fmt"
	"html/template"
	"maps"
	"path"
	"slices"
	"strings"

	"dagc/runtime/store"
	"dagc/spec/ir"
)

const linesPerPage = 2000

// sourceURL returns the URL of span's line in the source of the dag version.
func sourceURL(dag *ir.Dag, span ir.Span) string {
	return buildURL(dagURL(dag.ID)+"/source", "version", dag.Hash, "file", span.File, "page", max(span.Line-1, 0)/linesPerPage+1) + fmt.Sprintf("#L%d", span.Line)
}

type sourceView struct {
	*dagPageData
	History  []store.Activation
	Selected store.Activation
	Files    []string
	File     string
	HTML     template.HTML
	Pager    pager
	IsDiff   bool
}

func serveSourcePage(rc *requestContext, f *dagPageData) (err error) {
	page := sourceView{dagPageData: f, Pager: newPager(rc, linesPerPage)}
	if page.History, page.Selected, err = loadSourceHistory(rc, f.Dag.ID); err != nil {
		return err
	}
	sources, err := rc.svc.Dags().GetSources(rc.ctx, page.Selected.Hash)
	if err != nil {
		return err
	}
	enableLiveUpdates(rc, f.Dag.ID, "")
	page.IsDiff = rc.hasField("diff") && page.Selected.PreviousNumber > 0
	if page.IsDiff {
		before, err := rc.svc.Dags().GetSources(rc.ctx, page.Selected.PreviousHash)
		if err != nil {
			return err
		}
		page.HTML = renderDiff(page.Pager.paginate(diffSources(rc, before, sources)))
	} else if len(sources) > 0 {
		page.Files = slices.Sorted(maps.Keys(sources))
		for _, name := range []string{page.Files[0], f.Dag.File, rc.FormValue("file")} {
			if slices.Contains(page.Files, name) {
				page.File = name
			}
		}
		page.HTML = renderSource(rc, page.File, sources[page.File], &page.Pager)
	}
	return rc.render("source", page)
}

func renderSource(rc *requestContext, name, text string, p *pager) template.HTML {
	var highlights []Highlight
	if path.Ext(name) == ".dag" {
		highlights = rc.language.Highlight(text)
	}
	var out strings.Builder
	start := 0
	for line := range strings.Lines(text) {
		offset, end := start, start+len(strings.TrimRight(line, "\r\n"))
		start += len(line)
		p.Total++
		if p.Total <= p.Offset || p.Total > p.Offset+p.Limit {
			continue
		}
		fmt.Fprintf(&out, `<div class="line" id="L%[1]d"><a tabindex="-1" href="#L%[1]d">%[1]d</a>`, p.Total)
		for ; len(highlights) > 0 && highlights[0].Start < end; highlights = highlights[1:] {
			if from, to := max(highlights[0].Start, offset), min(highlights[0].End, end); from < to {
				fmt.Fprintf(&out, `%s<span class="%s">%s</span>`, template.HTMLEscapeString(text[offset:from]), highlights[0].Kind, template.HTMLEscapeString(text[from:to]))
				offset = to
			}
			if highlights[0].End > end {
				break // The highlight continues on the next line.
			}
		}
		out.WriteString(template.HTMLEscapeString(text[offset:end]) + "</div>")
	}
	return template.HTML(out.String())
}

// diffSources returns the unified diff lines between the files of two versions, with the file name in each
// hunk header.
func diffSources(rc *requestContext, before, after map[string]string) (lines []string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		for line := range strings.Lines(rc.language.Diff(before[name], after[name])) {
			line = strings.TrimRight(line, "\r\n")
			if strings.HasPrefix(line, "@@") {
				line += " " + name
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func renderDiff(lines []string) template.HTML {
	var out strings.Builder
	classes := map[string]string{"+": "added", "-": "removed", "@": "hunk"}
	for _, line := range lines {
		fmt.Fprintf(&out, `<div class="line %s">%s</div>`, classes[line[:min(1, len(line))]], template.HTMLEscapeString(line))
	}
	return template.HTML(out.String())
}
