package sql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/actions/sql/rowfile"
	"dagc/stdlib/value"
)

var (
	saveToKey = action.Key{
		Name: "save_to", Type: ir.StringType,
		Doc: "Streams the last statement's rows to a path or an `s3://` URL that ends in `.csv`, `.tsv`, `.jsonl` or " +
			"`.ndjson`, optionally followed by `.gz`. The output is then `{path: string, rows: int}`, or either field.",
	}
	escapeFormulasKey = action.Key{
		Name: "escape_formulas", Type: ir.BoolType, Default: true,
		Doc: "In a CSV file, text that a spreadsheet would run as a formula has a leading apostrophe: " +
			"`save_to` adds it, and `load` removes it.",
	}
)

// export is the file of `save_to`, which does not exist until it is published.
type export struct {
	path   string
	format rowfile.Format
	file   location.Writer
	writer *rowfile.Writer
}

// validateRowFile returns an error unless path is the location of a file in a supported format.
func validateRowFile(path string) error {
	if err := location.Validate(path); err != nil {
		return err
	}
	_, err := rowfile.ParseFormat(path)
	return err
}

func createExport(ctx context.Context, try *action.Try) (_ *export, err error) {
	e := &export{path: try.String(saveToKey.Name)}
	if e.format, err = rowfile.ParseFormat(e.path); err != nil {
		return nil, err
	}
	if e.file, err = location.Create(ctx, try, e.path, location.StoreConnKey.Name); err != nil {
		return nil, fmt.Errorf("cannot save to %s: %w", e.path, err)
	}
	e.writer = rowfile.NewWriter(e.file, e.format, try.Bool(escapeFormulasKey.Name))
	return e, nil
}

func (e *export) publishFile() error {
	err := e.writer.Close()
	if err == nil {
		err = e.file.Commit()
	}
	if err != nil {
		return fmt.Errorf("cannot save to %s: %w", e.path, err)
	}
	return nil
}

// selectExportOutput returns the path, the row count or a record of them, as outputType requires.
func selectExportOutput(outputType *ir.Type, path string, rowCount int) value.Value {
	switch outputType.Kind {
	case ir.KindString:
		return path
	case ir.KindInt:
		return rowCount
	}
	return map[string]value.Value{"path": path, "rows": rowCount}
}

// checkExport reports the errors of a task with `save_to`.
func checkExport(use action.CallSite) []action.Problem {
	operand := use.Keys[saveToKey.Name]
	if operand == nil {
		return nil
	}
	problems := location.CheckConstant(operand, validateRowFile)
	if use.Role == ir.RoleSensor || use.Role == ir.RoleBranch {
		problems = append(problems, action.Problem{
			Code: "bulk-option", Operand: operand, Message: "a sensor or a branch cannot have `save_to`",
			Help: "save the rows in a task of their own",
		})
	} else if use.Output != nil {
		if _, err := value.Convert(selectExportOutput(use.Output, "rows.csv", 0), use.Output, nil); err != nil {
			problems = append(problems, action.Problem{
				Code: "bulk-option", Operand: operand, Message: fmt.Sprintf("with `save_to`, the output cannot be %s", use.Output),
				Help: "declare {path: string, rows: int}, string for the path, or int for the row count",
			})
		}
	}
	return problems
}

// exportRow writes one row of a session's cells to the export.
func (r *result) exportRow(cells []value.Value) error {
	row := make([]rowfile.Cell, len(cells))
	for i, cell := range cells {
		var err error
		if row[i], err = encodeCell(cell); err != nil {
			return fmt.Errorf("row %d, column %q: %w", r.rowCount+1, r.columns[i], err)
		}
	}
	return r.exportEncodedRow(row)
}

func (r *result) exportEncodedRow(row []rowfile.Cell) error {
	r.rowCount++
	if err := r.export.writer.WriteRow(row); err != nil {
		return fmt.Errorf("cannot save row %d to %s: %w", r.rowCount, r.export.path, err)
	}
	return nil
}

// encodeCell returns the text of cell without loss of precision.
func encodeCell(cell value.Value) (rowfile.Cell, error) {
	switch c := cell.(type) {
	case nil:
		return rowfile.Cell{}, nil
	case string:
		return rowfile.Cell{Text: append([]byte{}, c...)}, nil
	case zonedText:
		return encodeCell(c.text)
	case decimal:
		return encodeNumber([]byte(c)), nil
	case jsonText:
		return rowfile.Cell{Text: []byte(c), IsJSON: true}, nil
	case float64:
		if math.IsNaN(c) || math.IsInf(c, 0) {
			return encodeCell(strconv.FormatFloat(c, 'g', -1, 64))
		}
	case []value.Value:
		var err error
		if cell, err = convertArray(c, ir.AnyType); err != nil {
			return rowfile.Cell{}, err
		}
	case uint64:
		return encodeNumber(strconv.AppendUint(nil, c, 10)), nil
	}
	text, err := value.ToJSON(cell)
	return rowfile.Cell{Text: text, IsJSON: true}, err
}

// encodeNumber returns a server's text of a number, which is a JSON string if it is NaN or an infinity.
func encodeNumber(text []byte) rowfile.Cell {
	last := text[len(text)-1]
	return rowfile.Cell{Text: text, IsJSON: '0' <= last && last <= '9'}
}

var errNothingToSave = errors.New("it returns no rows for `save_to`; end the script with a query")
