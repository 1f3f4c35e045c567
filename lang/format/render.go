package format

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// render returns the text of lines, aligning the `=` of adjacent keys and the trailing comments of adjacent
// lines.
func render(lines []line) string {
	keyWidths := computeColumnWidths(lines, func(l *line) (cellKind, int) {
		switch {
		case l.key != "":
			return cellAligned, utf8.RuneCountInString(l.key)
		case len(l.code) == 0:
			return cellIgnored, 0
		}
		return cellEndsColumn, 0
	})
	for i := range lines {
		if l := &lines[i]; l.key != "" {
			l.code = append([]byte(l.key+strings.Repeat(" ", keyWidths[i]-utf8.RuneCountInString(l.key))), l.code...)
		}
	}
	codeWidths := computeColumnWidths(lines, func(l *line) (cellKind, int) {
		if l.comment == "" || len(l.code) == 0 || l.isMultiline() {
			return cellEndsColumn, 0
		}
		return cellAligned, utf8.RuneCount(l.code)
	})
	var out strings.Builder
	for i, l := range lines {
		if l.blankAbove {
			out.WriteByte('\n')
		}
		out.WriteString(strings.Repeat("  ", l.indent))
		out.Write(l.code)
		if l.comment != "" && len(l.code) > 0 {
			out.WriteString(strings.Repeat(" ", 1+max(0, codeWidths[i]-utf8.RuneCount(l.code))))
		}
		out.WriteString(l.comment)
		out.WriteByte('\n')
	}
	return out.String()
}

func (l *line) isMultiline() bool { return bytes.IndexByte(l.code, '\n') >= 0 }

// cellKind is the effect of a line on an aligned column.
type cellKind int

const (
	cellEndsColumn cellKind = iota
	cellAligned
	cellIgnored
)

// computeColumnWidths returns, for each line, the maximum cell width of its section. A blank line, a
// different indent or the end of a code block ends a section.
func computeColumnWidths(lines []line, measure func(*line) (cellKind, int)) []int {
	widths := make([]int, len(lines))
	for from := 0; from < len(lines); {
		to, maxWidth := from, 0
		for ; to < len(lines); to++ {
			kind, width := measure(&lines[to])
			if kind == cellEndsColumn || to > from && (lines[to].blankAbove || lines[to].indent != lines[from].indent || lines[to-1].isMultiline()) {
				break
			}
			maxWidth = max(maxWidth, width)
		}
		for i := from; i < to; i++ {
			widths[i] = maxWidth
		}
		from = max(to, from+1)
	}
	return widths
}
