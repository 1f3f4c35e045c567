package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dagc/spec/conformance"
)

// TestRun_MatchesAirflowGraphs compiles and runs each graph that was recorded from Airflow.
func TestRun_MatchesAirflowGraphs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, c := range conformance.ReadGraphCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(dir, c.Name+".dag")
			if err := os.WriteFile(file, []byte(c.Source()), 0o644); err != nil {
				t.Fatal(err)
			}
			var log strings.Builder
			cmd := exec.Command("dagc", "run", file, "--json")
			cmd.Env = append(os.Environ(), "DAGC_HOME="+filepath.Join(dir, ".dagc"), "GORACE=atexit_sleep_ms=0")
			cmd.Stderr = &log
			out, runErr := cmd.Output()
			var run struct {
				State string
				Tasks []struct{ ID, State string }
			}
			if err := json.Unmarshal(out, &run); err != nil {
				t.Fatalf("%v\n%s\n%s", runErr, c.Source(), &log)
			}
			actual := map[string]string{}
			for _, task := range run.Tasks {
				actual[task.ID] = task.State
			}
			if !maps.Equal(actual, c.Expect.Tasks) || run.State != c.Expect.Run || (runErr == nil) != (run.State == "success") {
				t.Errorf("actual %s (%v) %v\nexpected %s %v\n%s\n%s", run.State, runErr, actual, c.Expect.Run, c.Expect.Tasks, c.Source(), &log)
			}
		})
	}
}
