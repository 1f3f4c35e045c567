package worker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"dagc/runtime/logs"
	"dagc/runtime/process"
	"dagc/stdlib/action"
)

const (
	// stateWatchDelay is how long a process runs before its state file is watched, so that a short task needs no watch.
	stateWatchDelay = 100 * time.Millisecond
	// staleStateFileAge is the age at which the file of a lost try is deleted, if no retry on this machine has read it.
	staleStateFileAge = 30 * 24 * time.Hour
)

// stateFile is the file $DAGC_STATE of one attempt. Its content is saved as a checkpoint whenever it changes, and when
// the process has exited. The file is deleted only after that last save, so one that remains from the preceding attempt
// is at least as recent as the checkpoint.
type stateFile struct {
	checkpoint tryCheckpoint
	path       string
	// savedData is the checkpoint's value.
	savedData []byte
	// watchErr is why changes could not be watched.
	watchErr error
}

func (w *Worker) getStateDir() string { return filepath.Join(w.config.Dir, "checkpoints") }

func (w *Worker) getStatePath(key logs.Key) string {
	digest := sha256.Sum256([]byte(formatProcessID(key)))
	return filepath.Join(w.getStateDir(), fmt.Sprintf("%x", digest[:16]))
}

// deleteStaleStateFiles ignores errors, since a stale file only wastes space.
func (w *Worker) deleteStaleStateFiles() {
	entries, _ := os.ReadDir(w.getStateDir())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleStateFileAge {
			_ = os.Remove(filepath.Join(w.getStateDir(), entry.Name()))
		}
	}
}

// runWithStateFile runs cmd with $DAGC_STATE.
func (p tryProcesses) runWithStateFile(ctx context.Context, cmd action.Command) (action.Exit, error) {
	file, err := p.prepareStateFile(ctx)
	if err != nil {
		return action.Exit{}, err
	}
	stopWatching := file.startWatching(ctx)
	exit, err := p.runProcess(ctx, addDefaultVariables(cmd, map[string]string{action.StateVariable: file.path}))
	stopWatching()
	wasKilled := err != nil || exit.Code < 0
	if saveErr := file.saveAndDelete(ctx, wasKilled); saveErr != nil && (wasKilled || exit.Code != 0) {
		p.log.writeNotice(p.masker.String(saveErr.Error())) // The process's own failure is the try's error.
	} else if saveErr != nil {
		return exit, saveErr
	}
	return exit, err
}

// prepareStateFile returns the attempt's state file, which exists only if there is a checkpoint.
func (a *attempt) prepareStateFile(ctx context.Context) (file *stateFile, err error) {
	file = &stateFile{checkpoint: tryCheckpoint{a, fileCheckpointKey}, path: a.worker.getStatePath(a.workload.Key)}
	if file.savedData, err = file.checkpoint.Load(ctx); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(a.worker.getStateDir(), 0o700); err != nil {
		return nil, process.StateError{Err: err}
	}
	if err := file.recoverUnsavedData(ctx); err != nil {
		return nil, err
	}
	if len(file.savedData) > 0 {
		return file, os.WriteFile(file.path, file.savedData, 0o600)
	}
	_ = syscall.Unlink(file.path) // A deleted run with the same id may have left it.
	return file, nil
}

// recoverUnsavedData saves the file of the preceding attempt, if that was lost on this machine.
func (f *stateFile) recoverUnsavedData(ctx context.Context) error {
	a := f.checkpoint.attempt
	if !a.workload.hasEarlierAttempt() {
		return nil
	}
	previousKey := a.workload.Key
	if a.workload.FirstPokeTime.IsZero() {
		previousKey.Try--
	}
	previousPath := a.worker.getStatePath(previousKey)
	if data, _ := readStateFile(previousPath); len(data) > 0 && len(data) <= action.MaxCheckpointBytes {
		if err := f.saveIfChanged(ctx, data); err != nil {
			return err
		}
	}
	return os.RemoveAll(previousPath)
}

// startWatching saves the file after each change, until stop returns.
func (f *stateFile) startWatching(ctx context.Context) (stop func()) {
	stopped := make(chan struct{})
	isFinished := make(chan struct{})
	timer := time.AfterFunc(stateWatchDelay, func() {
		defer close(stopped)
		f.saveChanges(ctx, isFinished)
	})
	return func() {
		close(isFinished)
		if !timer.Stop() {
			<-stopped // A save in progress is not cancelled, since it could then be committed after a later one.
		}
	}
}

func (f *stateFile) saveChanges(ctx context.Context, isFinished <-chan struct{}) {
	changes, unsubscribe, err := f.checkpoint.attempt.worker.stateWatcher.subscribe(f.path)
	if err != nil {
		f.watchErr = err
		return
	}
	defer unsubscribe()
	for {
		// A shell truncates a file before it writes it, so an empty file is not saved yet.
		if data, _ := readStateFile(f.path); len(data) > 0 {
			_ = f.saveIfChanged(ctx, data) // saveAndDelete repeats a failed save, and reports its error.
		}
		select {
		case <-changes:
		case <-isFinished:
			return
		}
	}
}

// saveAndDelete saves the final content. An empty file is ignored if wasKilled is set, since it may be a partial write.
func (f *stateFile) saveAndDelete(ctx context.Context, wasKilled bool) error {
	data, err := readStateFile(f.path)
	isMissing := errors.Is(err, fs.ErrNotExist)
	if isMissing && len(f.savedData) == 0 {
		return nil
	} else if err != nil && !isMissing {
		return fmt.Errorf("cannot read $%s: %w", action.StateVariable, err)
	}
	if f.watchErr != nil {
		notice := fmt.Sprintf("$%s is saved only when the try ends, since it cannot be watched: %v", action.StateVariable, f.watchErr)
		f.checkpoint.attempt.log.writeNotice(notice)
	}
	if len(data) > 0 || !wasKilled {
		if err := f.saveIfChanged(ctx, data); err != nil {
			return err
		}
	}
	return os.RemoveAll(f.path)
}

func (f *stateFile) saveIfChanged(ctx context.Context, data []byte) error {
	if bytes.Equal(data, f.savedData) {
		return nil
	}
	if err := f.checkpoint.Save(ctx, data); err != nil {
		return err
	}
	f.savedData = data
	return nil
}

// readStateFile reads at most one byte more than action.MaxCheckpointBytes.
func readStateFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, action.MaxCheckpointBytes+1))
}
