package diag

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// WriteText writes list as human-readable text, with ANSI colors if color is true.
func WriteText(w io.Writer, list List, color bool) error {
	var p printer
	p.color = color
	for _, d := range list {
		p.writeDiagnostic(d)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

const (
	bold   = "1"
	red    = "1;31"
	yellow = "1;33"
	blue   = "1;34"

	// maxLineWidth limits how much of a long line is shown around an annotation.
	maxLineWidth = 160
)

type printer struct {
	strings.Builder
	color       bool
	gutterWidth int
}

// annotation is an underlined span.
type annotation struct {
	Related
	symbol, style string
}

func (p *printer) colorize(style, text string) string {
	if !p.color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (p *printer) writeDiagnostic(d *Diagnostic) {
	style := red
	if d.Severity == Warning {
		style = yellow
	}
	fmt.Fprintf(p, "%s: %s\n", p.colorize(style, fmt.Sprintf("%s[%s]", d.Severity, d.Code)), p.colorize(bold, escapeControls(d.Message)))

	annotations := []annotation{{Related{Span: d.Span}, "^", style}}
	for _, related := range d.Related {
		annotations = append(annotations, annotation{related, "-", blue})
	}
	p.gutterWidth = 2
	for _, m := range annotations {
		p.gutterWidth = max(p.gutterWidth, len(strconv.Itoa(m.Span.StartPosition().Line)))
	}
	for len(annotations) > 0 {
		var sameFile, otherFiles []annotation
		for _, m := range annotations {
			if m.Span.Source == annotations[0].Span.Source {
				sameFile = append(sameFile, m)
			} else {
				otherFiles = append(otherFiles, m)
			}
		}
		p.writeExcerpt(sameFile)
		annotations = otherFiles
	}
	if d.Help != "" {
		fmt.Fprintf(p, "%s: %s\n", p.colorize(bold, "help"), escapeControls(d.Help))
	}
	p.WriteByte('\n')
}

// writeExcerpt writes annotations that are all in one file, under the location of the first.
func (p *printer) writeExcerpt(annotations []annotation) {
	source, first := annotations[0].Span.Source, annotations[0].Span.StartPosition()
	fmt.Fprintf(p, "%*s%s %s:%d:%d\n", p.gutterWidth, "", p.colorize(blue, "-->"), source.Path, first.Line, first.Column)
	if source.Text == "" {
		return
	}
	slices.SortStableFunc(annotations, func(a, b annotation) int { return cmp.Compare(a.Span.Start, b.Span.Start) })
	previousRow := ""
	for _, m := range annotations {
		lineNumber := m.Span.StartPosition().Line
		line, offset := source.Line(lineNumber)
		start, end := int(m.Span.Start)-offset, min(int(m.Span.End)-offset, len(line))
		before, marked, after := line[:start], line[start:end], line[end:]
		if len(line) > maxLineWidth {
			before = truncateStart(before, maxLineWidth/3)
			marked = truncateEnd(marked, maxLineWidth/3)
			after = truncateEnd(after, maxLineWidth/3)
		}
		before, marked = escapeControls(before), escapeControls(marked)
		if row := fmt.Sprintf("%s %s\n", p.colorize(blue, fmt.Sprintf("%*d |", p.gutterWidth, lineNumber)), before+marked+escapeControls(after)); row != previousRow {
			p.WriteString(row)
			previousRow = row
		}
		underline := strings.TrimSpace(strings.Repeat(m.symbol, max(1, displayWidth(marked))) + " " + escapeControls(m.Label))
		fmt.Fprintf(p, "%*s %s %*s%s\n", p.gutterWidth, "", p.colorize(blue, "|"), displayWidth(before), "", p.colorize(m.style, underline))
	}
}

func truncateEnd(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

func truncateStart(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-size:], "")
}

// escapeControls replaces control characters, so that a file cannot send them to the terminal.
func escapeControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.NewReplacer("\t", "    ", "\n", `\n`).Replace(text))
}

// displayWidth returns the number of terminal columns that text occupies.
func displayWidth(text string) int {
	total := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			total += 2
		default:
			total++
		}
	}
	return total
}
