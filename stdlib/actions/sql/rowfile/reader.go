package rowfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dagc/stdlib/value"
)

// Options configures a Reader.
type Options struct {
	Format Format
	// Table contains the columns of the destination.
	Table []Column
	// IgnoreUnknownColumns skips the fields that match no column of Table, which are otherwise an error.
	IgnoreUnknownColumns bool
	// UnescapeFormulas removes the apostrophe that a Writer puts before a formula.
	UnescapeFormulas bool
	// DecimalMark is "." or "," if the numbers of a CSV file are known to use it, and otherwise "".
	DecimalMark string
	// ValidateTimes rejects an invalid date or time, for a database that would store it as text.
	ValidateTimes bool
	// Location is the time zone of the columns that have DropsOffset.
	Location *time.Location
}

// decoder reads the rows of one format.
type decoder interface {
	// decodeRow stores the next row in row, and returns its line number. It returns io.EOF after the last row.
	decodeRow(row [][]byte) (line int, err error)
}

// Reader reads the rows of a file.
type Reader struct {
	// Columns contains the columns for which the file has values.
	Columns []Column
	// Line is the number of the first line of the current row. RowCount counts the rows read.
	Line, RowCount int

	options Options
	file    io.Closer
	decoder decoder
	row     [][]byte
	// allowsDecimalComma reports whether the file's delimiter suggests a locale with a decimal comma.
	allowsDecimalComma bool
}

// NewReader reads the column names of the file that open returns. A JSON Lines file has no header, so it is opened
// twice: first to collect its keys.
func NewReader(open func() (io.ReadCloser, error), options Options) (*Reader, error) {
	r := &Reader{options: options}
	newDecoder := r.newCSVDecoder
	if options.Format.IsJSON {
		r.options.DecimalMark = "."
		newDecoder = r.newJSONDecoder
	}
	var err error
	if r.decoder, err = newDecoder(open); err != nil {
		r.Close()
		return nil, err
	}
	r.row = make([][]byte, len(r.Columns))
	return r, nil
}

// openText closes any open file, and returns the decompressed text of a new one, decoded by its byte order mark.
func (r *Reader) openText(open func() (io.ReadCloser, error)) (io.Reader, error) {
	r.Close()
	file, err := open()
	if err != nil {
		return nil, err
	}
	r.file = file
	var in io.Reader = file
	if r.options.Format.IsGzip {
		if in, err = gzip.NewReader(file); err != nil {
			return nil, fmt.Errorf("the name ends in .gz, but the file cannot be decompressed: %s", err.Error())
		}
	}
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop)), nil
}

// Close closes the file.
func (r *Reader) Close() {
	if r.file != nil {
		_ = r.file.Close()
		r.file = nil
	}
}

// ReadRow returns a value for each of Columns, which is nil for NULL and valid until the next call. It returns
// io.EOF after the last row.
func (r *Reader) ReadRow() (_ [][]byte, err error) {
	if r.Line, err = r.decoder.decodeRow(r.row); err != nil {
		return nil, err
	}
	for i, text := range r.row {
		column := &r.Columns[i]
		if r.row[i], err = r.normalizeValue(text, column); err != nil {
			return nil, fmt.Errorf("line %d, column %q: %w", r.Line, column.Name, err)
		}
	}
	r.RowCount++
	return r.row, nil
}

// FindColumn returns the index of the column that name denotes, or -1. An exact match is preferred to one that
// ignores case, surrounding spaces, and the difference between a space, a hyphen and an underscore.
func FindColumn(columns []Column, name string) int {
	if index := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name }); index >= 0 {
		return index
	}
	foldName := func(name string) string {
		return strings.ReplaceAll(strings.ToLower(strings.Join(strings.Fields(name), "_")), "-", "_")
	}
	return slices.IndexFunc(columns, func(c Column) bool { return foldName(c.Name) == foldName(name) })
}

// addColumn adds the column that name denotes to Columns unless it is present. It returns its index there, or -1
// if the field is ignored.
func (r *Reader) addColumn(name string) (int, error) {
	if err := checkEncoding([]byte(name)); err != nil {
		return 0, err
	}
	tableIndex := FindColumn(r.options.Table, name)
	if tableIndex < 0 {
		if r.options.IgnoreUnknownColumns {
			return -1, nil
		}
		return 0, fmt.Errorf("the table has no column %s (it has %s); to skip it, set `ignore_unknown_columns = true`",
			value.Quote(name), r.listTableColumns())
	}
	column := r.options.Table[tableIndex]
	if !slices.Contains(r.Columns, column) {
		r.Columns = append(r.Columns, column)
	}
	return slices.Index(r.Columns, column), nil
}

func (r *Reader) listTableColumns() string {
	names := make([]string, len(r.options.Table))
	for i, column := range r.options.Table {
		names[i] = column.Name
	}
	return strings.Join(names, ", ")
}

func checkEncoding(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New(`the text is not UTF-8; save the file as "CSV UTF-8"`)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return errors.New("the text contains a NUL character")
	}
	return nil
}
