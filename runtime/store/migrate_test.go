package store

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

// openSchema1 creates a schema 1 database, runs script in it, and opens it.
func openSchema1(t *testing.T, script string) *Store {
	path := filepath.Join(t.TempDir(), "state.db")
	db := testenv.Must(sql.Open("sqlite", path))
	defer db.Close()
	schema := string(testenv.Must(migrations.ReadFile("migrations/0001_initial.sql")))
	const versions = `CREATE TABLE schema_versions (version INTEGER PRIMARY KEY); INSERT INTO schema_versions VALUES (1);`
	testenv.Must(db.ExecContext(t.Context(), schema+versions+script))
	return closeOnCleanup(t, testenv.Must(Open(t.Context(), path)))
}

func TestOpen_DetectsWatermarksThatSchema1Cleaned(t *testing.T) {
	// The runs of both watermarks, for 2026-03-01, are gone. A user deleted that of the dag `deleted`.
	s := openSchema1(t, `
		INSERT INTO watermarks VALUES ('cleaned', '', 't', -1, 1772323200000000, 4, '', '4', NULL),
			('deleted', '', 't', -1, 1772323200000000, 5, '', '5', NULL);
		INSERT INTO audit VALUES (1, 0, '', '', '', 'run.delete', 'deleted', 'r', '', '', '')`)
	getPreviousOutput := func(dag string, dayOffset int) (string, error) {
		run := &Run{DagID: dag, LogicalDate: baseDate.AddDate(0, 0, dayOffset)}
		output, err := s.GetPreviousOutput(t.Context(), run, "t", "")
		return string(output.Masked), err
	}
	for _, dayOffset := range []int{-1, 0} {
		if _, err := getPreviousOutput("cleaned", dayOffset); err == nil || !strings.Contains(err.Error(), "removed") {
			t.Errorf("day %d: actual %v, expected an error about removed runs", dayOffset, err)
		}
	}
	assertEqual(t, testenv.Must(getPreviousOutput("cleaned", 1)), "4")
	assertEqual(t, testenv.Must(getPreviousOutput("deleted", 0)), "")
}
