package sql

import (
	"path/filepath"
	"testing"
	"time"

	"dagc/spec/ir"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/action/actiontest"
)

func TestLoad_KeepsInstantOnPostgres(t *testing.T) {
	t.Parallel()
	testLoadKeepsInstant(server{T: t, uri: testdb.Postgres(t)}, "timestamp")
}

func TestLoad_KeepsInstantOnMariaDB(t *testing.T) {
	t.Parallel()
	testLoadKeepsInstant(server{T: t, uri: testdb.MariaDB(t)}, "datetime(6)")
}

func testLoadKeepsInstant(s server, typeName string) {
	location := testenv.Must(time.LoadLocation("Europe/Berlin"))
	loadPath := func(path string) error {
		try := s.newLoadTry(path, record{"mode": "replace"})
		try.Location = location
		_, err := runLoad(s.Context(), try)
		return err
	}
	assertInstant := func(path string) {
		if err := loadPath(path); err != nil {
			s.Fatal(err)
		}
		try := s.newTry(ir.TimeType, `select created from items`)
		try.Location = location
		expected := time.Date(2026, 1, 1, 8, 0, 0, 5e8, time.UTC)
		if actual := testenv.Must(runTry(s.Context(), try)).(time.Time); !actual.Equal(expected) {
			s.Errorf("actual %s, expected %s", actual, expected)
		}
	}
	s.mustExecute(`create table items (created ` + typeName + `)`)
	for _, text := range []string{
		"2026-01-01 10:00:00.5+02:00", "2026-01-01T08:00:00.5Z", "2026-01-01 03:00:00.5-05", "2026-01-01 08:00:00.5 UTC",
		"2026-01-01 09:00:00.5",
	} {
		assertInstant(s.writeFile("a.csv", "created\n"+text))
	}
	for _, name := range []string{"a.csv", "a.jsonl"} {
		path := filepath.Join(s.TempDir(), name)
		testenv.Must(runTry(s.Context(), s.newSaveTry(path, `select created from items`)))
		assertInstant(path)
	}
	for text, expected := range map[string]string{
		"2026-01-01 10:00:00 EST": "cannot convert", "Jan 1 2026 10:00 +0200": "cannot convert", "2026-10-25T00:30:00Z": "repeats",
	} {
		actiontest.AssertError(s, loadPath(s.writeFile("a.csv", "created\n"+text)), `line 2, column "created"`, expected)
	}
}
