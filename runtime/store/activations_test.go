package store

import (
	"fmt"
	"testing"

	"dagc/spec/testutil/testenv"
)

func TestOpen_DerivesActivationsOfSchema1(t *testing.T) {
	// The dag went from the version a to b and back to a. Only a local run used the version between them.
	s := openSchema1(t, `
		INSERT INTO versions VALUES ('a', 'd', 1, 1, '{}', '{}'), ('local', 'd', 2, 2, '{}', '{}'), ('b', 'd', 3, 3, '{}', '{}');
		INSERT INTO dags VALUES ('d', 'd.dag', '', 'a', FALSE, FALSE, 4, NULL, NULL, 1, '', '', NULL, NULL, NULL, NULL);
		INSERT INTO runs (dag_id, run_id, origin, run_type, version, dir, timezone, logical_date, created_at, owner, triggered_by,
			backfill, state, done, note) VALUES ('d', 'r', 'd.dag', 'manual', 'local', '', 'UTC', 2, 2, '', '', 0, 'success', TRUE, '')`)
	var actual string
	for _, a := range testenv.Must(s.ListActivations(t.Context(), ActivationFilter{DagID: "d"})) {
		actual += fmt.Sprintf("at %d: %d to %d, revert %v; ", a.At.UnixMicro(), a.PreviousNumber, a.Number, a.IsRevert)
	}
	assertEqual(t, actual, "at 4: 3 to 1, revert true; at 3: 1 to 3, revert false; at 1: 0 to 1, revert false; ")
}
