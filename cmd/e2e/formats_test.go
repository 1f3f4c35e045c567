package e2e

import (
	"crypto/sha256"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dagc/spec/ir"
)

// testdata/formats has a state directory and a PostgreSQL dump for each schema and an IR file for each format, as
// written by the dagc version that introduced it. Every later build must open them, so the fixtures of a released
// version never change.
//
// To add a schema, add a migration and do not edit the earlier ones. To add a format, increment ir.Format.
// Make the scripts in generate/ use the new fields, and run
//
//	go test ./cmd/e2e -run TestFormats -write-formats
//
// which writes the fixtures of the newest schema and format alone. Then copy the
// last script, such as schema1.txtar, for the new fixture, and check the new parts in it.
var writeFormats = flag.Bool("write-formats", false, "write the fixtures of the newest schema and IR format")

const (
	formatsDirectory = "testdata/formats"
	// fixtureRoot replaces, in a fixture, the path of the directory that contains its project.
	fixtureRoot = "/fixture"
)

func listMigrationFiles(t *testing.T) []string {
	files, _ := filepath.Glob("../../runtime/store/migrations/*.sql")
	if len(files) == 0 {
		t.Fatal("found no migrations")
	}
	return files
}

func irFixturePath(format int) string { return fmt.Sprintf("%s/ir%d.json", formatsDirectory, format) }

func stateFixturePath(schema int) string { return fmt.Sprintf("%s/schema%d", formatsDirectory, schema) }

func TestFormats(t *testing.T) {
	migrations := listMigrationFiles(t)
	if *writeFormats {
		t.Run("write", func(t *testing.T) { runFormatScripts(t, formatsDirectory+"/generate", migrations) })
	}
	t.Run("open", func(t *testing.T) { runFormatScripts(t, formatsDirectory, migrations) })
	for i, migration := range migrations {
		recordedSum, _ := os.ReadFile(stateFixturePath(i+1) + "/migration.sha256")
		_, err := os.Stat(stateFixturePath(i+1) + ".txtar")
		if sum, sumErr := computeChecksum(migration); errors.Join(err, sumErr) != nil || string(recordedSum) != sum {
			t.Errorf("%s does not match the checksum of %s, or no script opens that: see the top of formats_test.go", migration, stateFixturePath(i+1))
		}
	}
}

func TestFormats_OmitDiskReserve(t *testing.T) {
	if paths, _ := filepath.Glob(formatsDirectory + "/*/state/reserve"); len(paths) > 0 {
		t.Errorf("a fixture contains the disk reserve: %v", paths)
	}
}

func computeChecksum(path string) (string, error) {
	text, err := os.ReadFile(path)
	return fmt.Sprintf("%x\n", sha256.Sum256(text)), err
}

// runFormatScripts runs the scripts in dir on SQLite.
func runFormatScripts(t *testing.T, dir string, migrations []string) {
	workingDirectory, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:       dir,
		Condition: newStoreCondition("sqlite"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("FORMATS", filepath.Join(workingDirectory, formatsDirectory))
			env.Setenv("IR", filepath.Join(workingDirectory, irFixturePath(ir.Format)))
			env.Setenv("DAGC_HOME", filepath.Join(env.WorkDir, "state"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": assertExitCode,
			"save": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Check(saveState(ts.Getenv("WORK"), stateFixturePath(len(migrations)), migrations[len(migrations)-1]))
			},
			"restore": func(ts *testscript.TestScript, _ bool, args []string) {
				restoreFiles(ts, filepath.Join(formatsDirectory, args[0]))
				ts.Check(relocatePaths(ts.MkAbs("state/state.db"), fixtureRoot, ts.Getenv("WORK")))
			},
			"sql": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(execSQL(ts.MkAbs("state/state.db"), args[0]))
			},
		},
	})
}

// newStoreCondition implements the script conditions [sqlite] and [postgres].
func newStoreCondition(storeName string) func(string) (bool, error) {
	return func(condition string) (bool, error) {
		if condition != "sqlite" && condition != "postgres" {
			return false, fmt.Errorf("unknown condition %q", condition)
		}
		return condition == storeName, nil
	}
}

func restoreFiles(ts *testscript.TestScript, fixture string) {
	ts.Check(os.CopyFS(ts.Getenv("WORK"), os.DirFS(fixture)))
	ts.Check(os.Chmod(ts.MkAbs("state/vault.key"), 0o600))
}

func saveState(workDirectory, fixture, migration string) error {
	sum, err := computeChecksum(migration)
	return errors.Join(err,
		relocatePaths(filepath.Join(workDirectory, "state", "state.db"), workDirectory, fixtureRoot),
		saveFiles(workDirectory, fixture),
		os.WriteFile(filepath.Join(fixture, "migration.sha256"), []byte(sum), 0o600))
}

// saveFiles replaces fixture with the directories state and project of workDirectory.
func saveFiles(workDirectory, fixture string) (err error) {
	state := filepath.Join(workDirectory, "state")
	// Lock files refer to local processes, and .gitignore would exclude the fixture from git. The reserve
	// is only padding.
	for _, name := range []string{"owners", "running", "server", "supervisor", "admin-password", "reserve", ".gitignore"} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(state, name)))
	}
	if matches, _ := exec.Command("grep", "-rlF", workDirectory, state).Output(); len(matches) > 0 {
		return fmt.Errorf("relocate left this machine's path in %s", matches)
	}
	return errors.Join(err, os.RemoveAll(fixture),
		os.CopyFS(filepath.Join(fixture, "state"), os.DirFS(state)),
		os.CopyFS(filepath.Join(fixture, "project"), os.DirFS(filepath.Join(workDirectory, "project"))))
}

// relocatePaths replaces from with to in the paths stored in database, and vacuums it to erase the old
// values.
func relocatePaths(database, from, to string) error {
	var script strings.Builder
	for table, columns := range map[string][]string{"runs": {"origin", "dir"}, "watermarks": {"origin"}, "cache": {"origin"}, "dags": {"dir"}} {
		for _, column := range columns {
			fmt.Fprintf(&script, "UPDATE %s SET %s = replace(%[2]s, $1, $2);", table, column)
		}
	}
	return execSQL(database, script.String()+"VACUUM", from, to)
}

func execSQL(database, script string, args ...any) error {
	db, err := sql.Open("sqlite", database)
	if err != nil {
		return err
	}
	_, err = db.Exec(script, args...)
	return errors.Join(err, db.Close())
}

func TestFormats_UseEveryIRField(t *testing.T) {
	text, err := os.ReadFile(irFixturePath(ir.Format))
	if err != nil {
		t.Fatal(err)
	}
	program, err := ir.Decode(text)
	if err != nil {
		t.Fatal(err)
	}
	usedFields := map[string]bool{}
	recordUsedFields(reflect.ValueOf(program), usedFields)
	for field, isSet := range usedFields {
		if !isSet {
			t.Errorf("%s never sets %s: see the top of formats_test.go", irFixturePath(ir.Format), field)
		}
	}
}

// recordUsedFields records in usedFields, for each exported field of the structs in v, whether any of them
// sets it.
func recordUsedFields(v reflect.Value, usedFields map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		recordUsedFields(v.Elem(), usedFields)
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			recordUsedFields(element, usedFields)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if name := v.Type().Name() + "." + field.Name; field.IsExported() {
				usedFields[name] = usedFields[name] || !value.IsZero()
				recordUsedFields(value, usedFields)
			}
		}
	}
}
