package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"dagc/runtime/engine"
)

// XComKind distinguishes the named values that a try returns besides its output.
type XComKind string

// The kinds. The value of a link is its URL, as a JSON string.
const (
	KindXCom XComKind = "xcom"
	KindLink XComKind = "link"
)

// XComWrite sets one named value of a try, or deletes it if Value is empty.
type XComWrite struct {
	Kind  XComKind
	Name  string
	Value Payload
}

const isInstanceXCom = isInstanceRow + ` AND kind <> 'state'`

// WriteXComs applies writes to the values of the try of attempt, and deletes those of the instance's earlier tries.
func (tx *Tx) WriteXComs(run int64, attempt engine.Attempt, writes []XComWrite, now time.Time) error {
	task, index := attempt.Task, attempt.Index
	if _, err := tx.exec(`DELETE FROM xcoms WHERE`+isInstanceXCom+` AND try <> ?`, run, task, index, attempt.Try); err != nil {
		return err
	}
	for _, write := range writes {
		args := []any{run, task, index, string(write.Kind), write.Name}
		_, err := tx.exec(`DELETE FROM xcoms WHERE`+isInstanceXCom+` AND kind = ? AND name = ?`, args...)
		if err == nil && write.Value.Masked != nil {
			args = append(args, attempt.Try, unixMicros{&now}, jsonText{&write.Value.Masked}, toNullableBlob(write.Value.Sealed))
			_, err = tx.exec(`INSERT INTO xcoms (run, task, map_index, kind, name, try, created_at, content, sealed_content)
				VALUES `+formatPlaceholders(len(args)), args...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// DeleteXComs deletes the XComs and links of the instance key.
func (tx *Tx) DeleteXComs(run int64, key engine.Key) error {
	_, err := tx.exec(`DELETE FROM xcoms WHERE`+isInstanceXCom, run, key.Task, key.Index)
	return err
}

// XCom is a named value of the latest try of an instance.
type XCom struct {
	Run                   int64
	DagID, RunID          string
	LogicalDate, RunAfter time.Time
	Task                  string
	MapIndex              int
	Name                  string
	Created               time.Time
	// IsOutput is set if the value is the output of the instance.
	IsOutput bool
	// ValueBytes is the size of Value.Masked, whether or not that was read.
	ValueBytes int
	Value      Payload
}

func (x *XCom) fields() []any {
	return append([]any{
		&x.Run, &x.DagID, &x.RunID, unixMicros{&x.LogicalDate}, unixMicros{&x.RunAfter}, &x.Task, &x.MapIndex, &x.Name,
		unixMicros{&x.Created}, &x.IsOutput, &x.ValueBytes,
	}, x.Value.fields()...)
}

// XComFilter selects named values. A zero field matches all, except that Kind defaults to KindXCom.
type XComFilter struct {
	Kind               XComKind
	Run                int64
	DagID, RunID, Task string
	Indexes            []int
	Name               string
	// Conditions are on the fields of buildXComFields.
	Conditions Conditions
	// Order is by the keys of xcomComparators.
	Order Order
	// ReadValues fills XCom.Value.
	ReadValues bool
	Page
}

// outputXComName is the name under which the output of a success is listed, unless its try has set that name.
const outputXComName = "return_value"

// isCurrentXCom joins an instance i to the values x of its latest try. A cleared instance has none.
const isCurrentXCom = `x.run = i.run AND x.task = i.task AND x.map_index = i.map_index AND x.try = i.try
	AND i.hook = '' AND i.started_at IS NOT NULL`

// xcomComparators orders XComs in memory as the database does by each column.
var xcomComparators = map[string]func(a, b *XCom) int{
	"xcom_name":   func(a, b *XCom) int { return cmp.Compare(a.Name, b.Name) },
	"xcom_time":   func(a, b *XCom) int { return a.Created.Compare(b.Created) },
	"r.dag_id":    func(a, b *XCom) int { return cmp.Compare(a.DagID, b.DagID) },
	"r.run_id":    func(a, b *XCom) int { return cmp.Compare(a.RunID, b.RunID) },
	"r.run_after": func(a, b *XCom) int { return a.RunAfter.Compare(b.RunAfter) },
	"i.task":      func(a, b *XCom) int { return cmp.Compare(a.Task, b.Task) },
	"i.map_index": func(a, b *XCom) int { return cmp.Compare(a.MapIndex, b.MapIndex) },
}

// ListXComs returns the values that match, by default from the newest run to the oldest, and then by task, index and name.
// The total is counted up to MaxCountedRows beyond the page's offset, unless f selects one run.
func (q Queries) ListXComs(ctx context.Context, f XComFilter) (Listing[XCom], error) {
	ctx = withRunScope(ctx)
	listing, err := q.listSourceXComs(ctx, &f, f.buildNamedSource())
	if err != nil {
		return listing, err
	}
	if f.matchesOutputs() {
		outputs, err := q.listSourceXComs(ctx, &f, f.buildOutputSource(ctx, listing.Total > 0))
		if err != nil {
			return Listing[XCom]{}, err
		}
		listing.Items = append(listing.Items, outputs.Items...)
		listing.Total += outputs.Total
	}
	sortXComs(listing.Items, f.Order)
	listing.Items = Paginate(listing.Items, f.Page)
	return listing, nil
}

// sortXComs sorts items by the keys of sortOrder, and then in the default order of ListXComs.
func sortXComs(items []XCom, sortOrder Order) {
	keys := sortOrder.Keys()
	slices.SortFunc(items, func(a, b XCom) int {
		for _, key := range keys {
			column, isDescending := strings.CutPrefix(key, "-")
			if order := xcomComparators[column](&a, &b); order != 0 && isDescending {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return cmp.Or(cmp.Compare(b.Run, a.Run), cmp.Compare(a.Task, b.Task), cmp.Compare(a.MapIndex, b.MapIndex), cmp.Compare(a.Name, b.Name))
	})
}
