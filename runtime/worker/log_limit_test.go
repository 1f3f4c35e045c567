package worker_test

import (
	"os"
	"strings"
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
)

func TestRun_LimitsLogByDefault(t *testing.T) {
	r := newFixture(t)
	workload := r.newBashWorkload("head -c 80000000 /dev/zero", nil)
	assertEqual(t, testenv.Must(r.Run(t.Context(), workload)).Outcome, engine.Succeeded)
	assertEqual(t, testenv.Must(os.Stat(r.logs.Path(workload.Key))).Size()>>20, worker.DefaultMaxLogBytes>>20+1)
}

func TestRun_TruncatedLogKeepsStartAndEnd(t *testing.T) {
	r := newFixture(t)
	workload := r.newBashWorkload("seq 100000", ir.IntType)
	workload.MaxLogBytes = 15
	result, log := r.runExpecting(t, workload, engine.Succeeded)
	assertEqual(t, string(result.JSON), "100000")
	assertEqual(t, log, "1\n2\n3\n4\n5\n6\n7\n8\ndagc: the log has reached DAGC_MAX_LOG_SIZE (15 B); its last 15 B follow when the try ends\n"+
		"dagc: 588867 bytes omitted\n99999\n100000\n")
}

func TestRun_PokesShareLogLimit(t *testing.T) {
	r := newFixture(t)
	poke := func(script string, logBytes int, expected engine.Outcome) string {
		workload := r.newBashWorkload(script, nil)
		workload.Key.Try, workload.Task.Role = 1, ir.RoleSensor
		workload.MaxLogBytes, workload.LogBytes = 100, int64(logBytes)
		_, log := r.runExpecting(t, workload, expected)
		return log
	}
	first := poke("seq 1000; exit 1", 0, engine.NotReady)
	assertEqual(t, poke("seq 1000; exit 1", len(first), engine.NotReady), first)
	assertEqual(t, strings.TrimPrefix(poke("echo ready", len(first), engine.Succeeded), first), "dagc: 0 bytes omitted\nready\n")
}
