package cli

import (
	"os"
	"runtime/debug"
	"testing"

	"dagc/stdlib"
)

func TestMain_SetsGCPercentOnlyWithoutGOGC(t *testing.T) {
	originalArgs := os.Args
	defer func() { os.Args = originalArgs }()
	os.Args = []string{"dagc", "version"}
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	for gogc, expected := range map[string]int{"": defaultGCPercent, "50": 50} {
		t.Setenv("GOGC", gogc)
		debug.SetGCPercent(50) // The runtime reads GOGC only at startup.
		Main(stdlib.Actions())
		if actual := debug.SetGCPercent(100); actual != expected {
			t.Errorf("with GOGC=%q the GC percent is %d, expected %d", gogc, actual, expected)
		}
	}
}
