package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"dagc/runtime/engine"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
)

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("actual error %v, expected one that contains %q", err, expected)
	}
}

func listRunIDs(t *testing.T, s *Store, f RunFilter) (ids []string) {
	for _, run := range testenv.Must(s.ListRuns(t.Context(), f)) {
		ids = append(ids, run.RunID)
	}
	return ids
}

func TestText_ComparesAndSortsByBytes(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	longPrefix := strings.Repeat("😀", 511)
	names := []string{"A", "a", "a\t", "a ", `a\'?`, "e", "é", longPrefix + "x", longPrefix + "y"}
	run := addRun(t, s, "first", "", baseDate)
	mustWrite(t, s, func(tx *Tx) (err error) {
		for _, name := range slices.Backward(names) {
			err = errors.Join(err, tx.PutPool(Pool{Name: name}), tx.PutVaultEntry("variable", name, []byte("old")),
				tx.PutVaultEntry("variable", name, []byte(name)), tx.SetImportError(name, "report", baseDate),
				tx.SetImportError(name, "report", baseDate))
		}
		return err
	})
	var poolNames, files []string
	for _, pool := range testenv.Must(s.ListPools(ctx)) {
		poolNames = append(poolNames, pool.Name)
	}
	assertEqual(t, poolNames, slices.Insert(slices.Clone(names), 5, DefaultPool))
	for _, importError := range testenv.Must(s.ListImportErrors(ctx, ImportErrorFilter{})).Items {
		files = append(files, importError.File)
	}
	assertEqual(t, files, names)
	for _, name := range names {
		assertEqual(t, string(testenv.Must(s.GetVaultEntry(ctx, "variable", name))), name)
	}

	addRun(t, s, "Café_1", "/é/a.dag", baseDate)
	addRun(t, s, "cafe_1", "/É/a.dag", baseDate)
	assertEqual(t, listRunIDs(t, s, RunFilter{Pattern: "CAFé"}), []string{"Café_1"})
	assertEqual(t, listRunIDs(t, s, RunFilter{Pattern: "caf__1"})[0], "cafe_1")
	assertEqual(t, listRunIDs(t, s, RunFilter{Local: true, OriginPrefix: "/é/"}), []string{"Café_1"})
	assertEqual(t, listRunIDs(t, s, RunFilter{RunID: "first "}), nil)

	// An update that changes nothing still finds its row, and NULL sorts last in both directions.
	mustWrite(t, s, func(tx *Tx) error {
		return errors.Join(tx.SetOwner(run.ID, ""), tx.SetStatus(run.ID, engine.Status{State: engine.RunRunning, Started: baseDate}))
	})
	for _, order := range []Order{"started_at", "-started_at"} {
		assertEqual(t, listRunIDs(t, s, RunFilter{Order: order, Limit: 2}), []string{"first", "cafe_1"})
	}
}

func TestMySQL_StoresLargestOutput(t *testing.T) {
	s := mustOpenURL(t, requireMigratedServer(t, "mysql"))
	run := addRun(t, s, "r", "", baseDate)
	output := json.RawMessage(`"` + strings.Repeat("'", ir.MaxOutputBytes-2) + `"`)
	payload := Payload{Masked: output, Sealed: bytes.Repeat([]byte{'\''}, ir.MaxOutputBytes+64)}
	// As one escaped statement, this would exceed MySQL's max_allowed_packet.
	mustWrite(t, s, func(tx *Tx) error {
		return tx.RecordProgress(Progress{Run: run.ID, Tries: []Try{{Try: 1, Output: payload}}})
	})
	actual := testenv.Must(s.ListTries(t.Context(), run.ID, engine.Key{}))[0].Output
	assertEqual(t, bytes.Equal(actual.Masked, payload.Masked) && bytes.Equal(actual.Sealed, payload.Sealed), true)

	mustWrite(t, s, func(tx *Tx) error { return tx.DeleteRun(run.ID) })
	assertEqual(t, testenv.Must(s.countRows(t.Context(), "tries", whereBuilder{})), 0)
}
