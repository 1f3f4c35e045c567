package store

import (
	"fmt"
	"testing"

	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
)

func TestListTaskPools_ReturnsPoolsOfRequestedVersions(t *testing.T) {
	s := newStore(t)
	tasksByHash := map[string][]*ir.Task{
		"several":     {{ID: "a", Pool: "z"}, {ID: "b"}, {ID: "c", Pool: `é "%_`}, {ID: "d", Pool: "z"}, {ID: "e", Pool: "m"}},
		"default":     {{ID: "pool", PoolSlots: 2}},
		"unrequested": {{ID: "a", Pool: "x"}},
		"last":        {{ID: "a", Pool: "y"}},
	}
	for hash, tasks := range tasksByHash {
		mustWrite(t, s, func(tx *Tx) error {
			return tx.PutVersion(t.Context(), &ir.Dag{ID: "d", Hash: hash, Tasks: tasks}, nil, baseDate)
		})
	}
	hashes := []string{"several", "default"}
	for i := range versionBatchSize {
		hashes = append(hashes, fmt.Sprint("missing", i))
	}
	actual := testenv.Must(s.ListTaskPools(t.Context(), append(hashes, "last")))
	assertEqual(t, actual, map[string][]string{"several": {"m", "z", `é "%_`}, "last": {"y"}})
}
