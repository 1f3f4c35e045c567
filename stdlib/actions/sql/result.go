package sql

import (
	"fmt"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// result collects the rows of a statement, and converts them to the task's output.
type result struct {
	try *action.Try
	// rowType is the type of one row, or nil if rows are only counted.
	rowType *ir.Type
	// isList reports whether the output is a list of rows instead of one row.
	isList bool

	// export, if it is not nil, receives the rows instead of the output.
	export *export

	columns []string
	rows    rowBuffer
	// rowCount is the number of rows read, or of rows written by a statement without columns.
	rowCount int

	// ready is a sensor's result, and notReadyReason describes a first row that is not ready.
	ready          bool
	notReadyReason string
	output         value.Value
}

func newResult(try *action.Try) *result {
	r := &result{try: try, rowType: try.Output}
	if try.Output == nil {
		return r
	}
	r.isList = try.Output.Kind == ir.KindList || try.Output.Kind == ir.KindAny
	switch {
	case try.Output.Kind == ir.KindList:
		r.rowType = try.Output.Elem
	case try.Output.Kind == ir.KindAny && try.Task.Role == ir.RoleBranch:
		r.rowType = ir.StringType
	}
	return r
}

func (r *result) hasNamedColumns() bool {
	return slices.Contains([]ir.Kind{ir.KindRecord, ir.KindMap, ir.KindAny}, r.rowType.Kind)
}

// setColumns records the column names of a statement that returns rows, and checks them against rowType.
func (r *result) setColumns(columns []string) error {
	r.columns = columns
	switch {
	case r.export != nil:
		return r.export.writer.WriteHeader(columns)
	case r.rowType == nil, r.rowType.Kind == ir.KindList:
	case r.hasNamedColumns():
		for i, column := range columns {
			if slices.Contains(columns[:i], column) {
				return fmt.Errorf("two columns are named %q; rename one with AS", column)
			}
		}
	case len(columns) != 1:
		return fmt.Errorf("an output of %s needs one column, but there are %d (%s)",
			r.try.Output, len(columns), strings.Join(columns, ", "))
	}
	return nil
}

// addRow appends one row. It does not retain cells.
func (r *result) addRow(cells []value.Value) error {
	if r.export != nil {
		return r.exportRow(cells)
	}
	r.rowCount++
	if r.rowCount == 1 && r.try.IsSensor() {
		r.ready = isTruthy(cells[0])
		r.notReadyReason = "the first column is false, 0, empty or NULL"
	}
	if r.rowType == nil || r.try.IsSensor() && !r.ready {
		return nil
	}
	if r.rowCount > 1 && !r.isList {
		return fmt.Errorf("an output of %s needs one row, but there are more; declare a list, or add LIMIT 1", r.try.Output)
	}
	values := make([]value.Value, len(cells))
	for i, cell := range cells {
		var err error
		if values[i], err = convertCell(cell, r.getColumnType(i)); err != nil {
			return fmt.Errorf("row %d, column %q: %w", r.rowCount, r.columns[i], err)
		}
	}
	encodedRow, err := r.encodeRow(values)
	if err != nil {
		return fmt.Errorf("row %d does not match the output type: %w", r.rowCount, err)
	}
	if r.rows.size+len(encodedRow) > ir.MaxOutputBytes {
		return fmt.Errorf("the rows exceed the limit of %d MiB on an output at row %d; select less, or write them to a table",
			ir.MaxOutputBytes>>20, r.rowCount)
	}
	r.rows.appendRow(encodedRow)
	return nil
}

// encodeRow returns the JSON of the row with the given column values, converted to rowType.
func (r *result) encodeRow(values []value.Value) ([]byte, error) {
	row := values[0]
	switch {
	case r.hasNamedColumns():
		record := make(map[string]value.Value, len(values))
		for i, column := range r.columns {
			record[column] = values[i]
		}
		row = record
	case r.rowType.Kind == ir.KindList:
		row = values
	}
	row, err := value.Convert(row, r.rowType, r.try.Location)
	if err != nil {
		return nil, err
	}
	return value.ToJSON(row)
}

func (r *result) getColumnType(index int) *ir.Type {
	switch r.rowType.Kind {
	case ir.KindMap, ir.KindList:
		return r.rowType.Elem
	case ir.KindRecord:
		if t := r.rowType.Field(r.columns[index]); t != nil {
			return t
		}
		return ir.AnyType
	default:
		return r.rowType
	}
}

// checkAcceptsRowCount returns an error if the output type cannot store the result of a statement without columns.
func (r *result) checkAcceptsRowCount() error {
	if t := r.try.Output; t != nil && t.Kind != ir.KindInt && t.Kind != ir.KindAny {
		return fmt.Errorf("it gives only a count of rows, which is an int, but the output is %s", t)
	}
	return nil
}

// buildOutput sets output, and runs the worker's output check on it while the transaction can still be rolled back.
func (r *result) buildOutput() error {
	if r.columns == nil {
		r.ready = r.rowCount > 0
	}
	switch {
	case r.export != nil && r.columns == nil:
		return errNothingToSave
	case r.try.IsSensor() && !r.ready:
		return nil
	case r.try.Output == nil:
		return r.try.CheckOutput(nil)
	}
	output, err := r.selectOutput()
	if err != nil {
		return err
	}
	if r.output, err = value.Convert(output, r.try.Output, r.try.Location); err != nil {
		return fmt.Errorf("the rows do not match the output type: %w", err)
	}
	return r.try.CheckOutput(r.output)
}

// selectOutput returns the row count, all rows or the only row, as the output type requires.
func (r *result) selectOutput() (value.Value, error) {
	if r.export != nil {
		return selectExportOutput(r.try.Output, r.export.path, r.rowCount), nil
	}
	if r.columns == nil {
		return r.rowCount, r.checkAcceptsRowCount()
	}
	switch rows, err := r.rows.decodeRows(); {
	case err != nil:
		return nil, err
	case r.isList:
		return rows, nil
	case len(rows) > 0:
		return rows[0], nil
	case r.try.Output.Optional:
		return nil, nil
	}
	return nil, fmt.Errorf("it gave no row; to allow that, declare the output as %s", r.try.Output.OrNil())
}
