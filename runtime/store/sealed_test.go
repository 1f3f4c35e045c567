package store

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"dagc/runtime/engine"
	"dagc/spec/testutil/testenv"
)

func TestSealedColumns_MatchSchema(t *testing.T) {
	s := newSQLite(t)
	fields := func(c *sealedColumn) []any { return []any{&c.table, &c.name, &c.primaryKey} }
	expected := testenv.Must(s.queryAll(t.Context(), fields, `SELECT t.name, c.name,
		(SELECT group_concat(k.name, ', ' ORDER BY k.pk) FROM pragma_table_info(t.name) k WHERE k.pk > 0)
		FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name <> 'vault' AND c.name LIKE '%sealed%'
		ORDER BY t.name`))
	actual := slices.SortedFunc(slices.Values(sealedColumns), func(a, b sealedColumn) int { return strings.Compare(a.table, b.table) })
	if !slices.Equal(actual, expected) {
		t.Errorf("sealedColumns is %v, expected %v", actual, expected)
	}
}

func TestRewriteSealedValues_RewritesColumnsAndSuspensions(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	run := addRun(t, s, "r", "", baseDate)
	waiting := engine.Instance{Task: "é", Index: -1, State: engine.Deferred, Suspension: []byte("trigger"), Message: "kept"}
	mustWrite(t, s, func(tx *Tx) error {
		return errors.Join(tx.RecordProgress(Progress{Run: run.ID, Instances: []engine.Instance{waiting}}),
			tx.PutTaskState(run.ID, engine.Attempt{Key: waiting.Key, Try: 1}, "first", []byte("state 1"), baseDate),
			tx.PutTaskState(run.ID, engine.Attempt{Key: waiting.Key, Try: 1}, "second", []byte("state 2"), baseDate),
			tx.PutExpansion(run.ID, "plain", Payload{Masked: []byte("[]")}))
	})
	mustWrite(t, s, func(tx *Tx) error {
		return tx.RewriteSealedValues(ctx, func(ciphertext []byte) []byte { return append([]byte("new "), ciphertext...) })
	})
	waiting.Suspension = []byte("new trigger")
	assertEqual(t, testenv.Must(s.LoadInstances(ctx, run.ID))[0].Detail, waiting.Detail)
	assertEqual(t, string(testenv.Must(s.GetTaskState(ctx, run.ID, waiting.Key, "first", 1))), "new state 1")
	assertEqual(t, string(testenv.Must(s.GetTaskState(ctx, run.ID, waiting.Key, "second", 1))), "new state 2")
	assertEqual(t, testenv.Must(s.GetExpansion(ctx, run.ID, "plain")).Sealed == nil, true)
}
