package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// ErrNotEmpty is returned by CopyTo if the target already has rows.
var ErrNotEmpty = errors.New("it is not empty")

// CopyTo copies a snapshot of a SQLite store into the empty shared store target, in one transaction, and
// returns the row count. finalize runs last in that transaction, and reads the same snapshot.
func (s *Store) CopyTo(ctx context.Context, target *Store, finalize func(source Queries, tx *Tx) error) (rows int, err error) {
	targetDialect, err := target.getSharedDialect()
	if err != nil {
		return 0, err
	}
	snapshot, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer snapshot.Rollback() //nolint:errcheck // It only reads.
	source := Queries{snapshot}
	// A table is created after those that it refers to.
	tables, err := source.queryAll(ctx, singleColumn[string], `SELECT name FROM sqlite_master
		WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT IN ('schema_versions', 'lease') ORDER BY rowid`)
	if err != nil {
		return 0, err
	}
	// Setting a sequence may commit, so it has its own transaction. It is harmless if the copy then fails.
	err = target.Write(ctx, func(tx *Tx) error {
		if err := target.checkEmpty(ctx, tx, tables); err != nil {
			return err
		}
		return copySequences(ctx, source, targetDialect, tx)
	})
	if err != nil {
		return 0, err
	}
	err = target.Write(ctx, func(tx *Tx) error {
		if err := targetDialect.disableIdleTimeout(tx); err != nil {
			return err
		}
		if err := target.checkEmpty(ctx, tx, tables); err != nil {
			return err
		}
		if _, err := tx.exec(`DELETE FROM pools WHERE name = ?`, DefaultPool); err != nil {
			return err
		}
		for _, table := range tables {
			count, err := copyTable(ctx, snapshot, tx, table)
			rows += count
			if err != nil {
				return fmt.Errorf("copying %s: %w", table, err)
			}
		}
		return finalize(source, tx)
	})
	return rows, err
}

// checkEmpty returns ErrNotEmpty if one of tables has a row that a new database lacks.
func (s *Store) checkEmpty(ctx context.Context, tx *Tx, tables []string) error {
	for _, table := range tables {
		var c whereBuilder
		c.addIf(table == "pools", "name <> ?", DefaultPool)
		hasRows, err := tx.queryOne(ctx, singleColumn[bool], `SELECT EXISTS (SELECT 1 FROM `+table+c.buildClause()+`)`, c.args...)
		if err != nil {
			return err
		} else if *hasRows {
			return fmt.Errorf("cannot copy into %s: %w, since its table %s has rows", s.name, ErrNotEmpty, table)
		}
	}
	return nil
}

func copyTable(ctx context.Context, source *sql.Tx, tx *Tx, table string) (count int, err error) {
	rows, err := source.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return 0, err
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name()
	}
	var pending [][]any
	flush := func() error {
		defer func() { pending = pending[:0] }()
		return tx.insertAll(`INSERT INTO `+table+` (`+strings.Join(names, ", ")+`)`, "", pending,
			func(args []any, row *[]any) []any { return append(args, *row...) })
	}
	for ; rows.Next(); count++ {
		row := make([]any, len(columns))
		for i, c := range columns {
			row[i] = newScanDestination(c.DatabaseTypeName())
		}
		if err := rows.Scan(row...); err != nil {
			return 0, err
		}
		pending = append(pending, row)
		if len(pending) == insertBatchSize {
			if err := flush(); err != nil {
				return 0, err
			}
		}
	}
	return count, errors.Join(rows.Err(), flush())
}

// newScanDestination returns a scan destination for a column of columnType, which is also valid as a query
// argument.
func newScanDestination(columnType string) any {
	switch columnType {
	case "BOOLEAN":
		return new(sql.NullBool)
	case "TEXT":
		return new(sql.NullString)
	case "BYTEA":
		return new(sql.Null[[]byte])
	default:
		return new(sql.NullInt64)
	}
}

// copySequences copies each table's id sequence, so that no id is reused, not even that of a deleted row.
func copySequences(ctx context.Context, source Queries, target sharedDialect, tx *Tx) error {
	type sequence struct {
		table string
		last  int64
	}
	sequences, err := source.queryAll(ctx, func(c *sequence) []any { return []any{&c.table, &c.last} }, `SELECT name, seq FROM sqlite_sequence WHERE seq > 0`)
	if err != nil {
		return err
	}
	for _, c := range sequences {
		if err := target.setSequence(tx, c.table, c.last); err != nil {
			return err
		}
	}
	return nil
}
