package sql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/sql/rowfile"
	"dagc/stdlib/actions/sql/script"
)

// insertBatchBytes is the size of the values at which an INSERT statement is sent.
const insertBatchBytes = 64 << 10

// splitTableName returns the table's schema, or defaultSchema, and its unqualified name, as SQL expressions.
func (l *loader) splitTableName(defaultSchema string) (schema, name string) {
	last := len(l.tableName) - 1
	schema = defaultSchema
	if last > 0 {
		schema = script.FormatString(strings.Join(l.tableName[:last], "."), l.mode)
	}
	return schema, script.FormatString(l.tableName[last], l.mode)
}

func (s *sqlite) beginLoad(ctx context.Context, l *loader) ([]rowfile.Column, error) {
	if err := l.executeAll(ctx, "BEGIN IMMEDIATE"); err != nil {
		return nil, err
	}
	schema, name := l.splitTableName("'main'")
	return l.queryColumns(ctx, fmt.Sprintf("SELECT name, type FROM pragma_table_info(%s, %s)", name, schema))
}

func (s *sqlite) writeRows(ctx context.Context, l *loader) error { return l.insertRows(ctx) }

func (m *mysql) beginLoad(ctx context.Context, l *loader) ([]rowfile.Column, error) {
	schema, name := l.splitTableName("DATABASE()")
	filter := fmt.Sprintf(" WHERE table_schema = %s AND table_name = %s", schema, name)
	engines, err := l.queryRows(ctx, "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)"+
		filter+" AND transactions <> 'YES'")
	if err != nil {
		return nil, err
	}
	if len(engines) > 0 {
		return nil, errors.New("the table's storage engine has no transactions, so a failed load could not be rolled back")
	}
	// Without strict mode, the server truncates an invalid value instead of rejecting it.
	if err := l.executeAll(ctx, "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')", "BEGIN"); err != nil {
		return nil, err
	}
	return l.queryColumns(ctx, "SELECT column_name, column_type FROM information_schema.columns"+filter+" ORDER BY ordinal_position")
}

func (m *mysql) writeRows(ctx context.Context, l *loader) error { return l.insertRows(ctx) }

// insertRows writes the file's rows with INSERT statements, and with UPDATE statements for an upsert.
func (l *loader) insertRows(ctx context.Context) error {
	var tuples []string
	var lines []int
	batchBytes := 0
	literals := make([]string, len(l.columns))
	for {
		row, err := l.reader.ReadRow()
		if errors.Is(err, io.EOF) {
			return l.insertBatch(ctx, tuples, lines)
		} else if err != nil {
			return err
		}
		for i, text := range row {
			literals[i] = "NULL"
			if text != nil {
				literals[i] = script.FormatString(string(text), l.mode)
			}
		}
		tuple := "(" + strings.Join(literals, ",") + ")"
		if l.keys != nil {
			if err := l.upsertRow(ctx, literals, tuple); err != nil {
				return fmt.Errorf("line %d: %w", l.reader.Line, err)
			}
			continue
		}
		tuples = append(tuples, tuple)
		lines = append(lines, l.reader.Line)
		batchBytes += len(tuple)
		if batchBytes >= insertBatchBytes {
			if err := l.insertBatch(ctx, tuples, lines); err != nil {
				return err
			}
			tuples = tuples[:0]
			lines = lines[:0]
			batchBytes = 0
		}
	}
}

func (l *loader) buildInsert(tuples ...string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", l.table, strings.Join(l.columns, ", "), strings.Join(tuples, ","))
}

// insertBatch inserts tuples. If that fails, it inserts them one at a time to find the invalid one among lines.
func (l *loader) insertBatch(ctx context.Context, tuples []string, lines []int) error {
	if len(tuples) == 0 {
		return nil
	}
	batchErr := l.executeAll(ctx, "SAVEPOINT batch", l.buildInsert(tuples...), "RELEASE SAVEPOINT batch")
	// The rollback fails if the error has ended the transaction, after which an INSERT would commit itself.
	if batchErr == nil || l.executeAll(ctx, "ROLLBACK TO SAVEPOINT batch") != nil {
		return batchErr
	}
	for i, tuple := range tuples {
		if err := l.executeAll(ctx, l.buildInsert(tuple)); err != nil {
			return fmt.Errorf("line %d: %w", lines[i], err)
		}
	}
	return batchErr
}

func (l *loader) upsertRow(ctx context.Context, literals []string, tuple string) error {
	var assignments, conditions []string
	for i, column := range l.columns {
		pair := column + " = " + literals[i]
		assignments = append(assignments, pair)
		if slices.Contains(l.keys, column) {
			conditions = append(conditions, pair)
		}
	}
	update := fmt.Sprintf("UPDATE %s SET %s WHERE %s", l.table, strings.Join(assignments, ", "), strings.Join(conditions, " AND "))
	out := newResult(&action.Try{Task: l.try.Task})
	if err := l.session.execute(ctx, update, out); err != nil || out.rowCount > 0 {
		return err
	}
	return l.executeAll(ctx, l.buildInsert(tuple))
}
