package airflow

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// pythonFiles contains two packages: dagc_describe, which runs in the user's Airflow, and airflow_shim,
// which is written to the output directory if a dag needs it.
//
//go:embed python/*/*.py
var pythonFiles embed.FS

const bootstrapScript = `import sys; sys.path.append(sys.argv[1]); from dagc_describe.main import main; main(*sys.argv[2:])`

// resolvePaths returns o with absolute paths. Symbolic links are kept, since a virtual environment's Python is one.
func (o Options) resolvePaths() (Options, error) {
	_, err := os.Stat(o.Path)
	if err != nil {
		return o, err
	}
	if o.Interpreter, err = exec.LookPath(o.Interpreter); err != nil {
		return o, err
	}
	for _, path := range []*string{&o.Path, &o.Interpreter, &o.OutputDirectory} {
		if *path, err = filepath.Abs(*path); err != nil {
			return o, err
		}
	}
	return o, nil
}

// runDescriber starts the package dagc_describe in the user's interpreter, and passes its output to consume.
func runDescriber(ctx context.Context, options Options, consume func(io.Reader) error) error {
	dir, err := os.MkdirTemp("", "dagc-import-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	packages, _ := fs.Sub(pythonFiles, "python") // The name is valid.
	if err := os.CopyFS(dir, packages); err != nil {
		return err
	}
	// What the files print is not shown, since it may contain secrets.
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()

	// Strings and bools always encode.
	mappedClasses := slices.Collect(maps.Keys(options.ClassMap))
	settings, _ := json.Marshal(map[string]any{"native_only": options.NativeOnly, "mapped_classes": mappedClasses})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, options.Interpreter, "-B", "-c", bootstrapScript, dir, options.Path, string(settings))
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.ExtraFiles = []*os.File{writer}
	if home, _ := os.UserHomeDir(); os.Getenv("AIRFLOW_HOME") == "" && !pathExists(filepath.Join(home, "airflow")) {
		// Otherwise Airflow would create ~/airflow.
		cmd.Env = append(os.Environ(), "AIRFLOW_HOME="+filepath.Join(dir, "home"))
	}
	err = cmd.Start()
	_ = writer.Close() // The child has its own descriptor.
	if err != nil {
		return err
	}
	err = consume(reader)
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		cancel()
		_ = cmd.Wait() // Its output is complete or no longer needed.
		return err
	}
	err = cmp.Or(cmd.Wait(), err)
	output, _ := os.ReadFile(log.Name()) // Without it, the exit status is reported.
	if len(output) == 0 || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return fmt.Errorf("%s could not start Airflow 2 or 3: %s", options.Interpreter, lines[len(lines)-1])
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Interpreter returns the python3 in the same directory as the `airflow` command on PATH, as in a virtual
// environment, or else "python3".
func Interpreter() string {
	if command, err := exec.LookPath("airflow"); err == nil {
		if command, err = filepath.EvalSymlinks(command); err == nil {
			if siblingPython, err := exec.LookPath(filepath.Join(filepath.Dir(command), "python3")); err == nil {
				return siblingPython
			}
		}
	}
	return "python3"
}
