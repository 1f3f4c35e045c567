package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

// readPeakMemoryMiB returns the peak resident size of a live process. Unlike getrusage,
// it does not count the memory that the parent had when it started the process.
func readPeakMemoryMiB(t *testing.T, pid int) int {
	status := testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	if _, err := fmt.Sscan(value, &kibibytes); err != nil {
		t.Fatalf("process %d has no VmHWM: %v", pid, err)
	}
	return kibibytes >> 10
}

func TestCommands_StreamOutputsWithinMemoryLimit(t *testing.T) {
	t.Parallel()
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector multiplies memory use")
	}
	const (
		limitMiB = 100
		// The outputs total 100 MB.
		source = `dag big {
			@task chunk(i: int) -> string { value = repeat("x", 50000) + string(i) }
			chunk(each 1..2000)
		}`
	)
	directory := t.TempDir()
	newCommand := func(args string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "dagc", strings.Fields(args)...)
		cmd.Dir = directory
		cmd.Env = append(os.Environ(), "DAGC_HOME="+filepath.Join(directory, "state"), "DAGC_DB=", "GOGC=")
		return cmd
	}
	if err := os.WriteFile(filepath.Join(directory, "big.dag"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := newCommand("run big.dag").CombinedOutput(); err != nil {
		t.Fatalf("dagc run: %v\n%s", err, output)
	}
	// Each command has more than a pipe buffer left to print after prefixBytes, so it is still alive then.
	for args, prefixBytes := range map[string]int64{
		"runs show big":                              1,
		"runs show big --json":                       99e6,
		"tasks states-for-dag-run big latest --json": 99e6,
	} {
		cmd := newCommand(args)
		stdout := testenv.Must(cmd.StdoutPipe())
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		testenv.Must(io.CopyN(io.Discard, stdout, prefixBytes))
		if actual := readPeakMemoryMiB(t, cmd.Process.Pid); actual > limitMiB {
			t.Errorf("dagc %s took %d MiB, expected at most %d", args, actual, limitMiB)
		}
		remainder := testenv.Must(io.ReadAll(stdout))
		if err := cmd.Wait(); err != nil || prefixBytes > 1 && !strings.Contains(string(remainder), `x2000"`) {
			t.Errorf("dagc %s did not print the last output: %v", args, err)
		}
	}
}
