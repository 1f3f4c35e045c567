package sql

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dagc/spec/ir"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/action"
	"dagc/stdlib/action/actiontest"
	"dagc/stdlib/value"
)

var anyRows = ir.ListOf(ir.ListOf(ir.AnyType))

func (s server) newLoadTry(path string, fields record) *action.Try {
	try := s.newTry(nil, "")
	delete(try.Fields, "sql")
	maps.Copy(try.Fields, record{"load": path, "table": "items", "mode": "append", "escape_formulas": true})
	maps.Copy(try.Fields, fields)
	return try
}

func (s server) writeFile(name, content string) string {
	path := filepath.Join(s.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.Fatal(err)
	}
	return path
}

func (s server) loadPath(path string, fields record) error {
	_, err := runLoad(s.Context(), s.newLoadTry(path, fields))
	return err
}

func (s server) mustLoad(name, content string, fields record) {
	s.Helper()
	if err := s.loadPath(s.writeFile(name, content), fields); err != nil {
		s.Errorf("loading %q: %v", content, err)
	}
}

func (s server) newSaveTry(path, query string) *action.Try {
	try := s.newTry(ir.IntType, query)
	try.Fields["save_to"] = path
	try.Fields["escape_formulas"] = true
	return try
}

func (s server) assertItems(expected ...value.Value) {
	s.Helper()
	s.assertOutput(append(list{}, expected...), anyRows, `select id, name, cast(unit_price * 100 as integer) from items order by id`)
}

func (s server) runBulkTests() {
	for name, test := range map[string]func(server){
		"round trip": testRoundTrip, "spreadsheets": testSpreadsheetFiles, "modes": testLoadModes,
		"bad rows": testBadRowLoadsNothing, "output check": testOutputCheckPrecedesPublishing,
	} {
		s.mustExecute(`drop table if exists items`)
		s.mustExecute(`create table items (id integer primary key, name text, unit_price decimal(8, 2), day date,
			is_new boolean not null default false)`)
		s.runSubtest(name, test)
	}
}

func TestBulk_SQLite(t *testing.T) {
	t.Parallel()
	server{T: t, uri: "sqlite:///" + filepath.Join(t.TempDir(), "a.db")}.runBulkTests()
}

func TestLoad_ValidatesDatesAndBooleansOnSQLite(t *testing.T) {
	t.Parallel()
	s := server{T: t, uri: "sqlite:///" + filepath.Join(t.TempDir(), "a.db")}
	s.mustExecute(`create table items (day datetime, is_new boolean)`)
	for _, day := range []string{"2026-02-30", "01-Feb-26", "2026/02/01", "#N/A"} {
		err := s.loadPath(s.writeFile("a.csv", "day,is_new\n"+day+",1\n"), nil)
		actiontest.AssertError(t, err, `line 2, column "day"`, "not a valid date")
	}
	actiontest.AssertError(t, s.loadPath(s.writeFile("a.csv", "is_new\nWAHR\n"), nil), `"WAHR" is not a boolean`)
	s.mustLoad("a.csv", "day,is_new\n2026-02-01,Yes\n2026-02-01T10:00:00Z,N\n1769940000,t\n", nil)
	s.assertOutput(list{1, 0, 1}, ir.ListOf(ir.IntType), `select is_new + 0 from items order by rowid`)
}

func TestBulk_MariaDB(t *testing.T) {
	t.Parallel()
	s := server{T: t, uri: testdb.MariaDB(t)}
	s.runBulkTests()
	s.mustExecute(`create table plain (id int) engine = MyISAM`)
	actiontest.AssertError(t, s.loadPath(s.writeFile("a.csv", "id\n1"), record{"table": "plain"}), "no transactions")
}

func TestBulk_Postgres(t *testing.T) {
	t.Parallel()
	s := server{T: t, uri: testdb.Postgres(t)}
	s.runBulkTests()
	badDate := s.writeFile("a.csv", "id,name,day\n\n7,\"a\nb\",2026-01-01\n8,c,2026-13-01\n")
	actiontest.AssertError(t, s.loadPath(badDate, nil), `line 5, column "day"`)
	actiontest.AssertError(t, s.loadPath(badDate, record{"mode": "upsert", "key": list{"id"}}), `line 5, column "day"`)

	s.mustExecute(`create schema "A b"; create table typed as select array['a"\', null, ''] texts, '{{1},{2}}'::text raw,
		'"x"'::jsonb j, '{"a": [1]}'::jsonb o, '\xff00'::bytea b, 'NaN'::float8 f, 12345678901234567890.10 n, now() t,
		interval '1 month' i, true yes; create table "A b".copy (like typed)`)
	for _, name := range []string{"a.csv", "a.jsonl"} {
		path := filepath.Join(t.TempDir(), name)
		testenv.Must(runTry(t.Context(), s.newSaveTry(path, `table typed`)))
		if err := s.loadPath(path, record{"table": "A b.copy", "mode": "replace"}); err != nil {
			t.Fatal(err)
		}
		s.assertOutput(true, ir.BoolType, `select x::text = y::text from typed x, "A b".copy y`)
	}
}

func testRoundTrip(s server) {
	texts := list{nil, "", " ", `\N`, `\.`, "NULL", "a,b;c\td|", `"q" \`, "x\r\ny\n", "é😀", "=1+1", "'=1+1", "@me", "-cmd|x"}
	s.mustExecute(`create table source (n int, name text); create table destination (name text)`)
	for i, text := range texts {
		s.mustExecute(`insert into source values ({{}}, {{}})`, i, text)
	}
	for _, name := range []string{"a.csv", "a.tsv.gz", "a.jsonl", "a.ndjson.gz"} {
		path := filepath.Join(s.TempDir(), name)
		if rowCount, err := runTry(s.Context(), s.newSaveTry(path, `select name from source order by n`)); rowCount != len(texts) {
			s.Fatalf("%s: saved %v rows: %v", name, rowCount, err)
		}
		if name == "a.csv" && !strings.Contains(string(testenv.Must(os.ReadFile(path))), "\n'=1+1\n''=1+1\n@me\n\"'-cmd|x\"\n") {
			s.Error("the formulas are not escaped")
		}
		if err := s.loadPath(path, record{"table": "destination", "mode": "replace"}); err != nil {
			s.Fatal(err)
		}
		s.assertOutput(texts, ir.ListOf(ir.StringType.OrNil()), `select name from destination`)
	}
}

func testSpreadsheetFiles(s server) {
	for _, content := range []string{
		"id,name,unit_price\n1,é,2.5\n2,b,\n",
		"\ufeffID;Name;Unit Price\r\n1;é;2,50\r\n;;\r\n\r\n2;b;\r\n",
		"id, name, unit_price\n1, é, 2.5\n2, \"b\", \n",
		"sep=;\rid;name;unit_price;\r1;é;2.5;\r2;b;;",
		"\n\"id\"\t\"name\"\t\"unit_price\"\n\"1.0\"\t\"é\"\t\" 2.5\"\n\"\"\t\"\"\t\"\"\n\"2\"\t\"b\"\t\"\"\n",
	} {
		s.mustLoad("a.csv", content, record{"mode": "replace"})
		s.assertItems(list{1, "é", 250}, list{2, "b", nil})
	}
}

func testLoadModes(s server) {
	upsert := record{"mode": "upsert", "key": list{"id"}}
	s.mustLoad("a.csv", "id,name,unit_price,is_new\n1,a,1,TRUE\n2,b,2,false\n", nil)
	s.mustLoad("a.jsonl", `{"id": 3, "x": 1}`+"\n\n"+`{"id": 4, "name": "d"}`, record{"ignore_unknown_columns": true})
	s.mustLoad("a.csv", "name,id\nold,2\ne,5\nnew,2\na,1\n", upsert)
	s.assertItems(list{1, "a", 100}, list{2, "new", 200}, list{3, nil, nil}, list{4, "d", nil}, list{5, "e", nil})
	s.mustLoad("a.jsonl", "", upsert)
	s.mustLoad("a.csv", "id;unit_price\n1;1,250\n", record{"mode": "replace", "decimal_mark": ","})
	s.assertItems(list{1, nil, 125})
}

func testBadRowLoadsNothing(s server) {
	s.mustLoad("a.csv", "id\n9\n", nil)
	for _, test := range []struct{ name, content, expected string }{
		{"a.csv", "id,name\n1,\"a\nb\"\n\n1.5,c\n", `line 5, column "id": "1.5" is not an integer`},
		{"a.csv", "id,is_new\n1,true\n\n2,\n", "line 4"},
		{"a.csv", "id,day\n1,01/02/2026\n", `line 2, column "day": the date "01/02/2026" depends on the locale`},
		{"a.csv", "id;unit_price\n1;1.234\n", "decimal_mark"},
		{"a.csv", "id,name\n1,caf\xe9\n", `line 2, column "name": the text is not UTF-8`},
		{"a.csv", "id,name\n1,a,b\n", "line 2: field 3 has a value"},
		{"a.csv", "id,name\n1\n", "line 2: the row ends after field 1"},
		{"a.csv", "id,name\n1,\"a\n", "line 2: the quote that opens field 2 is never closed"},
		{"a.csv", "id,nickname\n", `no column "nickname"`},
		{"a.csv", "id,day\n1,46024\n", "serial date"},
		{"a.csv", "id,ID\n", "twice"},
		{"a.csv", "Report\nid\n1\n", "the first row must be a header"},
		{"a.csv", "", "the file is empty"},
		{"a.csv.gz", "id\n1\n", "cannot be decompressed"},
		{"a.jsonl", "{\"id\": 1}\n{\"id\": ", "line 2"},
		{"a.xlsx", "", "must end in .csv"},
	} {
		actiontest.AssertError(s, s.loadPath(s.writeFile(test.name, test.content), record{"mode": "replace"}), test.expected)
	}
	missingKey := s.writeFile("a.csv", "id,name\n,a\n")
	actiontest.AssertError(s, s.loadPath(missingKey, record{"mode": "upsert", "key": list{"id"}}), `line 2, column "id"`)
	actiontest.AssertError(s, s.loadPath(missingKey, record{"table": "items; drop table items"}), "does not exist")
	s.assertItems(list{9, nil, nil})
}

func testOutputCheckPrecedesPublishing(s server) {
	rejectOutput := func(value.Value) error { return errors.New("rejected") }
	path := s.writeFile("a.csv", "id\n1\n")
	load := s.newLoadTry(path, nil)
	load.CheckOutput = rejectOutput
	_, err := runLoad(s.Context(), load)
	actiontest.AssertError(s, err, "rejected")

	save := s.newSaveTry(path, `insert into items (id) values (2); select name from items`)
	save.Output = nil
	save.CheckOutput = rejectOutput
	_, err = runTry(s.Context(), save)
	actiontest.AssertError(s, err, "rejected")
	_, err = runTry(s.Context(), s.newSaveTry(path, `insert into items (id) values (3)`))
	actiontest.AssertError(s, err, "returns no rows for `save_to`")
	s.assertItems()
	if actual := string(testenv.Must(os.ReadFile(path))); actual != "id\n1\n" {
		s.Errorf("the file was replaced with %q", actual)
	}
}
