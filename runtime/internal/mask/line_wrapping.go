package mask

import (
	"bytes"
	"sort"
)

const (
	// minWrapWidth is the shortest line of wrapped base64. Ruby wraps at 60 columns, PEM at 64 and MIME at 76.
	minWrapWidth = 60
	// maxBreakBytes limits a line break and the indentation that follows it.
	maxBreakBytes = 32
)

// textView is a source text with zero or more line breaks removed.
type textView struct {
	text   []byte
	breaks []removedBreak
}

// removedBreak records that the byte at offset in a view, and those after it, are shift bytes later in the source.
type removedBreak struct{ offset, shift int }

// listViews returns source itself and, if it contains wrapped base64, source with those line breaks removed.
func listViews(source []byte) []textView {
	var unwrapped textView
	var copied, runLength int
	for i := 0; i < len(source); i++ {
		if isBase64Char[source[i]] {
			runLength++
			continue
		}
		if runLength >= minWrapWidth {
			if length := measureLineBreak(source[i:]); length > 0 {
				unwrapped.text = append(unwrapped.text, source[copied:i]...)
				copied = i + length
				unwrapped.breaks = append(unwrapped.breaks, removedBreak{len(unwrapped.text), copied - len(unwrapped.text)})
				i = copied - 1
			}
		}
		runLength = 0
	}
	if copied == 0 {
		return []textView{{text: source}}
	}
	unwrapped.text = append(unwrapped.text, source[copied:]...)
	return []textView{{text: source}, unwrapped}
}

// isBase64Char covers the standard and the URL-safe alphabet.
var isBase64Char = func() (table [256]bool) {
	for _, c := range []byte(alphanumerics + "+/-_") {
		table[c] = true
	}
	return table
}()

// measureLineBreak returns the length of the line break and indentation at the start of text. The break may be
// escaped, as in JSON or Python's repr. A final backslash counts, because the next write may complete the escape.
func measureLineBreak(text []byte) int {
	length := 0
	for length < min(len(text), maxBreakBytes) {
		switch remainder := text[length:]; {
		case bytes.HasPrefix(remainder, []byte(`\n`)), bytes.HasPrefix(remainder, []byte(`\r`)):
			length += 2
		case remainder[0] == '\n', remainder[0] == '\r', string(remainder) == `\`:
			length++
		case length > 0 && (remainder[0] == ' ' || remainder[0] == '\t'):
			length++
		default:
			return length
		}
	}
	return length
}

// toSourceOffset converts an offset in v.text to an offset in the source.
func (v textView) toSourceOffset(offset int) int {
	breakCount := sort.Search(len(v.breaks), func(i int) bool { return v.breaks[i].offset > offset })
	if breakCount == 0 {
		return offset
	}
	return offset + v.breaks[breakCount-1].shift
}

// appendMatches appends the source range of each occurrence of pattern in v.text, including overlapping ones.
func (v textView) appendMatches(spans []span, pattern []byte) []span {
	for offset := 0; ; offset++ {
		index := bytes.Index(v.text[offset:], pattern)
		if index < 0 {
			return spans
		}
		offset += index
		spans = append(spans, span{v.toSourceOffset(offset), v.toSourceOffset(offset+len(pattern)-1) + 1})
	}
}
