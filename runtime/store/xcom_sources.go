package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"dagc/runtime/engine"
)

// xcomSource is a FROM clause, with its conditions, that yields a part of the XComs.
type xcomSource struct {
	tables string
	where  whereBuilder
	// alias is the table whose primary key has the rows of a run in order.
	alias string
	order Order
	// pageTables, if not empty, replaces tables in the query of a page.
	pageTables string
	// The remaining fields are column expressions.
	name, created, isOutput, content, sealedContent string
}

// buildInstanceWhere returns the conditions on the run r, the instance i, and the key in the table alias.
func (f *XComFilter) buildInstanceWhere(alias string) (c whereBuilder) {
	c.addIf(true, alias+".run = r.id AND i.hook = '' AND i.state NOT IN (?, ?)", engine.Removed, engine.Expanded)
	c.addIf(f.Run != 0, "r.id = ?", f.Run)
	c.addIf(f.DagID != "", "r.dag_id = ?", f.DagID)
	c.addIf(f.RunID != "", "r.run_id = ?", f.RunID)
	c.addIf(f.Task != "", alias+".task = ?", f.Task)
	c.addIn(alias+".map_index", f.Indexes)
	return c
}

func (f *XComFilter) buildNamedSource() xcomSource {
	source := xcomSource{
		tables: "runs r CROSS JOIN xcoms x CROSS JOIN instances i", where: f.buildInstanceWhere("x"), alias: "x", order: f.Order,
		name: "x.name", created: "x.created_at", isOutput: "FALSE", content: "x.content", sealedContent: "x.sealed_content",
	}
	source.where.addIf(true, isCurrentXCom+" AND x.kind = ?", string(cmp.Or(f.Kind, KindXCom)))
	source.where.addIf(f.Name != "", "x.name = ?", f.Name)
	return source
}

func (f *XComFilter) isOfAllDags() bool { return f.Run == 0 && f.DagID == "" }

func (f *XComFilter) matchesOutputs() bool {
	return cmp.Or(f.Kind, KindXCom) == KindXCom && cmp.Or(f.Name, outputXComName) == outputXComName
}

// buildOutputSource reads a try before its instance, since most tries have no output. A named value can replace an
// output only if it matches f too, which hasNamedMatches reports.
func (f *XComFilter) buildOutputSource(ctx context.Context, hasNamedMatches bool) xcomSource {
	// All outputs have one name, and a constant sort key would prevent the use of an index.
	keys := slices.DeleteFunc(f.Order.Keys(), func(key string) bool { return strings.TrimPrefix(key, "-") == "xcom_name" })
	source := xcomSource{
		tables: "runs r CROSS JOIN tries t CROSS JOIN instances i", where: f.buildInstanceWhere("t"),
		alias: "t", order: Order(strings.Join(keys, ",")),
		name: "'" + outputXComName + "'", created: "t.ended_at", isOutput: "TRUE", content: "t.output", sealedContent: "t.sealed_output",
	}
	source.where.addIf(true, isInstanceOfTry+` AND i.state = 'success' AND t.output IS NOT NULL`)
	source.where.addIf(hasNamedMatches, `NOT EXISTS (SELECT 1 FROM xcoms x WHERE `+isCurrentXCom+` AND x.kind = ? AND x.name = ?)`,
		string(KindXCom), outputXComName)
	isUnfiltered := f.isOfAllDags() && f.RunID == "" && f.Task == "" && len(f.Conditions) == 0 && !HasScope(ctx)
	if isUnfiltered && len(keys) > 0 && strings.TrimPrefix(keys[0], "-") == "xcom_time" {
		source.pageTables = "tries t CROSS JOIN runs r CROSS JOIN instances i"
		source.where.addIf(true, "t.ended_at > 0") // Every try satisfies it. SQLite uses tries_by_end only for a range.
	}
	return source
}

// listSourceXComs returns the rows of source up to the end of f.Page, and their total.
func (q Queries) listSourceXComs(ctx context.Context, f *XComFilter, source xcomSource) (Listing[XCom], error) {
	order, err := source.order.buildOrderClause("r.id DESC, i.task, i.map_index, xcom_name", slices.Sorted(maps.Keys(xcomComparators))...)
	if err != nil {
		return Listing[XCom]{}, err
	}
	order = strings.ReplaceAll(order, " i.", " "+source.alias+".") // The columns are equal, and these have the index.
	if len(f.Conditions) > 0 {
		source.where.addConditions(f.Conditions, buildXComFields(source.name))
	}
	source.where.addIf(f.isOfAllDags() && HasScope(ctx), seekScopedRuns)
	var page Page
	if f.Limit > 0 {
		page.Limit = f.Offset + f.Limit
	}
	values := "NULL, NULL"
	if f.ReadValues {
		values = source.content + ", " + source.sealedContent
	}
	where := source.where.buildClause()
	rows, err := q.queryAll(ctx, (*XCom).fields, `SELECT r.id, r.dag_id, r.run_id, r.logical_date, r.run_after, i.task, i.map_index, `+
		source.name+` AS xcom_name, `+source.created+` AS xcom_time, `+source.isOutput+`, octet_length(`+source.content+`), `+values+
		` FROM `+cmp.Or(source.pageTables, source.tables)+where+order+page.buildLimitClause(), source.where.args...)
	if err != nil || page.Limit == 0 || len(rows) < page.Limit {
		return Listing[XCom]{rows, len(rows)}, err
	}
	var countedRows Page
	if f.Run == 0 {
		countedRows.Limit = f.Offset + MaxCountedRows
	}
	counted := `(SELECT 1 AS one FROM ` + source.tables + where + countedRows.buildLimitClause() + `) counted`
	total, err := q.countRows(ctx, counted, whereBuilder{args: source.where.args})
	return Listing[XCom]{rows, total}, err
}
