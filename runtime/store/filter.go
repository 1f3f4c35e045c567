package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// TimeRange is an inclusive time interval. A zero bound is unbounded.
type TimeRange struct{ From, To time.Time }

func (c *whereBuilder) addTimeRange(column string, p TimeRange) {
	c.addIf(!p.From.IsZero(), column+" >= ?", p.From.UnixMicro())
	c.addIf(!p.To.IsZero(), column+" <= ?", p.To.UnixMicro())
}

// addIn requires column to equal one of values, unless values is empty.
func (c *whereBuilder) addIn[T any](column string, values []T) {
	if len(values) > 0 {
		c.addIf(true, column+" IN "+formatPlaceholders(len(values)), toAnySlice(values)...)
	}
}

func formatPlaceholders(count int) string { return "(?" + strings.Repeat(",?", count-1) + ")" }

func toAnySlice[T any](values []T) []any {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = v
	}
	return args
}

// addContains requires expression to contain text, case-insensitively.
func (c *whereBuilder) addContains(text, expression string) {
	pattern := "%" + strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`).Replace(text) + "%"
	c.addIf(text != "", "LOWER("+expression+") LIKE LOWER(?) ESCAPE '!'", pattern)
}

// addLike is addContains for a pattern, in which % matches any substring and _ any character.
func (c *whereBuilder) addLike(pattern, expression string) {
	c.addIf(pattern != "", "LOWER("+expression+") LIKE LOWER(?) ESCAPE '!'", "%"+strings.ReplaceAll(pattern, "!", "!!")+"%")
}

// ErrOrder is returned for an Order that names an unsupported column.
var ErrOrder = errors.New("cannot sort")

// Order is a comma-separated list of sort columns. A `-` prefix sorts descending. An empty Order selects the
// listing's default.
type Order string

func (o Order) buildOrderClause(defaultOrder string, columns ...string) (string, error) {
	var terms []string
	for _, key := range o.Keys() {
		column, descending := strings.CutPrefix(key, "-")
		if !slices.Contains(columns, column) {
			return "", fmt.Errorf("%w by %q; choose from %s", ErrOrder, column, strings.Join(columns, ", "))
		}
		if descending {
			column += " DESC"
		}
		// Only these columns are nullable, and the databases sort NULL differently.
		if strings.HasSuffix(key, "_at") {
			column += " NULLS LAST"
		}
		terms = append(terms, column)
	}
	return " ORDER BY " + strings.Join(append(terms, defaultOrder), ", "), nil
}

// Keys returns the columns, with their signs.
func (o Order) Keys() []string {
	return strings.FieldsFunc(string(o), func(r rune) bool { return r == ',' })
}

func (q Queries) countRows(ctx context.Context, from string, c whereBuilder) (int, error) {
	count, err := q.queryOne(ctx, singleColumn[int], `SELECT COUNT(*) FROM `+from+c.buildClause(), c.args...)
	if err != nil {
		return 0, err
	}
	return *count, nil
}

// Listing is one page of what matches a filter, and the number on all pages.
type Listing[T any] struct {
	Items []T
	Total int
}

// queryListing reads page p, and runs a COUNT query only if the page does not determine the total.
func (q Queries) queryListing[T any](ctx context.Context, fields func(*T) []any, columns, from string, c whereBuilder, order string, p Page) (Listing[T], error) {
	items, err := q.queryAll(ctx, fields, `SELECT `+columns+` FROM `+from+c.buildClause()+order+p.buildLimitClause(), c.args...)
	total := p.Offset + len(items)
	if err == nil && (len(items) == 0 && p.Offset > 0 || len(items) == p.Limit && p.Limit > 0) {
		total, err = q.countRows(ctx, from, c)
	}
	return Listing[T]{append([]T{}, items...), total}, err
}

// queryListingInOnePass is queryListing for conditions that cost more to evaluate twice than their matches
// cost to read.
func (q Queries) queryListingInOnePass[T any](ctx context.Context, fields func(*T) []any, columns, from string, c whereBuilder, order string, p Page) (Listing[T], error) {
	var total int
	items, err := q.queryAll(ctx, func(item *T) []any { return append(fields(item), &total) },
		`SELECT `+columns+`, COUNT(*) OVER () FROM `+from+c.buildClause()+order+p.buildLimitClause(), c.args...)
	if err == nil && len(items) == 0 && p.Offset > 0 {
		total, err = q.countRows(ctx, from, c)
	}
	return Listing[T]{append([]T{}, items...), total}, err
}

// NamedCount is a name and its row count.
type NamedCount struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

func (t *NamedCount) fields() []any { return []any{&t.Name, &t.Count} }

// execAll runs statements that take the same arguments.
func (tx *Tx) execAll(args []any, queries ...string) error {
	for _, query := range queries {
		if _, err := tx.exec(query, args...); err != nil {
			return err
		}
	}
	return nil
}
