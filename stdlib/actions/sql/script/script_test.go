package script

import (
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/stdlib/action/actiontest"
	"dagc/stdlib/value"
)

type list = []value.Value

var (
	postgresMode, sqliteMode, mysqlMode = DefaultMode(Postgres), DefaultMode(SQLite), DefaultMode(MySQL)
	legacyPostgresMode                  = Mode{Dialect: Postgres, BackslashEscapes: true}
	ansiMySQLMode                       = Mode{Dialect: MySQL}
	modes                               = []Mode{postgresMode, sqliteMode, mysqlMode, legacyPostgresMode, ansiMySQLMode}
)

func renderScript(mode Mode, text string, interpolations ...value.Value) (string, error) {
	statements, err := Split(actiontest.Template(text, interpolations...), mode)
	var all []string
	for _, s := range statements {
		all = append(all, s.SQL)
	}
	return strings.Join(all, " ¶ "), err
}

func TestSplit_FormatsValuesForContext(t *testing.T) {
	paris := time.Date(2026, 3, 1, 2, 0, 0, 5e8, time.FixedZone("CET", 3600))
	for _, c := range []struct {
		mode           Mode
		text           string
		interpolations list
		expected       string
	}{
		{postgresMode, `select {{}}, {{}}, {{}}, {{}}`, list{`a'\`, 1.0, true, nil}, `select 'a''\', 1.0, true, NULL`},
		{mysqlMode, `select {{}}, "x{{}}"`, list{`a'\`, `"'`}, `select 'a''\\', "x""'"`},
		{legacyPostgresMode, `select 'it\'s {{}}'`, list{`\`}, `select 'it\'s \\'`},
		{postgresMode, "select E'a'\n'{{}}'", list{`\`}, "select E'a'\n'\\\\'"},
		{postgresMode, `select 1-{{}}, {{}}::text, 1!={{}}`, list{-1, -2, -3}, `select 1-(-1), (-2)::text, 1!= -3`},
		{mysqlMode, `select 1--{{}}`, list{5}, `select 1--5`},
		{postgresMode, `select u&{{}}`, list{"x"}, `select u& 'x'`},
		{postgresMode, "select 1 -- don't {{}}\n, /* /* ' */ {{}} */ {{}}", list{"\n", "*/", 2}, "select 1 -- don't ?\n, /* /* ' */ ? */ 2"},
		{mysqlMode, "select 1 # don't\n, {{}}", list{"x"}, "select 1 # don't\n, 'x'"},
		{postgresMode, `select {{}}, {{}}`, list{paris, 90 * time.Second}, `select '2026-03-01 02:00:00.5+01:00', '90 seconds'`},
		{mysqlMode, `select {{}}, {{}}`, list{paris, 90 * time.Second}, `select '2026-03-01 02:00:00.5', 90`},
		{sqliteMode, `select {{}}`, list{paris.UTC()}, `select '2026-03-01 01:00:00.5'`},
		{postgresMode, `table {{}}; select '{{}}'::regclass`, list{value.Ident{"s", `a"b`}, value.Ident{"o'"}}, `table "s"."a""b" ¶ select '"o''"'::regclass`},
		{sqliteMode, `select {{}}`, list{list{value.Ident{"a`"}, value.Ident{"b"}}}, "select `a```, `b`"},
		{postgresMode, `select {{}} {{}}`, list{value.Raw("'a' ||"), actiontest.Template(`'{{}}' || {{}}`, "'", actiontest.Template(`{{}}`, 1))}, `select 'a' || '''' || 1`},
		{postgresMode, `a in ({{}}) or b in {{}} or c in (0, {{}})`, list{list{1, "x"}, list{list{1, 2}}, list{3}}, `a in (1, 'x') or b in ((1, 2)) or c in (0, 3)`},
		{postgresMode, `a in ( {{}} ) or b not in {{}}`, list{list{}, list{}}, `a in ( NULL) IS TRUE  or b not in (NULL) IS NOT FALSE`},
		{postgresMode, `values {{}}, (array[{{}}], {{}})`, list{list{list{1, nil}, 2}, list{1, 2}, list{"a"}}, `values (1, NULL), (2), (array[1, 2], '["a"]')`},
		{postgresMode, `a = any({{}})`, list{list{`"',`, nil}}, `a = any('{"\"'',",NULL}')`},
		{postgresMode, `a like '%{{}}%' or a like '{{}}' or a like '{{}}%' escape '!'`, list{`_\`, "_%", "!_"}, `a like '%\_\\%' or a like '_%' or a like '!!!_%' escape '!'`},
		{sqliteMode, `a like '\{{}}%'`, list{`%`}, `a like '\\\%%' escape '\'`},
		{postgresMode, `select $$it's {{}}$$`, list{"'$"}, `select $qqqq$it's '$$qqqq$`},
		{postgresMode, `do $$ begin perform {{}}; end $$`, list{"'$$"}, `do $qqqq$ begin perform '''$$'; end $qqqq$`},
		{postgresMode, `do $a$ begin execute format('%L', {{}}) using {{}}; end $a$`, list{"x", "y"}, `do $a$ begin execute format('%L', 'x') using 'y'; end $a$`},
	} {
		if actual, err := renderScript(c.mode, c.text, c.interpolations...); err != nil || actual != c.expected {
			t.Errorf("%s\n got %s (%v)\nwant %s", c.text, actual, err, c.expected)
		}
	}
}

func TestSplit_RejectsUnsafeInterpolations(t *testing.T) {
	for _, c := range []struct {
		mode          Mode
		text          string
		interpolation value.Value
		expected      string
	}{
		{postgresMode, `select * from sales_{{}}`, "x", "adjacent to a name"},
		{postgresMode, `select {{}}'x'`, "x", "adjacent to a name"},
		{sqliteMode, `select "{{}}"`, "x", "quoted name"},
		{sqliteMode, `select [{{}}]`, "x", "quoted name"},
		{ansiMySQLMode, `select "{{}}"`, "x", "quoted name"},
		{mysqlMode, `select '\{{}}'`, "x", "backslash"},
		{mysqlMode, `select /*!80000 {{}} */ 1`, "x", "/*!"},
		{mysqlMode, `prepare s from 'select {{}}'`, "x", "runs this string"},
		{mysqlMode, `execute immediate {{}}`, "x", "runs this string"},
		{postgresMode, `do $$ begin execute 'select ' || {{}}; end $$`, "x", "runs this string"},
		{postgresMode, `do $$ begin execute $q$ select '{{}}' $q$; end $$`, "x", "runs this string"},
		{postgresMode, `do 'begin perform {{}}; end'`, "x", "runs this string"},
		{postgresMode, `do {{}}`, "x", "runs this string"},
		{postgresMode, `create function f() returns int as $$ return {{}} $$ language plpython3u`, "x", "not SQL"},
		{postgresMode, `copy {{}} from stdin`, value.Ident{"t"}, "no input"},
		{postgresMode, `select U&'{{}}'`, "x", "Unicode"},
		{postgresMode, `select '{{}}`, "x", "never closed"},
		{postgresMode, `select '{{}}'`, nil, "is nil"},
		{postgresMode, `select {{}}`, "a\x00", "NUL"},
		{postgresMode, `select {{}}`, value.Raw("a\x00"), "NUL"},
		{postgresMode, `select {{}}`, value.Ident{strings.Repeat("n", 64)}, "too long"},
		{postgresMode, `insert into t values {{}}`, list{}, "empty"},
	} {
		_, err := renderScript(c.mode, c.text, c.interpolation)
		t.Run(c.text, func(t *testing.T) { actiontest.AssertError(t, err, c.expected) })
	}
}

func TestSplit_FindsStatementBoundaries(t *testing.T) {
	for mode, scripts := range map[Mode][]string{
		postgresMode: {
			`begin ¶ select ';', $x$;$x$, ";" ¶ end`,
			`create function f() returns int begin atomic select case when true then 1 end; end ¶ select 1`,
			`create rule r as on insert to t do (select 1; select 2) ¶ select 1`,
		},
		sqliteMode: {`create trigger x after insert on t begin select case 1 when 1 then 2 end; select 1; end ¶ select [;]`},
		mysqlMode: {
			`create procedure p() begin if 1 then begin select 1; end; end if; l: loop leave l; end loop; end ¶ call p()`,
			`create table event (begin int) ¶ select '\';' ¶ begin not atomic select 1; end`,
		},
	} {
		for _, expected := range scripts {
			if actual, err := renderScript(mode, ";"+strings.ReplaceAll(expected, " ¶", ";")+"; -- done"); err != nil || actual != expected {
				t.Errorf("got %s (%v)\nwant %s", actual, err, expected)
			}
		}
	}
	actual, err := renderScript(mysqlMode, "DELIMITER $$\r\nif 1 then select 1; end if$$\ndelimiter ;\nselect 2; select 3")
	if expected := "if 1 then select 1; end if ¶ select 2 ¶ select 3"; err != nil || actual != expected {
		t.Errorf("got %s (%v)\nwant %s", actual, err, expected)
	}
}

// extractTokenShape returns the tokens of statements, with the content of each string omitted.
func extractTokenShape(mode Mode, statements []Statement) (shape []string) {
	for _, s := range statements {
		lex := lexer{mode: mode, text: s.SQL}
		ts, _ := lex.scanAll()
		for _, t := range ts {
			if t.kind == tokenString || t.kind == tokenDollarString {
				t.text = "'"
			}
			shape = append(shape, t.text)
		}
		shape = append(shape, "¶")
	}
	return shape
}

// FuzzSplit_PreservesTokens checks that an interpolated value changes no token except its own string
// literal.
func FuzzSplit_PreservesTokens(f *testing.F) {
	for _, text := range []string{
		`select {{}}`, `select 'a{{}}b', "c{{}}"`, `select E'\'{{}}' -- {{}}`, `select $$ {{}}$$; select /* {{}} */ 1`,
		`do $$ begin perform '{{}}', {{}}; end $$`, `select a like '%{{}}' escape '!'`, `select a like '%{{}}'`,
	} {
		f.Add(text, `'; drop table t; -- \'"$$ */`+"\n")
	}
	f.Fuzz(func(t *testing.T, text, substitution string) {
		interpolations := strings.Count(text, "{{}}")
		for _, mode := range modes {
			baseline, err := Split(actiontest.Template(text, slices.Repeat(list{"x"}, interpolations)...), mode)
			if err != nil {
				continue
			}
			substituted, err := Split(actiontest.Template(text, slices.Repeat(list{substitution}, interpolations)...), mode)
			if err == nil && !slices.Equal(extractTokenShape(mode, baseline), extractTokenShape(mode, substituted)) {
				t.Errorf("in %+v\n%q\nbecame\n%q", mode, extractTokenShape(mode, baseline), extractTokenShape(mode, substituted))
			}
		}
	})
}
