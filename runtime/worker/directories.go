package worker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"

	"dagc/runtime/bundle"
	"dagc/runtime/process"
	"dagc/stdlib/action"
)

// The environment variables that contain `run_dir` and `dag_dir`.
const (
	runDirVariable = "DAGC_RUN_DIR"
	dagDirVariable = "DAGC_DAG_DIR"
)

// GetRunDir returns the `run_dir` of a run, below the Config.DataDir dataDir.
func GetRunDir(dataDir, dagID, runID string) string {
	return filepath.Join(dataDir, "runs", formatDirectoryName(dagID), formatDirectoryName(runID))
}

func getDagDir(dataDir, dagID string) string {
	return filepath.Join(dataDir, "dags", formatDirectoryName(dagID))
}

// replaceUnsafeCharacters replaces with _ each character of id that a shell, a path list or a path would interpret.
func replaceUnsafeCharacters(id string) string {
	name := make([]byte, 0, len(id))
	for i, c := range id {
		isAlphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !isAlphanumeric && (i == 0 || c != '.' && c != '-') {
			c = '_'
		}
		name = append(name, byte(c))
	}
	return string(name)
}

// formatDirectoryName returns id if it is a safe file name, and otherwise a similar name with a hash of id.
func formatDirectoryName(id string) string {
	const maxNameLength = 100
	name := replaceUnsafeCharacters(id)
	if name == id && name != "" && len(name) <= maxNameLength {
		return name
	}
	digest := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%.*s@%x", maxNameLength, name, digest[:6])
}

// setDataDirectories sets `run_dir` and `dag_dir` to this machine's paths.
func (in *inputs) setDataDirectories() {
	run := &in.env.Context
	run.RunDir = GetRunDir(in.worker.config.DataDir, run.DagID, run.RunID)
	run.DagDir = getDagDir(in.worker.config.DataDir, run.DagID)
}

// prepareDirectories creates the data directories, and points try to its bundle, if it has one. The caller must call
// release once the action has returned.
func (a *attempt) prepareDirectories(ctx context.Context, try *action.Try) (release func(), err error) {
	release = func() {}
	if a.action.InScheduler && a.workload.Task.Sources == nil {
		return release, nil // It accesses no file.
	}
	a.dataDirErr = cmp.Or(os.MkdirAll(a.env.Context.RunDir, 0o777), os.MkdirAll(a.env.Context.DagDir, 0o777))
	hash, relativePath, isBundle := bundle.ParseLocation(a.workload.Dir)
	if !isBundle {
		return release, nil
	}
	source := a.workload.Bundles
	if source == nil {
		source = a.worker.config.Bundles
	}
	if source == nil {
		return nil, errors.New("the run is pinned to a bundle, so only a server can execute it")
	}
	lease, err := a.worker.bundles.Acquire(ctx, source, hash)
	if err != nil {
		return nil, err
	}
	a.bundleLease = &lease
	try.BundleDir = lease.Dir()
	try.Dir = filepath.Join(lease.Dir(), relativePath)
	return lease.Release, nil
}

// verifyBundle returns an error if the try's bundle was modified, which takes precedence over actionErr, the error of
// the action. Otherwise it returns actionErr.
func (a *attempt) verifyBundle(actionErr error) error {
	if a.bundleLease == nil {
		return actionErr
	}
	err := a.bundleLease.Verify()
	if err == nil {
		return actionErr
	}
	if _, isKillFailed := errors.AsType[process.KillFailedError](actionErr); isKillFailed || errors.As(actionErr, new(action.Fatal)) {
		return errors.Join(actionErr, err) // These still prevent a retry.
	}
	if actionErr != nil {
		a.log.writeNotice(a.masker.String(actionErr.Error()))
	}
	return err
}

// logDataDirError logs why the data directories are missing, if they are. Only a try that fails calls it, since most
// tasks do not use them.
func (a *attempt) logDataDirError() {
	if a.dataDirErr != nil {
		a.log.writeNotice(fmt.Sprintf("`run_dir` and `dag_dir` are unavailable; set DAGC_DATA_DIR: %v", a.dataDirErr))
	}
}

// addDirectoryVariables returns cmd with the variables for the try's directories and its span. The task's `env`
// overrides them.
func (a *attempt) addDirectoryVariables(cmd action.Command) action.Command {
	variables := map[string]string{runDirVariable: a.env.Context.RunDir, dagDirVariable: a.env.Context.DagDir}
	if traceParent := a.env.Context.TraceParent; traceParent != "" {
		variables["TRACEPARENT"] = traceParent
	}
	if a.bundleLease != nil {
		// By default dbt writes into its project, and its usage statistics write an id beside profiles.yml.
		variables["DBT_TARGET_PATH"] = filepath.Join(a.env.Context.RunDir, "dbt", "target")
		variables["DBT_LOG_PATH"] = filepath.Join(a.env.Context.RunDir, "dbt", "logs")
		variables["DBT_SEND_ANONYMOUS_USAGE_STATS"] = "false"
	}
	return a.disableBytecode(addDefaultVariables(cmd, variables))
}

// disableBytecode keeps Python from writing __pycache__ into a bundle, which file modes do not prevent for root.
func (a *attempt) disableBytecode(cmd action.Command) action.Command {
	if a.bundleLease == nil {
		return cmd
	}
	return addDefaultVariables(cmd, map[string]string{"PYTHONDONTWRITEBYTECODE": "1"})
}

// runShared is Worker.runShared for a program that runs in the try's directory.
func (a *attempt) runShared(ctx context.Context, cmd action.Command, output io.Writer) (action.Exit, error) {
	return a.worker.runShared(ctx, a.disableBytecode(cmd), output)
}

// addDefaultVariables returns cmd with the entries of defaults that cmd.Env lacks. It modifies defaults.
func addDefaultVariables(cmd action.Command, defaults map[string]string) action.Command {
	maps.Copy(defaults, cmd.Env)
	cmd.Env = defaults
	return cmd
}
