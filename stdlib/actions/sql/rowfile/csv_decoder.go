package rowfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The elements of csvDecoder.columnIndexes that are not indexes.
const (
	ignoredField = -1
	unnamedField = -2
)

type csvDecoder struct {
	*csvScanner
	// columnIndexes maps the index of a field to that of its column, up to the last field that has a name.
	columnIndexes    []int
	columns          []Column
	unescapeFormulas bool
}

func (r *Reader) newCSVDecoder(open func() (io.ReadCloser, error)) (decoder, error) {
	in, err := r.openText(open)
	if err != nil {
		return nil, err
	}
	d := &csvDecoder{csvScanner: newCSVScanner(in), unescapeFormulas: r.options.UnescapeFormulas}
	if err := d.scanHeader(); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty; it needs a header row")
	} else if err != nil {
		return nil, err
	}
	r.allowsDecimalComma = d.delimiter == ';'
	for i, field := range d.fields {
		d.fields[i] = d.unescapeField(field)
	}
	isColumnName := func(field []byte) bool { return FindColumn(r.options.Table, string(field)) >= 0 }
	if !slices.ContainsFunc(d.fields, isColumnName) {
		return nil, fmt.Errorf("line %d names no column of the table (%s); the first row must be a header, in UTF-8",
			d.line, r.listTableColumns())
	}
	for _, field := range d.fields {
		index := unnamedField
		if name := string(field); strings.TrimSpace(name) != "" {
			if index, err = r.addColumn(name); err != nil {
				return nil, fmt.Errorf("line %d: %w", d.line, err)
			}
		} else if r.options.IgnoreUnknownColumns {
			index = ignoredField
		}
		if index >= 0 && slices.Contains(d.columnIndexes, index) {
			return nil, fmt.Errorf("line %d: the header has the column %q twice", d.line, r.Columns[index].Name)
		}
		d.columnIndexes = append(d.columnIndexes, index)
	}
	for d.columnIndexes[len(d.columnIndexes)-1] == unnamedField {
		d.columnIndexes = d.columnIndexes[:len(d.columnIndexes)-1]
	}
	d.columns = r.Columns
	return d, nil
}

func (d *csvDecoder) decodeRow(row [][]byte) (int, error) {
	if err := d.scanRecord(); err != nil {
		return 0, err
	}
	// A spreadsheet that quotes every field writes a blank row as "","". A Writer writes the same only for a row of
	// empty texts, which requires that every column is text.
	for d.hasQuotes && !slices.ContainsFunc(d.fields, func(field []byte) bool { return len(field) > 0 || field == nil }) &&
		slices.ContainsFunc(d.columns, func(column Column) bool { return column.Kind != Text }) {
		if err := d.scanRecord(); err != nil {
			return 0, err
		}
	}
	if len(d.fields) < len(d.columnIndexes) {
		return 0, fmt.Errorf("line %d: the row ends after field %d, but the header has %d fields",
			d.line, len(d.fields), len(d.columnIndexes))
	}
	if !d.hasQuotes && !slices.ContainsFunc(d.fields, func(field []byte) bool { return string(field) != nullRowField }) {
		clear(d.fields)
	}
	for i, field := range d.fields {
		switch {
		case i >= len(d.columnIndexes) || d.columnIndexes[i] == unnamedField:
			if len(bytes.TrimSpace(field)) > 0 {
				return 0, fmt.Errorf("line %d: field %d has a value but no name in the header; quote a value that contains %q",
					d.line, i+1, d.delimiter)
			}
		case d.columnIndexes[i] == ignoredField:
		default:
			row[d.columnIndexes[i]] = d.unescapeField(field)
		}
	}
	return d.line, nil
}

// unescapeField removes the apostrophe that a Writer puts before a formula.
func (d *csvDecoder) unescapeField(field []byte) []byte {
	if d.unescapeFormulas && len(field) > 0 && field[0] == '\'' && isFormula(field) {
		return field[1:]
	}
	return field
}
