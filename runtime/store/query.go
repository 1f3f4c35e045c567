package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"strings"
	"time"

	"dagc/runtime/errcode"
)

// Queries reads the database.
type Queries struct {
	querier querier
}

// queryAll returns a T for each row of query. fields returns the scan destinations of a T's columns.
func (q Queries) queryAll[T any](ctx context.Context, fields func(*T) []any, query string, args ...any) ([]T, error) {
	query, args, err := applyScope(ctx, query, args)
	if err != nil {
		return nil, err
	}
	rows, err := q.querier.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var (
		items []T
		item  T
	)
	destinations := fields(&item)
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

// queryOne returns the first row, or ErrNotFound.
func (q Queries) queryOne[T any](ctx context.Context, fields func(*T) []any, query string, args ...any) (*T, error) {
	items, err := q.queryAll(ctx, fields, query, args...)
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, errcode.ErrNotFound
	}
	return &items[0], nil
}

// queryByKeys is queryAll for a query that ends with IN, to which it appends keys. It pads them to a power of two,
// so that few statements are prepared.
func (q Queries) queryByKeys[T any](ctx context.Context, fields func(*T) []any, query string, keys []string, args ...any) ([]T, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	keyCount := 1 << bits.Len(uint(len(keys)-1))
	for i := range keyCount {
		args = append(args, keys[min(i, len(keys)-1)])
	}
	return q.queryAll(ctx, fields, query+formatPlaceholders(keyCount), args...)
}

// singleColumn is the fields function of a query that returns one column.
func singleColumn[T any](value *T) []any { return []any{value} }

// unixMicros stores a time as microseconds since 1970, and the zero time as NULL. It is both a query
// argument and a scan destination.
type unixMicros struct{ value *time.Time }

func (i unixMicros) Value() (driver.Value, error) {
	if i.value.IsZero() {
		return nil, nil
	}
	return i.value.UnixMicro(), nil
}

func (i unixMicros) Scan(stored any) error {
	switch stored := stored.(type) {
	case nil:
		*i.value = time.Time{}
	case int64:
		*i.value = time.UnixMicro(stored).UTC()
	default:
		return fmt.Errorf("a time is stored as %T", stored)
	}
	return nil
}

// jsonText stores raw JSON as text, and empty JSON as NULL.
type jsonText struct{ json *json.RawMessage }

func (t jsonText) Value() (driver.Value, error) {
	if len(*t.json) == 0 {
		return nil, nil
	}
	return string(*t.json), nil
}

func (t jsonText) Scan(stored any) error {
	var column sql.Null[[]byte]
	err := column.Scan(stored)
	*t.json = column.V
	return err
}

// jsonValue stores a value as JSON, and the zero value as NULL.
type jsonValue[T any] struct{ value *T }

func asJSON[T any](value *T) jsonValue[T] { return jsonValue[T]{value} }

func (e jsonValue[T]) Value() (driver.Value, error) {
	if reflect.ValueOf(e.value).Elem().IsZero() {
		return nil, nil
	}
	data, err := json.Marshal(e.value)
	return string(data), err
}

func (e jsonValue[T]) Scan(stored any) error {
	*e.value = *new(T)
	var data json.RawMessage
	if err := (jsonText{&data}).Scan(stored); err != nil || data == nil {
		return err
	}
	return json.Unmarshal(data, e.value)
}

// Payload is a JSON value that may hold secrets.
type Payload struct {
	// Masked is the value with its secrets masked. It is nil if there is no value.
	Masked json.RawMessage
	// Sealed is the whole value, encrypted, or nil if Masked contains the whole value.
	Sealed []byte
}

func (p *Payload) fields() []any { return []any{jsonText{&p.Masked}, &p.Sealed} }

// toNullableBlob returns data as a query argument that is NULL if data is nil.
func toNullableBlob(data []byte) any {
	if data == nil {
		return nil
	}
	return data
}

// insertBatchSize is the greatest number of rows per INSERT statement. Larger batches are no faster.
const insertBatchSize = 32

// insertAll executes `head VALUES (…), (…) tail` for items. appendRow appends one item's values to args.
// Each batch has a power of two of rows, so that few statements are prepared.
func (tx *Tx) insertAll[T any](head, tail string, items []T, appendRow func(args []any, item *T) []any) error {
	var (
		args  []any
		query string
	)
	for batchSize := 0; len(items) > 0; items = items[batchSize:] {
		previousSize := batchSize
		batchSize = min(insertBatchSize, 1<<(bits.Len(uint(len(items)))-1))
		args = args[:0]
		for i := range batchSize {
			args = appendRow(args, &items[i])
		}
		if batchSize != previousSize {
			rowPlaceholders := formatPlaceholders(len(args) / batchSize)
			query = head + " VALUES " + rowPlaceholders + strings.Repeat(","+rowPlaceholders, batchSize-1) + tail
		}
		if _, err := tx.exec(query, args...); err != nil {
			return err
		}
	}
	return nil
}

// whereBuilder builds a WHERE clause.
type whereBuilder struct {
	terms []string
	args  []any
}

// addIf adds term and its args to the conjunction if isEnabled is true.
func (c *whereBuilder) addIf(isEnabled bool, term string, args ...any) {
	if isEnabled {
		c.terms = append(c.terms, term)
		c.args = append(c.args, args...)
	}
}

func (c *whereBuilder) buildClause() string {
	if len(c.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.terms, " AND ")
}

// Page is a part of a listing. A zero Limit is no limit.
type Page struct{ Offset, Limit int }

// buildLimitClause inlines its numbers, since SQLite prepares a statement again whenever its LIMIT is bound.
func (p Page) buildLimitClause() string {
	return fmt.Sprintf(" LIMIT %d OFFSET %d", cmp.Or(int64(p.Limit), math.MaxInt64), p.Offset)
}

// Paginate returns page p of an in-memory list.
func Paginate[T any](items []T, p Page) []T {
	items = items[min(p.Offset, len(items)):]
	return items[:min(cmp.Or(p.Limit, len(items)), len(items))]
}
