package sql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/actions/sql/rowfile"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/value"
)

// loadTarget is a session that supports `load`.
type loadTarget interface {
	// beginLoad begins the transaction, and returns the columns of the table.
	beginLoad(ctx context.Context, l *loader) ([]rowfile.Column, error)
	// writeRows inserts or upserts the rows of l.reader.
	writeRows(ctx context.Context, l *loader) error
}

// loader loads one file in one session.
type loader struct {
	try     *action.Try
	session session
	mode    script.Mode
	reader  *rowfile.Reader
	// tableName is the table's qualified name, and table that name as SQL.
	tableName value.Ident
	table     string
	// columns contains the quoted names of reader.Columns, and keys those of an upsert's key.
	columns, keys []string
}

var errLoadUnsupported = errors.New("`load` supports PostgreSQL, DuckDB, MySQL and SQLite; " +
	"for this database, run its own COPY or LOAD statement with `sql`")

func (l *loader) loadFile(ctx context.Context) (_ value.Value, err error) {
	target, isSupported := l.session.(loadTarget)
	if !isSupported {
		return nil, errLoadUnsupported
	}
	if l.mode, err = l.session.readMode(ctx); err != nil {
		return nil, err
	}
	l.tableName = strings.Split(l.try.String("table"), ".")
	if l.table, err = script.FormatIdentifier(l.tableName, l.mode); err != nil {
		return nil, err
	}
	tableColumns, err := target.beginLoad(ctx, l)
	if err != nil {
		return nil, err
	}
	if len(tableColumns) == 0 {
		return nil, errors.New("the table does not exist; create it in an upstream task")
	}
	keyNames, err := l.markKeyColumns(tableColumns)
	if err != nil {
		return nil, err
	}
	if l.reader, err = l.openReader(ctx, tableColumns); err != nil {
		return nil, err
	}
	defer l.reader.Close()
	if err := l.quoteColumns(keyNames); err != nil {
		return nil, err
	}
	if l.try.String("mode") == modeReplace {
		if err := l.executeAll(ctx, "DELETE FROM "+l.table); err != nil {
			return nil, err
		}
	}
	if err := target.writeRows(ctx, l); err != nil {
		return nil, err
	}
	fmt.Fprintln(l.try.Log, "rows:", l.reader.RowCount)
	output := map[string]value.Value{"rows": l.reader.RowCount}
	if err := l.try.CheckOutput(output); err != nil {
		return nil, err
	}
	return output, l.executeAll(ctx, "COMMIT")
}

// markKeyColumns makes the key columns of an upsert required, and returns their names as the table spells them.
func (l *loader) markKeyColumns(tableColumns []rowfile.Column) ([]string, error) {
	if l.try.String("mode") != modeUpsert {
		return nil, nil
	}
	var names []string
	for _, name := range l.try.Words("key") {
		index := rowfile.FindColumn(tableColumns, name)
		if index < 0 {
			return nil, fmt.Errorf("the table has no column %q, which `key` names", name)
		}
		tableColumns[index].IsRequired = true
		names = append(names, tableColumns[index].Name)
	}
	return names, nil
}

func (l *loader) openReader(ctx context.Context, tableColumns []rowfile.Column) (*rowfile.Reader, error) {
	path := l.try.String("load")
	format, err := rowfile.ParseFormat(path)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return location.Open(ctx, l.try, path, location.StoreConnKey.Name) }
	return rowfile.NewReader(open, rowfile.Options{
		Format: format, Table: tableColumns, DecimalMark: l.try.String("decimal_mark"),
		IgnoreUnknownColumns: l.try.Bool("ignore_unknown_columns"), UnescapeFormulas: l.try.Bool(escapeFormulasKey.Name),
		ValidateTimes: l.mode.Dialect == script.SQLite, Location: l.try.Location,
	})
}

// quoteColumns sets columns and keys.
func (l *loader) quoteColumns(keyNames []string) error {
	var names []string
	for _, column := range l.reader.Columns {
		quoted, err := script.FormatIdentifier(value.Ident{column.Name}, l.mode)
		if err != nil {
			return err
		}
		names = append(names, column.Name)
		l.columns = append(l.columns, quoted)
	}
	for _, name := range keyNames {
		index := slices.Index(names, name)
		if index < 0 {
			return fmt.Errorf("the file has no column %q, which `key` names", name)
		}
		l.keys = append(l.keys, l.columns[index])
	}
	return nil
}

func (l *loader) executeAll(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := l.session.execute(ctx, statement, nil); err != nil {
			return err
		}
	}
	return nil
}

// queryRows returns the rows of query, with every value as a string or nil.
func (l *loader) queryRows(ctx context.Context, query string) ([]value.Value, error) {
	try := *l.try
	try.Task = &ir.Task{}
	try.Output = ir.ListOf(ir.ListOf(ir.StringType.OrNil()))
	out := newResult(&try)
	if err := l.session.execute(ctx, query, out); err != nil {
		return nil, err
	}
	return out.rows.decodeRows()
}

// queryColumns returns the columns that query describes by name, type and, optionally, "NO" if NULL is an error.
func (l *loader) queryColumns(ctx context.Context, query string) ([]rowfile.Column, error) {
	rows, err := l.queryRows(ctx, query)
	columns := make([]rowfile.Column, len(rows))
	for i, row := range rows {
		cells := row.([]value.Value)
		typeName := fmt.Sprint(cells[1])
		columns[i] = rowfile.Column{
			Name: fmt.Sprint(cells[0]), Type: typeName, Kind: classifyType(typeName), IsRequired: len(cells) > 2 && cells[2] == "NO",
			DropsOffset: dropsOffset(l.mode.Dialect, typeName),
		}
	}
	return columns, err
}

// dropsOffset reports whether typeName is a timestamp without a time zone, which `sql` reads in the dag's timezone.
// SQLite stores the offset as text, and a TIMESTAMP of MySQL is an instant.
func dropsOffset(dialect script.Dialect, typeName string) bool {
	typeName = strings.ToLower(typeName)
	switch dialect {
	case script.Postgres, script.DuckDB:
		return typeName == "timestamp" || strings.HasPrefix(typeName, "timestamp_")
	case script.MySQL:
		return strings.HasPrefix(typeName, "datetime")
	default:
		return false
	}
}

// classifyType returns the kind of the type that a catalog calls typeName.
func classifyType(typeName string) rowfile.Kind {
	for _, class := range []struct {
		pattern string
		kind    rowfile.Kind
	}{
		{`^array$`, rowfile.PostgresArray},
		{`\]$|^(struct|map|union)\(|^jsonb?$`, rowfile.JSON},
		{`^bool|^tinyint\(1\)`, rowfile.Boolean},
		{`^u?(tiny|small|medium|big|huge)?int(eger|\d)?\b`, rowfile.Integer},
		{`^(numeric|decimal|real|double|float)`, rowfile.Number},
		{`^(date|datetime|timestamp\w*)\b`, rowfile.Time},
		{`^$|char|text|clob|string|blob|binary|bytea|^(any|enum|set)\b`, rowfile.Text},
	} {
		if regexp.MustCompile(class.pattern).MatchString(strings.ToLower(typeName)) {
			return class.kind
		}
	}
	return rowfile.Other
}

// The temporary table that stores the rows of a file before they are merged, and its column that orders them.
const (
	stagingTable   = "dagc_staging"
	positionColumn = "dagc_position"
)

// buildMergeStatements returns the statements that upsert the rows of stagingTable, of which the last for each key wins.
func (l *loader) buildMergeStatements() []string {
	var assignments, conditions []string
	for _, column := range l.columns {
		if pair := column + " = source." + column; slices.Contains(l.keys, column) {
			conditions = append(conditions, "target."+pair)
		} else {
			assignments = append(assignments, pair)
		}
	}
	columns := strings.Join(l.columns, ", ")
	condition := strings.Join(conditions, " AND ")
	source := fmt.Sprintf("(SELECT DISTINCT ON (%[1]s) * FROM %[2]s ORDER BY %[1]s, %[3]s DESC) AS source",
		strings.Join(l.keys, ", "), stagingTable, positionColumn)
	overriding := ""
	if l.mode.Dialect == script.Postgres {
		overriding = " OVERRIDING SYSTEM VALUE" // As in COPY, the file supplies an identity column.
	}
	insert := fmt.Sprintf("INSERT INTO %[1]s (%[2]s)%[3]s SELECT %[2]s FROM %[4]s WHERE NOT EXISTS "+
		"(SELECT 1 FROM %[1]s AS target WHERE %[5]s) ORDER BY %[6]s", l.table, columns, overriding, source, condition, positionColumn)
	if len(assignments) == 0 {
		return []string{insert}
	}
	update := fmt.Sprintf("UPDATE %s AS target SET %s FROM %s WHERE %s", l.table, strings.Join(assignments, ", "), source, condition)
	return []string{update, insert}
}
