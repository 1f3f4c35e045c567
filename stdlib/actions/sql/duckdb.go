package sql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/sql/rowfile"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// duckdb is a DB-API session that supports `load`.
type duckdb struct{ *dbapi }

// getDuckDBPath returns the file that c names, as for SQLite or in the extra setting `database`.
func getDuckDBPath(c *conn.Connection) string {
	return cmp.Or(c.Extra.Text("database"), filepath.Join(c.Host, c.Schema))
}

func openDuckDB(ctx context.Context, try *action.Try, c *conn.Connection) (_ session, err error) {
	resolved := *c
	resolved.Host = getDuckDBPath(c)
	switch {
	case resolved.Host == "":
		return nil, errors.New("it names no file; write duckdb:///:memory:, duckdb:///relative.duckdb or duckdb:////absolute.duckdb")
	case c.Password != "":
		return nil, errors.New("it has a password, but only local DuckDB files are supported")
	case GetWritablePath(c) != "":
		if resolved.Host, err = try.ResolveWritablePath(resolved.Host); err != nil {
			return nil, err
		}
	case resolved.Host != ":memory:":
		resolved.Host = try.Path(resolved.Host)
	}
	driver, err := openDriver(ctx, try, &resolved)
	return duckdb{driver}, err
}

func (d duckdb) beginLoad(ctx context.Context, l *loader) ([]rowfile.Column, error) {
	if err := l.executeAll(ctx, "BEGIN"); err != nil {
		return nil, err
	}
	schema, name := l.splitTableName("current_schema()")
	return l.queryColumns(ctx, fmt.Sprintf(`SELECT column_name, data_type, is_nullable FROM information_schema.columns
		WHERE lower(%s) IN (lower(table_catalog || '.' || table_schema), lower(table_schema) || CASE table_catalog WHEN current_database() THEN '' END)
		AND lower(table_name) = lower(%s) ORDER BY ordinal_position`, schema, name))
}

// writeRows passes the rows to DuckDB as a file of text values, and casts them into stagingTable. An error aborts the
// transaction, so a value that cannot be cast is searched for first.
func (d duckdb) writeRows(ctx context.Context, l *loader) error {
	path, err := d.sendRows(l.reader)
	if err != nil || l.reader.RowCount == 0 {
		return err
	}
	var casts, invalidCases []string
	for i, column := range l.reader.Columns {
		text := fmt.Sprintf("texts[%d]", i+2)
		source := text
		if column.Kind == rowfile.JSON {
			source = fmt.Sprintf("TRY_CAST(%s AS JSON)", text)
		}
		cast := fmt.Sprintf("TRY_CAST(%s AS %s)", source, column.Type)
		casts = append(casts, cast+" AS "+l.columns[i])
		if column.Kind == rowfile.JSON {
			// TRY_CAST replaces an invalid element with NULL, whereas TRY covers the whole value.
			cast = fmt.Sprintf("TRY(CAST(%s AS %s))", source, column.Type)
		}
		message := script.FormatString(fmt.Sprintf("column %q: the value is not a valid %s: ", column.Name, column.Type), l.mode)
		invalidCases = append(invalidCases, fmt.Sprintf("WHEN %[1]s IS NOT NULL AND %[2]s IS NULL THEN %[3]s || left(%[1]s, 80)",
			text, cast, message))
	}
	err = l.executeAll(ctx, fmt.Sprintf(`CREATE TEMPORARY TABLE %s AS
		SELECT texts[1]::BIGINT AS %s, CASE %s END AS dagc_error, %s
		FROM read_json(%s, format = 'newline_delimited', records = false, columns = {texts: 'VARCHAR[]'})`,
		stagingTable, positionColumn, strings.Join(invalidCases, " "), strings.Join(casts, ", "), script.FormatString(path, l.mode)))
	if err != nil {
		return err
	}
	invalidRows, err := l.queryRows(ctx, fmt.Sprintf("SELECT %s, dagc_error FROM %s WHERE dagc_error IS NOT NULL ORDER BY 1 LIMIT 1",
		positionColumn, stagingTable))
	if err != nil {
		return err
	}
	if len(invalidRows) > 0 {
		return fmt.Errorf("line %s, %s", invalidRows[0].([]value.Value)...)
	}
	if l.keys != nil {
		return l.executeAll(ctx, l.buildMergeStatements()...)
	}
	return l.executeAll(ctx, fmt.Sprintf("INSERT INTO %[1]s (%[2]s) SELECT %[2]s FROM %[3]s",
		l.table, strings.Join(l.columns, ", "), stagingTable))
}

// sendRows sends each row as a JSON array of its line number and its values, and returns the path of their file.
func (d duckdb) sendRows(reader *rowfile.Reader) (path string, err error) {
	encoder := json.NewEncoder(d.requests)
	err = encoder.Encode(map[string]any{"method": "receive_file"})
	var texts []any
	for err == nil {
		var row [][]byte
		if row, err = reader.ReadRow(); err != nil {
			break
		}
		texts = append(texts[:0], strconv.Itoa(reader.Line))
		for _, text := range row {
			if text == nil {
				texts = append(texts, nil)
			} else {
				texts = append(texts, string(text))
			}
		}
		err = encoder.Encode(texts)
	}
	if !errors.Is(err, io.EOF) {
		return "", err
	}
	_ = d.requests.WriteByte('\n') // readResult reports a failure.
	encodedPath, err := d.readResult(nil)
	if err != nil {
		return "", err
	}
	err = json.Unmarshal(encodedPath, &path)
	return path, err
}
