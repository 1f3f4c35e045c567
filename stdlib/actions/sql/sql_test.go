package sql

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"

	"dagc/spec/ir"
	"dagc/spec/testutil/testdb"
	"dagc/stdlib/action"
	"dagc/stdlib/action/actiontest"
	"dagc/stdlib/value"
)

type (
	list   = []value.Value
	record = map[string]value.Value
)

// server is a database that tests run scripts on.
type server struct {
	*testing.T
	uri string
	// blockingQuery returns one row and then blocks until it is cancelled. unboundedQuery returns rows
	// indefinitely.
	blockingQuery, unboundedQuery string
}

func (s server) newTry(output *ir.Type, text string, values ...value.Value) *action.Try {
	try := actiontest.NewTry(s, actiontest.Fields{"conn": s.uri, "sql": actiontest.Template(text, values...)})
	try.Output = output
	return try
}

func (s server) runScript(output *ir.Type, text string, values ...value.Value) (value.Value, error) {
	return runTry(s.Context(), s.newTry(output, text, values...))
}

func (s server) assertOutput(expected value.Value, output *ir.Type, text string, values ...value.Value) {
	s.Helper()
	if actual, err := s.runScript(output, text, values...); err != nil || !cmp.Equal(actual, expected) {
		s.Errorf("%s\n  actual %#v (%v)\nexpected %#v", text, actual, err, expected)
	}
}

func (s server) mustExecute(text string, values ...value.Value) {
	s.Helper()
	s.assertOutput(nil, nil, text, values...)
}

func (s server) assertError(expected string, output *ir.Type, text string, values ...value.Value) {
	s.Helper()
	_, err := s.runScript(output, text, values...)
	actiontest.AssertError(s, err, expected)
}

// runCommonTests runs the tests that every dialect must pass.
func (s server) runCommonTests() {
	for name, test := range map[string]func(server){
		"outputs": testOutputs, "transactions": testTransactions, "lists": testLists, "times": testTimes, "sensor": testSensor,
		"limit": testOutputLimit, "cancel": testCancellation, "secrets": testSecretRedaction, "any text": testArbitraryText, "any number": testArbitraryNumbers,
		"output check": testOutputCheckPrecedesCommit, "log": testLogShowsIdentifiers,
	} {
		s.runSubtest(name, test)
	}
}

func (s server) runSubtest(name string, test func(server)) {
	s.Run(name, func(t *testing.T) { test(server{t, s.uri, s.blockingQuery, s.unboundedQuery}) })
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	const numbers = `with recursive n(i) as (select 1 union all select i + 1 from n) `
	s := server{t, "sqlite:///" + filepath.Join(t.TempDir(), "é a.db"), numbers + `select i from n where i = 1`, numbers + `select printf('%1000d', i) from n`}
	s.runCommonTests()
	s.assertOutput("2026-03-01T06:30:00Z", ir.StringType, `create table d (at datetime); insert into d values ('2026-03-01T06:30:00Z'); select at from d`)
	s.assertOutput(list{2}, ir.ListOf(ir.IntType), `create table a (n); create table b (n);
		create trigger copy after insert on a begin insert into b values (new.n + {{}}); end;
		insert into a values (1); select n from b`, 1)
	s.assertOutput(0, ir.IntType, `insert into a values (1); drop table b`)
	s.assertOutput(list{90 * time.Second, time.Second / 2}, ir.ListOf(ir.DurationType), `select {{}} union all select 0.5`, 90*time.Second)
	s.mustExecute(`vacuum`)
	s.runSubtest("settings", testSQLiteSettings)
	s.assertOutputInZone(time.FixedZone("", -5*3600), time.Unix(86400, 0), ir.TimeType, `select datetime(86400, 'unixepoch')`)
	utcInstant, zonedInstant := time.Unix(86400, 0).UTC(), time.Unix(86400, 0).In(time.FixedZone("", 3600))
	s.assertOutputInZone(zonedInstant.Location(), list{utcInstant, zonedInstant}, ir.ListOf(ir.TimeType),
		`select {{}} union all select {{}}`, utcInstant, zonedInstant)
	s.assertError("write an interpolation", nil, `select :day`)
	s.assertError("no such column", nil, `select {{}} from a`, value.Ident{"typo"})
	s.assertError("binary data", ir.StringType, `select x'ff'`)

	// Writers wait for each other.
	s.mustExecute(`create table turns (n)`)
	errs := make(chan error)
	for i := range 8 {
		go func() {
			_, err := s.runScript(nil, `select count(*) from turns; insert into turns values ({{}})`, i)
			errs <- err
		}()
	}
	for range 8 {
		if err := <-errs; err != nil {
			t.Error(err)
		}
	}
	s.assertOutput(8, ir.IntType, `select count(*) from turns`)
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	s := server{t, testdb.Postgres(t), `select 1 union all select 2 from pg_sleep(600)`, `select repeat('x', 1000) from (select generate_series(1, 1e12::bigint)) n`}
	s.runCommonTests()
	s.testExactDecimals()
	s.assertOutput(0, ir.IntType, `select count(*) from pg_stat_activity where state = 'active' and query like '%pg_' || 'sleep%'`)
	s.assertOutput(list{record{"a": list{1, nil}, "j": record{"k": 1.5}, "s": list{`a"b`, ""}}}, ir.AnyType,
		`select array[1, null] a, {{}}::jsonb j, array[{{}}] s`, record{"k": 1.5}, list{`a"b`, ""})
	s.assertOutput(list{1}, ir.ListOf(ir.IntType), `select n from (values (1), (2)) v(n) where n = any({{}}) and (n, n) not in ({{}})`, list{1, 3}, list{})
	s.assertOutput(list{90 * time.Second, 48 * time.Hour, -22*time.Hour + time.Second/2}, ir.ListOf(ir.DurationType),
		`values ({{}}::interval), ('2 days'), ('-1 day +02:00:00.5')`, 90*time.Second)
	s.assertError("expected duration", ir.DurationType, `select interval '1 month'`)
	s.mustExecute(`create database other`)
	s.mustExecute(`alter role current_user set lock_timeout = '1h'`)
	server{T: t, uri: s.uri + "?lock_timeout=0"}.assertOutput("0", ir.StringType, `show lock_timeout`)
	s.assertError("must stay UTF-8", nil, `set client_encoding = 'SJIS'; select {{}}`, "x")
	s.assertRoundTrips(
		`select E'{{}}'`, `select $${{}}$$`, `set standard_conforming_strings = off; select {{}}`,
		`create temp table t (s text); do $$ begin insert into t values ({{}}); end $$; select s from t`,
		`create temp table t (s text); do $x$ begin execute format('insert into t values (%L)', {{}}); end $x$; select s from t`,
		`create function pg_temp.f() returns text language sql as $$ select $in${{}}$in$ $$; select pg_temp.f()`,
	)
	s.testWrongPassword()
	s.runSubtest("settings", testPostgresSettings)
	s.runSubtest("types", testPostgresTypes)
	s.runSubtest("libpq options", testLibpqOptions)
}

func (s server) testWrongPassword() {
	s.uri = strings.Replace(s.uri, testdb.Password, "wrong", 1)
	s.assertError("cannot connect", nil, `select 1`)
}

func (s server) testExactDecimals() {
	const long = "12345678901234567890.123456789"
	s.mustExecute(`create table money (d decimal(40, 9)); insert into money values ({{}}), (19.99)`, long)
	s.assertOutput(list{"19.990000000", long}, ir.ListOf(ir.StringType), `select d from money order by d`)
	s.assertOutput(list{record{"d": 19.99}, record{"d": long}}, ir.AnyType, `select d from money order by d`)
	s.assertOutput(3, ir.IntType, `select sum(n) from (select 1 as n union select 2) v`)
	s.assertError("expected int", ir.IntType, `select min(d) from money`)
}

func testOutputs(s server) {
	s.assertOutput(2, ir.IntType, `create table people (id bigint, name text, born date, ok boolean);
		insert into people values ({{}}, {{}}, {{}}, {{}}), (2, {{}}, null, false)`, math.MaxInt64, "Zoë", "2001-02-03", true, nil)
	person := ir.RecordOf(ir.Field{Name: "name", Type: ir.StringType.OrNil()}, ir.Field{Name: "ok", Type: ir.BoolType})
	zoe := record{"id": math.MaxInt64, "name": "Zoë", "born": "2001-02-03", "ok": true}
	s.assertOutput(list{record{"id": 2, "name": nil, "born": nil, "ok": false}, zoe}, ir.ListOf(person), `select * from people order by id`)
	s.assertOutput(zoe, person, `select * from people where ok`)
	s.assertOutput(list{list{2, 3}}, ir.ListOf(ir.ListOf(ir.IntType)), `select 2, 3`)
	s.assertOutput(list{}, ir.ListOf(person), `select * from people where id = 0`)
	s.assertOutput(nil, person.OrNil(), `select * from people where id = 0`)
	s.assertOutput(2, ir.IntType, `update people set ok = ok`)
	s.assertError("no row", ir.IntType, `select id from people where id = 0`)
	s.assertError("there are more", ir.IntType, `select id from people`)
	s.assertError("needs one column", ir.IntType, `select id, name from people`)
	s.assertError("two columns", person, `select id, id from people`)
	s.assertError("row 1 does not match the output type: expected string", ir.ListOf(ir.StringType), `select name from people order by id`)
	s.assertError("only a count", person, `delete from people`)
	s.assertOutput(2, ir.IntType, `select count(*) from people`)
}

func testTransactions(s server) {
	s.mustExecute(`create table ledger (n int primary key)`)
	const duplicateInsert = `insert into ledger values (1); insert into ledger values ({{}})`
	s.assertError("statement 2 of 2 (insert into ledger values (?))", nil, duplicateInsert, 1)
	s.assertOutput(0, ir.IntType, `select count(*) from ledger`)

	try := s.newTry(nil, duplicateInsert, 1)
	try.Fields["autocommit"] = true
	_, err := runTry(s.Context(), try)
	actiontest.AssertError(s, err, "statement 2")
	s.assertOutput(1, ir.IntType, `begin; insert into ledger values (2); commit;`)
	s.mustExecute(`begin; insert into ledger values (3)`)
	s.mustExecute(`insert into ledger values (4); savepoint a; insert into ledger values (5); rollback to savepoint a`)
	s.mustExecute(`insert into ledger values (6); rollback`)
	s.assertOutput(list{1, 2, 3, 4}, ir.ListOf(ir.IntType), `select n from ledger order by n`)
}

func testLists(s server) {
	names := ir.ListOf(ir.StringType)
	s.assertOutput(4, ir.IntType, `create table words (n int, w text); insert into words values {{}}`, list{list{1, "a_b"}, list{2, "axb"}, list{3, `5%\`}, list{nil, "none"}})
	s.assertOutput(list{"a_b", "axb"}, names, `select w from words where n in ({{}}) order by n`, list{1, 2})
	s.assertOutput(list{"axb"}, names, `select w from words where (n, w) in ({{}})`, list{list{2, "axb"}, list{1, "axb"}})
	s.assertOutput(0, ir.IntType, `select count(*) from words where n in ({{}})`, list{})
	s.assertOutput(4, ir.IntType, `select count(*) from words where n not in ({{}}) and not w in ({{}})`, list{}, list{})
	s.assertOutput(list{"a_b"}, names, `select w from words where w like '%{{}}%'`, "a_b")
	s.assertOutput(list{`5%\`}, names, `select w from words where w like '%{{}}'`, `%\`)
	s.assertOutput(2, ir.IntType, `select count(*) from words where w like {{}}`, "a_b")
}

func testTimes(s server) {
	paris, _ := time.LoadLocation("Europe/Paris")
	instant := time.Date(2026, 7, 1, 0, 30, 0, 123456000, paris)
	column := "datetime(6)"
	if strings.HasPrefix(s.uri, "postgres") {
		column = "timestamptz"
	}
	try := s.newTry(ir.ListOf(ir.ListOf(ir.TimeType)), `create table moments (a {{}}, d date); insert into moments values ({{}}, '{{}}'); select * from moments`,
		value.Raw(column), instant, "2026-07-01")
	try.Location = paris
	if actual, err := runTry(s.Context(), try); err != nil || !cmp.Equal(actual, list{list{instant, time.Date(2026, 7, 1, 0, 0, 0, 0, paris)}}) {
		s.Errorf("actual %v (%v)", actual, err)
	}
}

func testSensor(s server) {
	for query, ready := range map[string]bool{
		`select 1`: true, `select 'x', 0`: true, `select 1 = 1`: true, `select 0.5`: true,
		`select 0`: false, `select 0.0`: false, `select 1 = 2`: false, `select null`: false, `select 1 where 1 = 2`: false,
	} {
		try := s.newTry(nil, query)
		try.Task.Role = ir.RoleSensor
		if _, err := runTry(s.Context(), try); ready && err != nil || !ready && !errors.As(err, new(action.NotReady)) {
			s.Errorf("%s: %v", query, err)
		}
	}
}

func testOutputLimit(s server) {
	s.assertError("limit of 16 MiB", ir.ListOf(ir.StringType), s.unboundedQuery)
}

func testCancellation(s server) {
	stopped := errors.New("stopped")
	ctx, cancel := context.WithTimeoutCause(s.Context(), 500*time.Millisecond, stopped)
	defer cancel()
	if _, err := runTry(ctx, s.newTry(ir.AnyType, s.blockingQuery)); !errors.Is(err, stopped) {
		s.Errorf("the error is %v", err)
	}
}

func testSecretRedaction(s server) {
	_, err := s.runScript(nil, `select 1 2 {{}}`, actiontest.Secret)
	_, ddlErr := s.runScript(nil, `create table {{}} (a int) {{}}`, value.Ident{"t"}, actiontest.Secret)
	if text := errors.Join(err, ddlErr).Error(); strings.Contains(text, "s3cr3t") || strings.Contains(text, "quirks") || !strings.Contains(text, "***") {
		s.Errorf("the errors are %s", text)
	}
}

func TestRun_RejectsUnknownConnection(t *testing.T) {
	server{T: t, uri: "warehouse"}.assertError("dagc connections add warehouse", nil, `select 1`)
	server{T: t, uri: "oracle://db"}.assertError("sqlite, postgres or mysql", nil, `select 1`)
}

func TestCheckScript_ReportsDiagnostics(t *testing.T) {
	for _, c := range []struct{ query, conn, expected string }{
		{`select {{}}`, "db", ""},
		{`select "{{}}" # it's for MySQL`, "sqlite:///a.db", ""},
		{`select extract(year from {{}})`, "db", ""},
		{`select * from sales_{{}}`, "db", "sql-hole"},
		{`select * from {{}}`, "db", "sql-name"},
		{`-- {{}}`, "db", "sql-text"},
		{`select {{}}`, "postgres://me:hunter2@db", "bad-connection"},
	} {
		var codes []string
		for _, problem := range checkScript(action.CallSite{Keys: map[string]*action.Operand{"sql": actiontest.Operand(c.query, ir.StringType), "conn": actiontest.Operand(c.conn)}}) {
			codes = append(codes, problem.Code)
		}
		if actual := strings.Join(codes, " "); actual != c.expected {
			t.Errorf("%s: actual %q, expected %q", c.query, actual, c.expected)
		}
	}
}
