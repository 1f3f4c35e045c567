package diag

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Source is the text of one file, without a byte-order mark and with LF line endings, so that no later stage
// depends on how the file was saved.
type Source struct {
	// Path is the file's name in messages.
	Path string
	Text string

	indexOnce   sync.Once
	lineOffsets []int // the offset of each line's start
	runeCounts  []int // the number of characters before each multiple of runeStride
}

const runeStride = 32

var newlineNormalizer = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// NewSource returns the source with these contents.
func NewSource(path string, data []byte) *Source {
	text := strings.TrimPrefix(string(data), "\ufeff")
	if strings.Contains(text, "\r") {
		text = newlineNormalizer.Replace(text)
	}
	return &Source{Path: path, Text: text}
}

// Span returns the span of the byte range [start, end).
func (s *Source) Span(start, end int) Span { return Span{s, int32(start), int32(end)} }

// Position is a line and a column, both from 1. Columns count characters.
type Position struct{ Line, Column int }

// Position returns the line and column of the byte at offset.
func (s *Source) Position(offset int) Position {
	s.indexOnce.Do(s.buildIndex)
	line, found := slices.BinarySearch(s.lineOffsets, offset)
	if !found {
		line--
	}
	return Position{line + 1, s.countRunesBefore(offset) - s.countRunesBefore(s.lineOffsets[line]) + 1}
}

// Line returns the text of a line, counted from 1, and the offset of its
// start. A line past the last is empty and starts at the end of the text.
func (s *Source) Line(line int) (text string, offset int) {
	s.indexOnce.Do(s.buildIndex)
	if line > len(s.lineOffsets) {
		return "", len(s.Text)
	}
	offset = s.lineOffsets[line-1]
	text, _, _ = strings.Cut(s.Text[offset:], "\n")
	return text, offset
}

func (s *Source) buildIndex() {
	s.lineOffsets = []int{0}
	count := 0
	for i := range len(s.Text) + 1 {
		if i%runeStride == 0 {
			s.runeCounts = append(s.runeCounts, count)
		}
		if i < len(s.Text) && utf8.RuneStart(s.Text[i]) {
			count++
			if s.Text[i] == '\n' {
				s.lineOffsets = append(s.lineOffsets, i+1)
			}
		}
	}
}

// countRunesBefore takes constant time, so that a very long line does not cause quadratic time.
func (s *Source) countRunesBefore(offset int) int {
	count := s.runeCounts[offset/runeStride]
	for i := offset - offset%runeStride; i < offset; i++ {
		if utf8.RuneStart(s.Text[i]) {
			count++
		}
	}
	return count
}

// Span is a range of bytes in a source. The zero Span means no location.
type Span struct {
	Source     *Source
	Start, End int32
}

// Text returns the source text of the span.
func (s Span) Text() string { return s.Source.Text[s.Start:s.End] }

// StartPosition returns the position of the span's first character.
func (s Span) StartPosition() Position { return s.Source.Position(int(s.Start)) }

// EndPosition returns the position just after the span.
func (s Span) EndPosition() Position { return s.Source.Position(int(s.End)) }

// Through returns the span from the start of s to the end of last.
func (s Span) Through(last Span) Span { return Span{s.Source, s.Start, last.End} }

// Before returns the empty span at the start of s.
func (s Span) Before() Span { return Span{s.Source, s.Start, s.Start} }

// After returns the empty span at the end of s.
func (s Span) After() Span { return Span{s.Source, s.End, s.End} }

// Contains reports whether inner lies within s.
func (s Span) Contains(inner Span) bool {
	return s.Source == inner.Source && s.Start <= inner.Start && inner.End <= s.End
}
