package api

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"dagc/runtime/store"
)

// wildcard matches every dag or every run in a path.
const wildcard = "~"

// Airflow's page sizes.
const (
	defaultLimit = 50
	maxLimit     = 100
)

// Paging contains the pagination parameters. Like every embedded request type, it is exported only because
// huma ignores unexported fields.
type Paging struct {
	Limit  int `query:"limit" minimum:"0" default:"50" doc:"Above 100 it is 100, and 0 is the default."`
	Offset int `query:"offset" minimum:"0"`
}

func (p Paging) toPage() store.Page {
	return store.Page{Offset: p.Offset, Limit: min(cmp.Or(p.Limit, defaultLimit), maxLimit)}
}

// Listing contains the pagination and sort parameters.
type Listing struct {
	Paging
	OrderBy []string `query:"order_by,explode" maxItems:"10" doc:"A field, after a minus for descending order."`
}

// Total is embedded in every list response.
type Total struct {
	Entries int `json:"total_entries"`
}

// ordering maps each sortable field name of the API to its column or comparator.
type ordering[T any] map[string]T

// parse calls visit for each field in orderBy.
func (o ordering[T]) parse(orderBy []string, visit func(field T, descending bool)) error {
	for _, text := range orderBy {
		name, descending := strings.CutPrefix(text, "-")
		field, ok := o[name]
		if !ok {
			return newProblem(http.StatusBadRequest, "order_by: cannot order by `%s`, only by %s", name, strings.Join(slices.Sorted(maps.Keys(o)), ", "))
		}
		visit(field, descending)
	}
	return nil
}

// parseStoreOrder converts orderBy, or defaultOrder if orderBy is empty, to the store's order. A field may have several
// columns, separated by commas.
func parseStoreOrder(columns ordering[string], orderBy []string, defaultOrder ...string) (store.Order, error) {
	if len(orderBy) == 0 {
		orderBy = defaultOrder
	}
	var keys []string
	err := columns.parse(orderBy, func(columnList string, descending bool) {
		for column := range strings.SplitSeq(columnList, ",") {
			if descending {
				column = "-" + column
			}
			keys = append(keys, column)
		}
	})
	return store.Order(strings.Join(keys, ",")), err
}

// comparisons is the ordering of a list in memory.
type comparisons[T any] = ordering[func(a, b T) int]

func compareBy[T any, K cmp.Ordered](key func(T) K) func(a, b T) int {
	return func(a, b T) int { return cmp.Compare(key(a), key(b)) }
}

// sortAndPaginate stably sorts the in-memory list items, and returns the requested page.
func sortAndPaginate[T any](items []T, l Listing, fields comparisons[T]) ([]T, Total, error) {
	var comparators []func(a, b T) int
	err := fields.parse(l.OrderBy, func(compare func(a, b T) int, descending bool) {
		if descending {
			comparators = append(comparators, func(a, b T) int { return compare(b, a) })
		} else {
			comparators = append(comparators, compare)
		}
	})
	if comparators != nil {
		slices.SortStableFunc(items, func(a, b T) int {
			for _, compare := range comparators {
				if order := compare(a, b); order != 0 {
					return order
				}
			}
			return 0
		})
	}
	return paginate(items, l.Paging), Total{len(items)}, err
}

func paginate[T any](items []T, p Paging) []T {
	return append([]T{}, store.Paginate(items, p.toPage())...)
}

// mapSlice applies convert to each of items. The result is never nil, so it never encodes as null.
func mapSlice[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// tryMapSlice is mapSlice for a conversion that can fail.
func tryMapSlice[T, U any](items []T, convert func(T) (U, error)) (_ []U, err error) {
	converted := make([]U, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		converted[i], err = convert(items[i])
	}
	return converted, err
}

// getSingleItem returns the result of a query by id, or a 404 error if listing is empty.
func getSingleItem[T any](listing store.Listing[T], err error, noun string, id int64) (item T, _ error) {
	if err == nil && len(listing.Items) > 0 {
		return listing.Items[0], nil
	}
	return item, cmp.Or(err, error(newProblem(http.StatusNotFound, "there is no %s %d", noun, id)))
}

func filterSlice[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(items, func(item T) bool { return !matches(item) })
}

// Batch contains the pagination and sort fields of a request body.
type Batch struct {
	OrderBy string `json:"order_by,omitempty"`
	Offset  int    `json:"page_offset,omitempty" minimum:"0"`
	Limit   int    `json:"page_limit,omitempty" minimum:"0"`
}

func (b Batch) toListing() Listing {
	return Listing{Paging{cmp.Or(b.Limit, maxLimit), b.Offset}, strings.Fields(b.OrderBy)}
}

// wildcardToEmpty returns id, or "" for the wildcard. An empty filter field matches everything.
func wildcardToEmpty(id string) string {
	if id == wildcard {
		return ""
	}
	return id
}
