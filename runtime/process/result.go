package process

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"dagc/spec/ir"
)

// maxResultBytes includes a line ending, and one more byte to detect an oversized result.
const maxResultBytes = ir.MaxOutputBytes + len("\r\n") + 1

// readResultFile returns the content of $DAGC_OUTPUT, and whether the file exists.
func readResultFile(path string) (text string, exists bool, err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	} else if err != nil {
		return "", true, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(maxResultBytes)))
	if err == nil {
		text, err = parseResult(data)
	}
	return text, true, err
}

func parseResult(data []byte) (string, error) {
	data = bytes.TrimSuffix(bytes.TrimSuffix(data, []byte("\n")), []byte("\r"))
	if len(data) > ir.MaxOutputBytes {
		return "", fmt.Errorf("the output is larger than the limit of %d MiB; write it to a file, and give the file's path", ir.MaxOutputBytes>>20)
	}
	return string(data), nil
}

// lastLineWriter retains the last non-blank line of a stream, in bounded memory.
type lastLineWriter struct {
	// completeLine is the last terminated non-blank line, and partialLine the text after the last newline.
	completeLine, partialLine []byte
}

func (l *lastLineWriter) Write(p []byte) (int, error) {
	head, tail, hasNewline := bytes.Cut(p, []byte("\n"))
	l.appendText(head)
	if !hasNewline {
		return len(p), nil
	}
	l.endLine()
	end := bytes.LastIndexByte(tail, '\n') + 1
	if trimmedLength := len(bytes.TrimRight(tail[:end], " \t\r\n")); trimmedLength > 0 {
		line, _, _ := bytes.Cut(tail[bytes.LastIndexByte(tail[:trimmedLength], '\n')+1:], []byte("\n"))
		l.appendText(line)
		l.endLine()
	}
	l.appendText(tail[end:])
	return len(p), nil
}

func (l *lastLineWriter) appendText(text []byte) {
	text = text[:min(len(text), maxResultBytes-len(l.partialLine))]
	if size := len(l.partialLine) + len(text); size > cap(l.partialLine) {
		// Double the capacity: append grows a large slice by a quarter, and would allocate five times its final size.
		l.partialLine = append(make([]byte, 0, min(2*size, maxResultBytes)), l.partialLine...)
	}
	l.partialLine = append(l.partialLine, text...)
}

func (l *lastLineWriter) endLine() {
	if len(bytes.TrimLeft(l.partialLine, " \t\r")) > 0 {
		l.completeLine, l.partialLine = l.partialLine, l.completeLine
	}
	l.partialLine = l.partialLine[:0]
}

// finish ends the stream, and returns its last non-blank line.
func (l *lastLineWriter) finish() (string, error) {
	l.endLine()
	return parseResult(l.completeLine)
}
