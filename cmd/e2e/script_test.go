package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dagc/cmd/dagc/cli"
	"dagc/spec/testutil/testdb"
	"dagc/stdlib"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

// TestMain puts this binary on PATH as dagc, for scripts and Go tests alike.
func TestMain(m *testing.M) {
	// Under the race detector each dagc would otherwise wait a second before it exits.
	os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	if filepath.Base(os.Args[0]) != "dagc" {
		// A server that inherits this from a CI runner's service would drain on SIGTERM.
		os.Unsetenv("INVOCATION_ID")
	}
	testscript.Main(m, map[string]func(){"dagc": func() { os.Exit(cli.Main(stdlib.Actions())) }})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/script",
		UpdateScripts: *update,
		Condition:     isProgramMissing,
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", repo)
			env.Setenv("HOME", os.Getenv("HOME"))
			env.Setenv("DAGC_HOME", filepath.Join(env.WorkDir, ".dagc"))
			env.Setenv("DAGC_DB", testdb.NewRerunSchema(t))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": assertExitCode},
	})
}

func TestOnPostgres(t *testing.T) {
	t.Parallel()
	testdb.RerunOnPostgres(t, "^TestScripts$/^(admin_offline|run_only|run_memory|run_cross_dag|run_resume_defines|db_clean_previous_output)$|"+
		"^TestREST$|^TestREST_ManagesUsersAndTokens$")
}

// isProgramMissing implements the script condition [missing:PROGRAM]. Under CI=true a missing program is an
// error.
func isProgramMissing(condition string) (bool, error) {
	program, ok := strings.CutPrefix(condition, "missing:")
	if !ok {
		return false, fmt.Errorf("unknown condition %q", condition)
	}
	_, err := exec.LookPath(program)
	if os.Getenv("CI") == "true" {
		return false, err
	}
	return err != nil, nil
}

// assertExitCode implements the script command `exits STATUS PROGRAM ARG...`.
func assertExitCode(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exitErr.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, expected %s", status, args[0])
	}
}
