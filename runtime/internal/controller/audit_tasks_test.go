package controller

import (
	"testing"

	"dagc/runtime/engine"
)

func TestFormatAffectedTasks_CompactsElements(t *testing.T) {
	keys := []engine.Key{{Task: "report", Index: engine.Unmapped}}
	for _, index := range []int{7, 0, 1, 2, 9, 10} {
		keys = append(keys, engine.Key{Task: "load", Index: index})
	}
	for index := range 1000 {
		keys = append(keys, engine.Key{Task: "scattered", Index: 2 * index})
	}
	const expected = "load[0..2], load[7], load[9..10], report, scattered[1000 elements]"
	if actual := formatAffectedTasks(keys); actual != expected {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
}
