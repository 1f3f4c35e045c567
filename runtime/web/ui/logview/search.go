package logview

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
)

const (
	maxMatches = 200
	// matchContextBytes is how much of a long line is kept on each side of a match.
	matchContextBytes = 400
)

// Search returns the lines at or after offset that contain query, ignoring ASCII case. The window's End is
// the offset at which to continue the search.
func Search(ctx context.Context, log *io.SectionReader, query string, offset int64) (Window, error) {
	position, err := Position{Offset: offset}.resolve(log)
	result := Window{Start: position.Offset}
	needle := foldCase(nil, []byte(query))
	buffer, folded := make([]byte, maxWindowBytes+2*len(needle)), []byte(nil)
	for err == nil && position.Offset < log.Size() && len(result.Lines) < maxMatches {
		var block []byte
		if block, err = readAt(log, buffer, position.Offset); err != nil || len(block) == 0 {
			break
		}
		// A block ends at a line boundary. If a line exceeds a block, the next block overlaps this one.
		step := len(block)
		if position.Offset+int64(len(block)) < log.Size() {
			if step = bytes.LastIndexByte(block, '\n') + 1; step > 0 {
				block = block[:step]
			} else {
				step = len(block) - len(needle) + 1
			}
		}
		folded = foldCase(folded, block)
		consumed := 0
		for len(result.Lines) < maxMatches {
			matchIndex := bytes.Index(folded[consumed:], needle)
			if matchIndex < 0 || consumed == len(block) {
				position.Line += countLines(block[consumed:])
				consumed = max(consumed, step)
				break
			}
			matchIndex += consumed
			start, end := bytes.LastIndexByte(block[:matchIndex], '\n')+1, len(block)
			if n := bytes.IndexByte(block[matchIndex:], '\n'); n >= 0 {
				end = matchIndex + n + 1
			}
			start = max(start, matchIndex-matchContextBytes)
			excerpt := bytes.Clone(block[start:min(end, matchIndex+len(needle)+matchContextBytes)])
			result.Lines = append(result.Lines, Line{position.Offset + int64(start), position.Line + countLines(block[consumed:matchIndex]), excerpt})
			position.Line += countLines(block[consumed:end])
			consumed = end
		}
		position.Offset += int64(consumed)
		err = ctx.Err()
	}
	result.End = position.Offset
	return result, err
}

// foldCase copies text into buffer with its ASCII letters in lower case. Unlike
// bytes.ToLower it keeps every offset.
func foldCase(buffer, text []byte) []byte {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	buffer = append(append(buffer[:0], text...), make([]byte, 7)...)
	// Eight bytes at a time. The first sum sets a byte's high bit if the byte is at least A, the second if it
	// exceeds Z.
	for remaining := buffer; len(remaining) >= 8; remaining = remaining[8:] {
		word := binary.LittleEndian.Uint64(remaining)
		low := word &^ highBits
		uppercaseMask := (low + lowBits*(0x80-'A')) &^ (low + lowBits*(0x7f-'Z')) &^ word & highBits
		binary.LittleEndian.PutUint64(remaining, word|uppercaseMask>>2)
	}
	return buffer[:len(text)]
}
