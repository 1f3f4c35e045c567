package sql

import (
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dagc/spec/ir"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/value"
)

const mysqlBlockingQuery = `select benchmark(1e12, md5('spin'))`

func TestMariaDB(t *testing.T) {
	t.Parallel()
	s := server{t, testdb.MariaDB(t), mysqlBlockingQuery, `select repeat('x', 1000) from seq_1_to_1000000000000`}
	s.runMySQLTests()
	s.uri += "?ssl_mode=REQUIRED"
	s.assertError("TLS", nil, `select 1`)
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	const unboundedQuery = `with recursive n(i) as (select 1 union all select i + 1 from n where i < 999)
		select repeat('x', 1000) from n a, n b, n c`
	s := server{t, testdb.MySQL(t, "Europe/Berlin"), `select benchmark(1e12, sha2('spin', 256))`, unboundedQuery}
	s.runMySQLTests()

	// A dag in the server's zone keeps the wall-clock time in both seasons.
	berlin := testenv.Must(time.LoadLocation("Europe/Berlin"))
	s.assertOutputInZone(berlin, "2026-01-01 00:00:00 2026-07-01 00:00:00", ir.StringType, `select concat({{}}, ' ', {{}})`,
		time.Date(2026, 1, 1, 0, 0, 0, 0, berlin), time.Date(2026, 7, 1, 0, 0, 0, 0, berlin))
	s.assertOutput("SYSTEM", ir.StringType, `select @@time_zone`)
}

// runMySQLTests runs the tests that both MariaDB and MySQL must pass.
func (s server) runMySQLTests() {
	s.runCommonTests()
	s.testExactDecimals()
	// The server terminates a killed statement asynchronously.
	for runningCount := value.Value(1); runningCount != 0 && !s.Failed(); {
		var err error
		runningCount, err = s.runScript(ir.IntType, `select count(*) from information_schema.processlist where info like 'select benchmark%'`)
		if err != nil {
			s.Fatal(err)
		}
	}
	s.assertOutput(list{3}, ir.ListOf(ir.IntType), `create procedure p(n int) begin if n > {{}} then select n; end if; end; call p(3)`, 2)
	s.assertOutput(record{"b": true, "u": "18446744073709551615", "f": 0.1}, ir.RecordOf(ir.Field{Name: "b", Type: ir.BoolType}),
		`create table kinds (b bit(1), u bigint unsigned, f float); insert into kinds values (1, 18446744073709551615, 0.1); select * from kinds`)
	s.assertOutput(-90*time.Minute, ir.DurationType, `select timediff('08:30:00', '10:00:00')`)
	s.assertError("must stay UTF-8", nil, `set names gbk; select {{}}`, "x")
	s.assertRoundTrips(`select "{{}}"`, `set sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'; select {{}} as "it's"`,
		`/*!40101 set sql_mode = 'NO_BACKSLASH_ESCAPES' */; select '{{}}'`)
	s.testWrongPassword()
	s.runSubtest("settings", testMySQLSettings)
	s.runSubtest("time zones", testMySQLTimeZones)
	s.runSubtest("zone tables", testMySQLZoneTables)
	s.runSubtest("collation", testMySQLCollation)
}

func (s server) assertOutputInZone(location *time.Location, expected value.Value, output *ir.Type, text string, values ...value.Value) {
	s.Helper()
	try := s.newTry(output, text, values...)
	try.Location = location
	if actual, err := runTry(s.Context(), try); err != nil || !cmp.Equal(actual, expected) {
		s.Errorf("%s in %s: actual %v (%v), expected %v", text, location, actual, err, expected)
	}
}

func testMySQLTimeZones(s server) {
	s.mustExecute(`create table zoned (day date, wall datetime, instant timestamp null)`)
	for _, zoneName := range []string{"UTC", "America/New_York", "Europe/Berlin", "Asia/Kolkata"} {
		location := testenv.Must(time.LoadLocation(zoneName))
		for _, month := range []time.Month{time.January, time.July} {
			instant := time.Date(2026, month, 1, 0, 0, 0, 0, location)
			seconds := int(instant.Unix())
			s.assertOutputInZone(location, 1, ir.IntType, `delete from zoned; insert into zoned values ({{}}, {{}}, {{}}); select row_count()`,
				instant, instant, instant)
			s.assertOutput(instant.Format("2006-01-02 2006-01-02 15:04:05 ")+strconv.Itoa(seconds), ir.StringType,
				`select concat_ws(' ', day, wall, unix_timestamp(instant)) from zoned`)
			s.assertOutputInZone(location, list{list{instant, instant, instant}}, ir.ListOf(ir.ListOf(ir.TimeType)), `select * from zoned`)
			s.assertOutputInZone(location, list{list{instant, instant}}, ir.ListOf(ir.ListOf(ir.TimeType)),
				`select max(wall), max(instant) from zoned`)
			s.assertOutputInZone(location, 1, ir.IntType, `select count(*) from zoned where day = {{}} and instant = {{}}`, instant, instant)

			const setZone = `set time_zone = '+05:30'; `
			s.assertOutputInZone(location, seconds, ir.IntType, setZone+`select unix_timestamp({{}})`, instant)
			s.assertOutputInZone(location, instant, ir.TimeType, setZone+`select from_unixtime({{}})`, seconds)

			now := s.newTry(nil, "").Now.Truncate(time.Second)
			s.assertOutputInZone(location, now, ir.TimeType, `set timestamp = {{}}; do {{}}; select now()`, int(now.Unix()), instant)
		}
	}
}

// testMySQLZoneTables loads one zone, whose rules then apply to both sides of a transition in one statement.
func testMySQLZoneTables(s server) {
	s.mustExecute(`insert into mysql.time_zone values (9001, 'N'); insert into mysql.time_zone_name values ('Europe/Lisbon', 9001);
		insert into mysql.time_zone_transition_type values (9001, 0, 0, 0, 'WET'), (9001, 1, 3600, 1, 'WEST');
		insert into mysql.time_zone_transition values (9001, 1761440400, 0), (9001, 1774746000, 1)`)
	lisbon := testenv.Must(time.LoadLocation("Europe/Lisbon"))
	start := time.Date(2026, 3, 29, 0, 0, 0, 0, lisbon)
	end := start.AddDate(0, 0, 1)
	s.assertOutputInZone(lisbon, "2026-03-30 00:00:00 82800", ir.StringType,
		`select concat({{}}, ' ', unix_timestamp({{}}) - unix_timestamp({{}}))`, end, end, start)
}

func testMySQLCollation(s server) {
	const comparison = `create temporary table stock (n varchar(20)); set @d = {{}}; delete from stock where n = @d`
	s.assertOutput(0, ir.IntType, comparison, "x")
	s.mustExecute(`alter database postgres collate utf8mb4_unicode_ci`)
	s.assertOutput(0, ir.IntType, comparison, "x")

	uri := s.uri
	for query, expected := range map[string]string{
		"collation=utf8mb4_bin":                 "utf8mb4_bin",
		"charset=utf8mb4&collation=utf8mb4_bin": "utf8mb4_bin",
		"charset=utf8mb3":                       "utf8mb3_general_ci",
		"charset=utf8":                          "utf8mb4_unicode_ci",
	} {
		s.uri = uri + "?" + query
		s.assertOutput(expected, ir.StringType, `select @@collation_connection`)
	}
	for _, query := range []string{"charset=latin1", "charset=gbk", "charset=latin1&collation=latin1_swedish_ci"} {
		s.uri = uri + "?" + query
		s.assertOutput("é東", ir.StringType, `select {{}}`, "é東")
	}
}
