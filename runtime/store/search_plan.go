package store

import (
	"slices"
	"strings"

	"dagc/runtime/engine"
)

// searchSegment is a range of a search result that one index returns in order, so that the cost of a page
// depends on its length and not on the size of the history.
type searchSegment struct {
	tables, where string
	// order is followed by the column run, from the newest.
	order Order
	run   string
	// scopeCondition is empty, seekScopedRuns or skipUnscopedRuns.
	scopeCondition string
}

// searchedTry is latestTry without its `+ 0`. A search has no constant run, and PostgreSQL plans it better this way.
const (
	searchedTry   = ` tries t ON ` + isSearchedTry
	isSearchedTry = `t.run = i.run AND ` + isSameTry
)

// SQLite preserves the order of a cross join, and uses a partial index only if the query has its exact
// predicate. Both databases omit the left join if no column of it is read.
func newRunScanSegment(where string, order Order) searchSegment {
	return searchSegment{tables: `runs r CROSS JOIN instances i LEFT JOIN` + searchedTry, where: where, order: order, run: "r.id"}
}

func newInstanceScanSegment(where string, order Order) searchSegment {
	return searchSegment{tables: `instances i CROSS JOIN runs r LEFT JOIN` + searchedTry, where: where, order: order, run: "i.run"}
}

// isFirstKeyNotNull reports whether where excludes NULL from the first column of order.
func (s searchSegment) isFirstKeyNotNull() bool {
	keys := s.order.Keys()
	return len(keys) > 0 && strings.HasSuffix(s.where, strings.TrimPrefix(keys[0], "-")+" IS NOT NULL")
}

// notSuccessSQL is the term of instances_by_state.
const notSuccessSQL = "i.state <> 'success'"

func (f *InstanceSearch) hasRunFilter() bool {
	return f.DagID != "" || len(f.DagIDs) > 0
}

func (f *InstanceSearch) excludesSuccess() bool {
	return len(f.States) > 0 && !slices.Contains(f.States, engine.Success)
}

// buildFullSegment returns the whole result as one segment.
func (f *InstanceSearch) buildFullSegment() searchSegment {
	if f.excludesSuccess() && !f.hasRunFilter() {
		return newInstanceScanSegment(notSuccessSQL, f.Order)
	}
	return newRunScanSegment("", f.Order)
}

// isSegmented reports whether no filter selects an index, so that the order does.
func (f *InstanceSearch) isSegmented() bool {
	return !f.hasRunFilter() && !f.excludesSuccess()
}

// buildFullOrder returns the order of the result if it is one segment.
func (f *InstanceSearch) buildFullOrder() Order {
	if f.Order == "r.logical_date" || f.Order == "r.run_after" {
		return f.Order + ",r.id" // Thousands of runs may share a date, and its index has them in this order.
	}
	return f.Order
}

// buildScopedSegment returns the result of splitSegments as one segment that starts from the dags in scope.
func (f *InstanceSearch) buildScopedSegment() searchSegment {
	segment := newRunScanSegment("", f.buildFullOrder())
	segment.scopeCondition = seekScopedRuns
	first, _, _ := strings.Cut(string(f.Order), ",")
	if sign, isByTask := strings.CutSuffix(first, "i.task"); isByTask {
		segment.order += Order("," + sign + "r.dag_id")
	}
	return segment
}

// splitSegments partitions the result by its first sort key, and returns the segments in order.
func (f *InstanceSearch) splitSegments() []searchSegment {
	fullSegment := f.buildFullSegment()
	fullSegment.order = f.buildFullOrder()
	if !f.isSegmented() {
		return []searchSegment{fullSegment}
	}
	first, otherKeys, _ := strings.Cut(string(f.Order), ",")
	column, descending := strings.CutPrefix(first, "-")
	secondaryOrder := Order(otherKeys)
	var segments []searchSegment
	switch column {
	case "i.started_at":
		return []searchSegment{newInstanceScanSegment("i.started_at IS NOT NULL", f.Order), newRunScanSegment("i.started_at IS NULL", secondaryOrder)}
	case "t.ended_at":
		ended := searchSegment{
			tables: `tries t CROSS JOIN runs r CROSS JOIN instances i`, where: isSearchedTry + " AND t.ended_at IS NOT NULL",
			order: f.Order, run: "r.id",
		}
		return []searchSegment{ended, newRunScanSegment("t.ended_at IS NULL", secondaryOrder)}
	case "i.task": // Ties go by dag, as dag_tasks has them.
		sign := strings.TrimSuffix(first, column)
		return []searchSegment{{
			tables: `dag_tasks d CROSS JOIN runs r CROSS JOIN instances i LEFT JOIN` + searchedTry,
			where:  "r.dag_id = d.dag_id AND i.task = d.task",
			order:  Order(sign + "d.task," + otherKeys + "," + sign + "d.dag_id"), run: "r.id",
		}}
	case "i.try":
		segments = []searchSegment{newInstanceScanSegment("i.try = 0", secondaryOrder), newRunScanSegment("i.try = 1", secondaryOrder), newInstanceScanSegment("i.try > 1", f.Order)}
	case "i.map_index": // Going by a dag's tasks passes over their elements.
		unmapped := searchSegment{
			tables: `runs r CROSS JOIN dag_tasks d CROSS JOIN instances i LEFT JOIN` + searchedTry,
			where:  "d.dag_id = r.dag_id AND i.task = d.task AND i.map_index = -1",
			order:  secondaryOrder, run: "r.id",
		}
		segments = []searchSegment{unmapped, newInstanceScanSegment("i.map_index >= 0", f.Order)}
	case "i.state":
		segments = []searchSegment{
			newInstanceScanSegment(notSuccessSQL+" AND i.state < 'success'", f.Order),
			newRunScanSegment("i.state = 'success'", secondaryOrder),
			newInstanceScanSegment(notSuccessSQL+" AND i.state > 'success'", f.Order),
		}
	default:
		return []searchSegment{fullSegment}
	}
	if descending {
		slices.Reverse(segments)
	}
	return segments
}
