package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

var formatsBinaryDirectory = flag.String("formats-binary-dir", "",
	"with -write-formats, write the PostgreSQL fixture with the dagc in this directory, for that binary's schema")

const (
	postgresFixtureSuffix = "-postgres"
	dumpFileName          = "database.sql"
	// fixtureOwnerSuffix replaces, in a dump, the result of computeOwnerSuffix.
	fixtureOwnerSuffix = "@fixture-directory"
)

// restrictCommands matches the lines of a dump that have a random key, and that an older psql rejects.
var restrictCommands = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`)

// TestFormats_OnPostgres runs the scripts of the SQLite fixtures on the dumps. See the top of formats_test.go.
func TestFormats_OnPostgres(t *testing.T) {
	if !*writeFormats { // TestFormats also writes in formatsDirectory.
		t.Parallel()
	}
	testenv.RequireProgram(t, "apt-get install postgresql", "psql")
	serverURI := testdb.Postgres(t)
	if *writeFormats {
		t.Run("write", func(t *testing.T) {
			runPostgresFormatScripts(t, serverURI, *formatsBinaryDirectory, formatsDirectory+"/generate/state.txtar")
		})
	}
	scripts := testenv.Must(filepath.Glob(formatsDirectory + "/schema*.txtar"))
	runPostgresFormatScripts(t, serverURI, "", append(scripts, formatsDirectory+"/cancelled_backfill.txtar")...)
}

// runPostgresFormatScripts runs each script on a new database. binaryDirectory, unless empty, is first on the PATH.
func runPostgresFormatScripts(t *testing.T, serverURI, binaryDirectory string, scripts ...string) {
	testscript.Run(t, testscript.Params{
		Files:     scripts,
		Condition: newStoreCondition("postgres"),
		Setup: func(env *testscript.Env) error {
			// A dump names its schema, so the scripts cannot share a database.
			name := "d" + strings.ToLower(rand.Text())
			env.Setenv("DAGC_DB", strings.TrimSuffix(serverURI, testdb.Database)+name)
			env.Setenv("DAGC_HOME", filepath.Join(env.WorkDir, "state"))
			if binaryDirectory != "" {
				env.Setenv("PATH", binaryDirectory+":"+env.Getenv("PATH"))
			}
			return workspace{t, env.WorkDir}.newCommand("psql", "--no-psqlrc", serverURI, "-c", "CREATE DATABASE "+name).Run()
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   assertExitCode,
			"save":    savePostgresFixture,
			"restore": restorePostgresFixture,
			"sql":     func(ts *testscript.TestScript, _ bool, args []string) { runPsql(ts, "-c", args[0]) },
		},
	})
}

// runPsql runs psql on the script's database, and returns its output.
func runPsql(ts *testscript.TestScript, args ...string) string {
	options := []string{"--no-psqlrc", "--quiet", "--tuples-only", "--set=ON_ERROR_STOP=1", ts.Getenv("DAGC_DB")}
	ts.Check(ts.Exec("psql", append(options, args...)...))
	return strings.TrimSpace(ts.ReadFile("stdout"))
}

// computeOwnerSuffix returns the end of runs.owner that identifies this host and the script's state directory. A run
// with another suffix is never interrupted.
func computeOwnerSuffix(ts *testscript.TestScript) string {
	sum := sha256.Sum256([]byte(testenv.Must(os.Hostname()) + "\x00" + ts.Getenv("DAGC_HOME")))
	return fmt.Sprintf("@%x", sum[:8])
}

func savePostgresFixture(ts *testscript.TestScript, _ bool, _ []string) {
	schema, err := strconv.Atoi(runPsql(ts, "-c", "SELECT MAX(version) FROM schema_versions"))
	ts.Check(err)
	fixture := stateFixturePath(schema) + postgresFixtureSuffix
	ts.Check(saveFiles(ts.Getenv("WORK"), fixture))

	ts.Check(ts.Exec("pg_dump", "--no-owner", "--file="+dumpFileName, ts.Getenv("DAGC_DB")))
	dump := restrictCommands.ReplaceAllString(ts.ReadFile(dumpFileName), "")
	dump = strings.NewReplacer(ts.Getenv("WORK"), fixtureRoot, computeOwnerSuffix(ts), fixtureOwnerSuffix).Replace(dump)
	ts.Check(os.WriteFile(filepath.Join(fixture, dumpFileName), []byte(dump), 0o600))
}

func restorePostgresFixture(ts *testscript.TestScript, _ bool, args []string) {
	restoreFiles(ts, filepath.Join(formatsDirectory, args[0]+postgresFixtureSuffix))
	relocator := strings.NewReplacer(fixtureRoot, ts.Getenv("WORK"), fixtureOwnerSuffix, computeOwnerSuffix(ts))
	dump := relocator.Replace(ts.ReadFile(dumpFileName))
	ts.Check(os.WriteFile(ts.MkAbs(dumpFileName), []byte(dump), 0o600))
	runPsql(ts, "--file="+dumpFileName)
}
