package rowfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxRecordBytes limits one row, so that an unclosed quote cannot consume all memory.
const maxRecordBytes = 16 << 20

// delimiterDeclaration starts the line with which Excel names a file's delimiter.
const delimiterDeclaration = "sep="

// csvScanner splits a CSV file into records. Unlike encoding/csv, it distinguishes an empty field from "", and
// preserves a CRLF inside quotes.
type csvScanner struct {
	scanner *bufio.Scanner
	// delimiter is 0 until it has been detected.
	delimiter byte
	// skipsSpace reports whether a space after a delimiter is part of the delimiter, as it is in the header.
	skipsSpace bool
	// fields is the current record, in which an unquoted empty field is nil. hasQuotes reports whether any is quoted.
	fields    [][]byte
	hasQuotes bool
	// line is the number of the current record's first line, and nextLine that of the next record.
	line, nextLine int
}

// fillingReader fills the buffer of each read. A bufio.Scanner rescans an incomplete record after each read, so short
// reads would make the time quadratic in the record's length.
type fillingReader struct{ source io.Reader }

func (r fillingReader) Read(buffer []byte) (total int, err error) {
	for total < len(buffer) && err == nil {
		var count int
		count, err = r.source.Read(buffer[total:])
		total += count
	}
	return total, err
}

func newRecordScanner(in io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(fillingReader{in})
	scanner.Buffer(make([]byte, bufferBytes), maxRecordBytes)
	return scanner
}

// getScanError returns the error that stopped scanner at line, or io.EOF.
func getScanError(scanner *bufio.Scanner, line int) error {
	switch err := scanner.Err(); {
	case err == nil:
		return io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: the row exceeds %d MiB, or a quote is never closed", line, maxRecordBytes>>20)
	default:
		return fmt.Errorf("line %d: %w", line, err)
	}
}

func newCSVScanner(in io.Reader) *csvScanner {
	s := &csvScanner{scanner: newRecordScanner(in), nextLine: 1}
	s.scanner.Split(s.splitRecord)
	return s
}

// scanRecord advances to the next record that is not blank. It returns io.EOF after the last.
func (s *csvScanner) scanRecord() error {
	for s.scanner.Scan() {
		for _, field := range s.fields {
			if field != nil && (s.hasQuotes || len(bytes.TrimSpace(field)) > 0) {
				return nil
			}
		}
	}
	return getScanError(s.scanner, s.nextLine)
}

// scanHeader advances to the first record, and detects the delimiter from it or from Excel's `sep=` line.
func (s *csvScanner) scanHeader() error {
	if err := s.scanRecord(); err != nil {
		return err
	}
	text := s.scanner.Bytes()
	if declared, isDeclared := bytes.CutPrefix(text, []byte(delimiterDeclaration)); isDeclared && len(declared) > 0 {
		s.delimiter = declared[0]
		return s.scanRecord()
	}
	s.delimiter = detectDelimiter(text)
	s.skipsSpace = bytes.Count(text, []byte{s.delimiter, ' '}) == len(s.fields)-1 && !s.hasQuotes
	return nil
}

// detectDelimiter returns the most frequent delimiter outside quotes in the first line of data.
func detectDelimiter(data []byte) byte {
	var counts [256]int
	isQuoted := false
	for _, c := range data {
		if c == '"' {
			isQuoted = !isQuoted
		} else if !isQuoted {
			if c == '\n' || c == '\r' {
				break
			}
			counts[c]++
		}
	}
	delimiter := byte(',')
	for _, candidate := range []byte(";\t|") {
		if counts[candidate] > counts[delimiter] {
			delimiter = candidate
		}
	}
	return delimiter
}

// splitRecord is a bufio.SplitFunc that also sets fields. A record ends at LF, CRLF or CR.
func (s *csvScanner) splitRecord(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if len(data) == 0 {
		return 0, nil, nil
	}
	delimiter := s.delimiter
	if delimiter == 0 {
		delimiter = detectDelimiter(data)
	}
	s.fields = s.fields[:0]
	s.hasQuotes = false
	lineCount := 1
	end := 0
	for {
		start := end
		var field []byte
		if start < len(data) && data[start] == '"' {
			var size int
			if field, size = unquoteField(data[start:]); size == 0 {
				if atEOF {
					return 0, nil, fmt.Errorf("the quote that opens field %d is never closed", len(s.fields)+1)
				}
				return 0, nil, nil
			}
			end += size
			s.hasQuotes = true
			lineCount += bytes.Count(field, []byte{'\n'})
		} else {
			for end < len(data) && data[end] != delimiter && data[end] != '\n' && data[end] != '\r' {
				end++
			}
			if end > start {
				field = data[start:end]
			}
		}
		s.fields = append(s.fields, field)
		if end == len(data) || data[end] != delimiter {
			break
		}
		end++
		if s.skipsSpace && end < len(data) && data[end] == ' ' {
			end++
		}
	}
	switch rest := data[end:]; {
	case !atEOF && (len(rest) == 0 || string(rest) == "\r"):
		return 0, nil, nil
	case len(rest) == 0:
	case bytes.HasPrefix(rest, []byte("\r\n")):
		end += 2
	case rest[0] == '\n', rest[0] == '\r':
		end++
	default:
		return 0, nil, fmt.Errorf(`field %d has text after its closing quote; write "" for a quote inside quotes`, len(s.fields))
	}
	s.line = s.nextLine
	s.nextLine += lineCount
	return end, data[:end], nil
}

// unquoteField returns the content and the encoded size of the quoted field at the start of data. The size is 0 if
// data does not contain the closing quote.
func unquoteField(data []byte) (field []byte, size int) {
	for end := 1; ; end++ {
		offset := bytes.IndexByte(data[end:], '"')
		if offset < 0 {
			return nil, 0
		}
		end += offset + 1
		if end < len(data) && data[end] == '"' {
			continue
		}
		field = data[1 : end-1]
		if len(field) > offset {
			field = bytes.ReplaceAll(field, []byte(`""`), []byte(`"`))
		}
		return field, end
	}
}
