package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/pythonenv"
	"dagc/stdlib/value"
)

// The values of `mode`.
const (
	modeAppend  = "append"
	modeReplace = "replace"
	modeUpsert  = "upsert"
)

// Load returns the `load` action.
func Load() *action.Action {
	return &action.Action{
		Keys: []action.Key{
			{
				Name: "load", Type: ir.StringType, Required: true,
				Doc: "Loads a file into a table of PostgreSQL, DuckDB, MySQL or SQLite, in one transaction. It is a path or " +
					"an `s3://` URL that ends in `.csv`, `.tsv`, `.jsonl` or `.ndjson`, optionally followed by `.gz`.",
			},
			{
				Name: "table", Type: ir.StringType, Required: true,
				Doc: "An existing table, as `orders` or `sales.orders`. The file's fields are matched to its columns by name.",
			},
			connKey,
			{
				Name: "mode", Type: ir.EnumOf(modeAppend, modeReplace, modeUpsert), Default: modeAppend,
				Doc: "`replace` first deletes the table's rows. `upsert` updates the rows with the same `key`, and inserts the rest.",
			},
			{Name: "key", Type: ir.ListOf(ir.AnyType), Form: action.Words, Doc: "The columns that identify a row, for `upsert`."},
			{
				Name: "ignore_unknown_columns", Type: ir.BoolType, Default: false,
				Doc: "Skips the fields that match no column, which are otherwise an error.",
			},
			{
				Name: "decimal_mark", Type: ir.EnumOf(".", ","),
				Doc: "The decimal mark of a CSV file. By default it is a point, or either in a file with semicolons.",
			},
			escapeFormulasKey,
			location.StoreConnKey,
			interpreterKey,
			pythonenv.RequirementsKey,
		},
		Output:            ir.RecordOf(ir.Field{Name: "rows", Type: ir.IntType}),
		OutputDoc:         "The number of rows in the file.",
		Check:             checkLoad,
		Run:               runLoad,
		ListPrerequisites: listPrerequisites,
		Simulate:          func(try *action.Try, _ value.Value) error { return validateLoad(try) },
	}
}

func checkLoad(use action.CallSite) []action.Problem {
	problems := slices.Concat(use.CheckConn("conn"), use.CheckConn(location.StoreConnKey.Name),
		location.CheckConstant(use.Keys["load"], validateRowFile), pythonenv.CheckRequirements(use))
	mode := modeAppend
	if operand := use.Keys["mode"]; operand != nil {
		if !operand.IsConstant {
			return problems
		}
		mode, _ = operand.Value.(string)
	}
	hasKey := use.Keys["key"] != nil
	if hasKey && mode != modeUpsert {
		problems = append(problems, action.Problem{
			Code: "bulk-option", Operand: use.Keys["key"], Message: "`key` has no effect in the mode " + mode,
			Help: `set mode = "upsert", or remove it`,
		})
	} else if !hasKey && mode == modeUpsert {
		problems = append(problems, action.Problem{Code: "bulk-option", Operand: use.Keys["mode"], Message: errNoKey.Error()})
	}
	return problems
}

var errNoKey = errors.New("an upsert needs `key`, the columns that identify a row")

func validateLoad(try *action.Try) error {
	if try.String("mode") == modeUpsert && len(try.Words("key")) == 0 {
		return errNoKey
	}
	if table := try.String("table"); slices.Contains(strings.Split(table, "."), "") {
		return fmt.Errorf("`table` is %q, which is not a name such as orders or sales.orders", table)
	}
	return validateRowFile(try.String("load"))
}

func runLoad(ctx context.Context, try *action.Try) (value.Value, error) {
	if err := validateLoad(try); err != nil {
		return nil, err
	}
	return runInSession(ctx, try, func(s session) (value.Value, error) {
		output, err := (&loader{try: try, session: s}).loadFile(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot load %s into %s: %w", try.String("load"), try.String("table"), err)
		}
		return output, nil
	})
}
