package sql

import (
	"errors"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action/actiontest"
	"dagc/stdlib/value"
)

func testOutputCheckPrecedesCommit(s server) {
	s.mustExecute(`create table checked (n int)`)
	for _, text := range []string{
		`insert into checked values (1); select 1`,
		`begin; insert into checked values (1); select 1; commit`,
		// MySQL commits at a DDL statement, which must not leave the later ones without a transaction.
		`create table if not exists checked (n int); insert into checked values (1); select 1`,
	} {
		try := s.newTry(ir.IntType, text)
		try.CheckOutput = func(value.Value) error { return errors.New("output rejected") }
		_, err := runTry(s.Context(), try)
		actiontest.AssertError(s, err, "output rejected")
		s.assertOutput(0, ir.IntType, `select count(*) from checked`)
	}
	s.assertError("only a count", ir.StringType, `create table never_created (n int)`)
	s.mustExecute(`create table never_created (n int)`)

	s.mustExecute(`insert into checked values (1); commit; insert into checked values (2)`)
	s.assertOutput(2, ir.IntType, `select count(*) from checked`)
}

func testLogShowsIdentifiers(s server) {
	var log strings.Builder
	try := s.newTry(nil, `select /* {{}} */ {{}} as {{}}, 2 as {{}}`,
		1, "private", value.Ident{"order total"}, value.Ident{actiontest.Secret})
	try.Log = &log
	const expected = "select ? as order total, 2 as ***\nrows: 1\n"
	if _, err := runTry(s.Context(), try); err != nil || log.String() != expected {
		s.Errorf("actual %q (%v), expected %q", log.String(), err, expected)
	}
}

func testSQLiteSettings(s server) {
	s.assertOutput(0, ir.IntType, `pragma cache_size = 100; pragma foreign_keys = on;
		create table shop (id integer primary key); create table sale (shop references shop on delete cascade);
		insert into shop values (1); insert into sale values (1); delete from shop; select count(*) from sale`)
	s.assertError("FOREIGN KEY", nil, `PRAGMA main.foreign_keys(1); insert into shop values (2); insert into sale values (9)`)
	s.assertOutput(0, ir.IntType, `select count(*) from shop`)
	s.assertOutput("wal", ir.StringType, `pragma journal_mode = wal; pragma synchronous = 1; delete from sale; pragma journal_mode`)

	// These pragmas belong to the transaction.
	s.mustExecute(`pragma foreign_keys = on; pragma defer_foreign_keys = on; insert into sale values (3); insert into shop values (3)`)
	s.assertError("no such table", nil, `pragma user_version = 7; delete from missing`)
	s.assertOutput(0, ir.IntType, `pragma user_version`)

	s.assertError("must come first", nil, `delete from sale; pragma foreign_keys = on; insert into sale values (9)`)
	s.mustExecute(`pragma foreign_keys = off; delete from sale; pragma foreign_keys = on`)
	s.assertOutput(0, ir.IntType, `pragma foreign_keys = off; delete from sale; pragma foreign_keys = on; select count(*) from sale`)
	s.assertError("`autocommit = true`", nil, `delete from sale; vacuum`)
}

func testPostgresSettings(s server) {
	s.mustExecute(`create table settings (n int)`)
	for _, setting := range []string{
		`set transaction read only`, `set session characteristics as transaction read only`,
		`set search_path = public; set default_transaction_read_only = on`,
	} {
		s.assertError("read-only transaction", nil, setting+`; insert into settings values (1)`)
	}
	s.assertOutput("7s", ir.StringType, `set local lock_timeout = '7s'; show lock_timeout`)
	s.assertError("`autocommit = true`", nil, `select 1; create index concurrently on settings (n)`)
	s.assertError("`autocommit = true`", nil, `do $$ begin commit; end $$`)
}

func testMySQLSettings(s server) {
	s.mustExecute(`create table settings (n int)`)
	s.assertOutput(1, ir.IntType, `set transaction isolation level read committed; select 1`)
	for _, setting := range []string{`set transaction read only`, `set @a = 1; set session transaction read only`} {
		s.assertError("READ ONLY", nil, setting+`; insert into settings values (1)`)
	}
	s.assertError("`autocommit = true`", nil, `insert into settings values (1); set transaction read only`)
}
