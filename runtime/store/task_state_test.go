package store

import (
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/testutil/testenv"
)

func TestTaskState_OutlivesTries(t *testing.T) {
	s := newStore(t)
	now := time.Now()
	run := addRun(t, s, "r", "", now)
	key := engine.Key{Task: "a", Index: -1}
	getState := func() string { return string(testenv.Must(s.GetTaskState(t.Context(), run.ID, key, "job", 1))) }
	for _, value := range []string{"first", "second"} {
		mustWrite(t, s, func(tx *Tx) error {
			return tx.PutTaskState(run.ID, engine.Attempt{Key: key, Try: 1}, "job", []byte(value), now)
		})
	}
	mustWrite(t, s, func(tx *Tx) error { return tx.WriteXComs(run.ID, engine.Attempt{Key: key, Try: 2}, nil, now) })
	mustWrite(t, s, func(tx *Tx) error { return tx.DeleteXComs(run.ID, key) })
	assertEqual(t, getState(), "second")
	mustWrite(t, s, func(tx *Tx) error { return tx.DeleteTaskState(run.ID, key, "job") })
	assertEqual(t, getState(), "")
}
