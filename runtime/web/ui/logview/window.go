// Package logview reads a part of a log for display on a page.
//
// It takes a log of any size, and returns a bounded number of numbered lines, as HTML in which all log text
// is escaped. A position in a log is a byte offset, which remains valid as the log grows.
package logview

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"
)

// A window ends at whichever of these limits it reaches first.
const (
	maxWindowLines = 1000
	maxWindowBytes = 256 << 10
)

// maxLineBytes is the length at which a line is split. Its segments share a line number.
const maxLineBytes = 16 << 10

// Line is a line of a log, or a segment of a line that exceeds maxLineBytes.
type Line struct {
	Offset int64
	Number int
	text   []byte
}

// Window is a range of a log.
type Window struct {
	Lines []Line
	// Start and End are the offsets of its first byte and of the one after its last.
	Start, End int64
}

// Position is a byte offset with its line number. If Line is zero, it is computed by reading the log up to
// Offset.
type Position struct {
	Offset int64
	Line   int
}

func (p Position) resolve(log *io.SectionReader) (Position, error) {
	p.Offset = min(max(p.Offset, 0), log.Size())
	if p.Line > 0 {
		return p, nil
	}
	var count lineCounter
	_, err := io.CopyBuffer(&count, io.NewSectionReader(log, 0, p.Offset), make([]byte, min(p.Offset+1, maxWindowBytes)))
	return Position{p.Offset, int(count) + 1}, err
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(countLines(p))
	return len(p), nil
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

func readAt(log *io.SectionReader, buffer []byte, offset int64) ([]byte, error) {
	n, err := log.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffer[:n], err
}

// ReadFrom returns the window that starts at position.
func ReadFrom(log *io.SectionReader, position Position) (Window, error) {
	position, err := position.resolve(log)
	if err != nil {
		return Window{}, err
	}
	text, err := readAt(log, make([]byte, min(maxWindowBytes, log.Size()-position.Offset)), position.Offset)
	lines := splitLines(text, position)
	if position.Offset+int64(len(text)) < log.Size() && len(lines) > 1 {
		lines = lines[:len(lines)-1] // The last line may be truncated.
	}
	return newWindow(lines[:min(len(lines), maxWindowLines)], position.Offset), err
}

// ReadBefore returns the window that ends at position.
func ReadBefore(log *io.SectionReader, position Position) (Window, error) {
	return readLinesBefore(log, position, maxWindowLines)
}

func readLinesBefore(log *io.SectionReader, position Position, maxLines int) (Window, error) {
	position, err := position.resolve(log)
	if err != nil {
		return Window{}, err
	}
	start := max(0, position.Offset-int64(maxLines)*maxWindowBytes/maxWindowLines)
	text, err := readAt(log, make([]byte, position.Offset-start), start)
	lines := splitLines(text, Position{start, position.Line - countLines(text)})
	if start > 0 && len(lines) > 1 {
		lines = lines[1:] // The first line may be incomplete.
	}
	return newWindow(lines[max(0, len(lines)-maxLines):], position.Offset), err
}

// ReadAround returns a window with some lines before an offset, and more after it.
func ReadAround(log *io.SectionReader, offset int64) (Window, error) {
	position, err := Position{Offset: offset}.resolve(log)
	if err != nil {
		return Window{}, err
	}
	preceding, err := readLinesBefore(log, position, maxWindowLines/10)
	if err != nil {
		return Window{}, err
	}
	following, err := ReadFrom(log, position)
	return Window{append(preceding.Lines, following.Lines...), preceding.Start, following.End}, err
}

// ReadTail returns the last window of log. hint is a nearby position with a known line number, or zero.
func ReadTail(log *io.SectionReader, hint Position) (Window, error) {
	end := Position{Offset: log.Size()}
	if hint.Line > 0 && hint.Offset <= log.Size() {
		remaining := io.NewSectionReader(log, hint.Offset, log.Size()-hint.Offset)
		counted, err := Position{Offset: remaining.Size()}.resolve(remaining)
		if err != nil {
			return Window{}, err
		}
		end.Line = hint.Line + counted.Line - 1
	}
	return ReadBefore(log, end)
}

func newWindow(lines []Line, emptyOffset int64) Window {
	if len(lines) == 0 {
		return Window{Start: emptyOffset, End: emptyOffset}
	}
	last := lines[len(lines)-1]
	return Window{lines, lines[0].Offset, last.Offset + int64(len(last.text))}
}

func splitLines(text []byte, position Position) (lines []Line) {
	for line := range bytes.Lines(text) {
		for len(line) > 0 {
			size := min(len(line), maxLineBytes)
			for size < len(line) && size > maxLineBytes-utf8.UTFMax && !utf8.RuneStart(line[size]) {
				size--
			}
			lines = append(lines, Line{position.Offset, position.Line, line[:size]})
			line = line[size:]
			position.Offset += int64(size)
		}
		position.Line++
	}
	return lines
}
