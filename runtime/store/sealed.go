package store

import (
	"context"
	"fmt"
	"strings"

	"dagc/runtime/engine"
)

// sealedColumn is a column of values that Vault.Seal has encrypted.
type sealedColumn struct {
	table, name string
	// primaryKey lists the columns of the table's primary key, separated by ", ".
	primaryKey string
}

// maxKeyColumns bounds the length of a sealedColumn.primaryKey.
const maxKeyColumns = 6

// sealedColumns lists every column whose name starts with "sealed_".
var sealedColumns = []sealedColumn{
	{"runs", "sealed_params", "id"},
	{"backfill_dates", "sealed_params", "backfill, run"},
	{"tries", "sealed_output", "run, task, map_index, hook, try"},
	{"expansions", "sealed_axes", "run, mapped"},
	{"watermarks", "sealed_output", "dag_id, origin, task, map_index, logical_date, run"},
	{"cache", "sealed_output", "origin, dag_id, task, cache_key"},
	{"asset_events", "sealed_output", "id"},
	{"xcoms", "sealed_content", "run, task, map_index, kind, name"},
}

// RewriteSealedValues replaces each encrypted value outside the table vault with the result of rewrite.
func (tx *Tx) RewriteSealedValues(ctx context.Context, rewrite func(ciphertext []byte) []byte) error {
	for _, column := range sealedColumns {
		if err := rewriteColumn(ctx, tx, column, column.name+" IS NOT NULL", singleColumn[[]byte], func(ciphertext *[]byte) any {
			return rewrite(*ciphertext)
		}); err != nil {
			return err
		}
	}
	// The suspension of a waiting instance is inside its JSON.
	details := sealedColumn{"instances", "detail", "run, task, map_index, hook"}
	detailFields := func(i *engine.Instance) []any { return []any{asJSON(&i.Detail)} }
	return rewriteColumn(ctx, tx, details, `detail LIKE '%"suspension":%'`, detailFields, func(i *engine.Instance) any {
		if i.Suspension != nil {
			i.Suspension = rewrite(i.Suspension)
		}
		return asJSON(&i.Detail)
	})
}

// rewriteColumn sets column to the result of rewrite in each row that matches condition. It reads one value at a
// time, since each may have many megabytes.
func rewriteColumn[T any](ctx context.Context, tx *Tx, column sealedColumn, condition string, fields func(*T) []any, rewrite func(*T) any) error {
	keyNames := strings.Split(column.primaryKey, ", ")
	// A key is an array, since queryAll copies each row out of one set of destinations.
	keyFields := func(key *[maxKeyColumns]any) (destinations []any) {
		for i := range keyNames {
			destinations = append(destinations, &key[i])
		}
		return destinations
	}
	keys, err := tx.queryAll(ctx, keyFields, `SELECT `+column.primaryKey+` FROM `+column.table+` WHERE `+condition)
	if err != nil {
		return err
	}
	isRow := strings.Join(keyNames, " = ? AND ") + " = ?"
	for _, keyArray := range keys {
		key := keyArray[:len(keyNames)]
		stored, err := tx.queryOne(ctx, fields, `SELECT `+column.name+` FROM `+column.table+` WHERE `+isRow, key...)
		if err == nil {
			_, err = tx.exec(`UPDATE `+column.table+` SET `+column.name+` = ? WHERE `+isRow, append([]any{rewrite(stored)}, key...)...)
		}
		if err != nil {
			return fmt.Errorf("cannot rewrite %s.%s: %w", column.table, column.name, err)
		}
	}
	return nil
}

// ListLocalRunOwners returns the owners of the unfinished local runs. Each may hold the key in memory.
func (q Queries) ListLocalRunOwners(ctx context.Context) ([]string, error) {
	return q.queryAll(ctx, singleColumn[string], `SELECT DISTINCT owner FROM runs WHERE origin <> '' AND owner <> '' AND NOT done`)
}
