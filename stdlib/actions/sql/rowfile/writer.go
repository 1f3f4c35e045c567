package rowfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"
)

const bufferBytes = 256 << 10

var errBinaryData = errors.New("it contains binary data that is not UTF-8; select it as hex or base64")

// Cell is one value of a row that is written.
type Cell struct {
	// Text is nil for NULL.
	Text []byte
	// IsJSON reports whether Text is a JSON value, such as a number, instead of a string.
	IsJSON bool
}

// Writer encodes rows.
type Writer struct {
	format         Format
	escapeFormulas bool
	out            *bufio.Writer
	compressor     *gzip.Writer
	columns        []string
	// encodedRow is reused between rows.
	encodedRow []byte
}

// NewWriter returns a Writer to out. If escapeFormulas is true, a CSV field that is a formula gets an apostrophe.
func NewWriter(out io.Writer, format Format, escapeFormulas bool) *Writer {
	w := &Writer{format: format, escapeFormulas: escapeFormulas}
	if format.IsGzip {
		w.compressor = gzip.NewWriter(out)
		out = w.compressor
	}
	w.out = bufio.NewWriterSize(out, bufferBytes)
	return w
}

// WriteHeader sets the column names. It must precede WriteRow.
func (w *Writer) WriteHeader(columns []string) error {
	w.columns = columns
	cells := make([]Cell, len(columns))
	for i, column := range columns {
		if slices.Contains(columns[:i], column) {
			return fmt.Errorf("two columns are named %q; rename one with AS", column)
		}
		cells[i].Text = []byte(column)
	}
	if w.format.IsJSON {
		return nil
	}
	return w.WriteRow(cells)
}

// WriteRow writes one row. It does not retain cells.
func (w *Writer) WriteRow(cells []Cell) error {
	isNullRow := !slices.ContainsFunc(cells, func(cell Cell) bool { return cell.Text != nil })
	row := w.encodedRow[:0]
	for i, cell := range cells {
		var err error
		switch {
		case !utf8.Valid(cell.Text):
			err = errBinaryData
		case w.format.IsJSON:
			row, err = w.appendMember(row, i, cell)
		case isNullRow:
			row = append(append(row, nullRowField...), w.format.delimiter)
		default:
			row = append(w.appendField(row, cell), w.format.delimiter)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", w.columns[i], err)
		}
	}
	row = row[:len(row)-1] // The last separator.
	if w.format.IsJSON {
		row = append(row, '}')
	}
	row = append(row, '\n')
	w.encodedRow = row
	_, err := w.out.Write(row)
	return err
}

// appendMember appends the object member for the column at index, followed by a comma.
func (w *Writer) appendMember(row []byte, index int, cell Cell) ([]byte, error) {
	if index == 0 {
		row = append(row, '{')
	}
	row, err := jsontext.AppendQuote(row, w.columns[index])
	if err != nil {
		return nil, err
	}
	row = append(row, ':')
	switch {
	case cell.Text == nil:
		row = append(row, "null"...)
	case cell.IsJSON:
		row, err = jsontext.AppendFormat(row, cell.Text, jsontext.AllowDuplicateNames(true))
	default:
		row, err = jsontext.AppendQuote(row, cell.Text)
	}
	return append(row, ','), err
}

// needsQuotes marks the bytes that are special in a CSV file with any of the delimiters that a Reader detects.
var needsQuotes = [256]bool{',': true, ';': true, '\t': true, '|': true, '"': true, '\r': true, '\n': true, '\\': true}

// hasSpecialStart reports whether a Reader could take text without quotes for NULL, a part of the delimiter, a blank
// row, a byte order mark or the declaration of a delimiter.
func hasSpecialStart(text []byte) bool {
	first, size := utf8.DecodeRune(text)
	return size == 0 || unicode.IsSpace(first) || first == '\ufeff' || bytes.HasPrefix(text, []byte(delimiterDeclaration))
}

func (w *Writer) appendField(row []byte, cell Cell) []byte {
	text := cell.Text
	if text == nil {
		return row
	}
	if w.escapeFormulas && isFormula(text) {
		text = append([]byte{'\''}, text...)
	}
	if !hasSpecialStart(text) && !slices.ContainsFunc(text, func(c byte) bool { return needsQuotes[c] }) {
		return append(row, text...)
	}
	row = append(row, '"')
	for _, c := range text {
		if c == '"' {
			row = append(row, c)
		}
		row = append(row, c)
	}
	return append(row, '"')
}

// Close flushes the rows, and ends the gzip stream. It does not close the underlying writer.
func (w *Writer) Close() error {
	if err := w.out.Flush(); err != nil || w.compressor == nil {
		return err
	}
	return w.compressor.Close()
}
