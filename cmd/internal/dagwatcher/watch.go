package dagwatcher

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"dagc/runtime/request"
)

const (
	// Changes are loaded once no event has arrived for debounceDelay, and at most maxDebounceDelay after the
	// first event.
	debounceDelay    = 60 * time.Millisecond
	maxDebounceDelay = 500 * time.Millisecond
	// retryInterval is the polling interval while watching fails.
	retryInterval = time.Second
	// rescanInterval is the polling interval otherwise: a network file system sends no events for remote
	// changes.
	rescanInterval = 5 * time.Minute
)

// Watch implements service.DagSource.
func (f *Directory) Watch(ctx context.Context, dispatcher request.Dispatcher, onLoaded func()) error {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer events.Close()
	f.isWatched = true
	f.inputs = nil
	f.conflictingFiles = nil
	if _, err := f.Sync(ctx, dispatcher); err != nil {
		return err
	}
	// A misspelt --define would run every dag with the default in its place.
	if err := f.Loader.CheckDefines(f.defines); err != nil {
		if !f.hasBrokenFile && len(f.inputs) > 0 {
			return err
		}
		f.Log.Warn(err.Error())
	}
	f.Log.Info("directory loaded", "dir", f.Dir, "files", len(f.inputs))
	onLoaded()
	debug.FreeOSMemory() // An idle server would keep the compiler's garbage for minutes.

	w := &watcher{Directory: f, events: events, areWatchesStale: true}
	syncTimer := time.NewTimer(0)
	var firstEvent time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-syncTimer.C:
			firstEvent = time.Time{}
			syncTimer.Reset(w.syncAndWatch(ctx, dispatcher))
			continue
		case event := <-events.Events:
			if !w.isRelevant(event) {
				continue
			}
		case <-events.Errors: //nolint:errcheck // Whatever the error, events were lost, and the next look finds what changed.
		}
		w.areWatchesStale = true
		if firstEvent.IsZero() {
			firstEvent = time.Now()
		}
		syncTimer.Reset(min(debounceDelay, maxDebounceDelay-time.Since(firstEvent)))
	}
}

type watcher struct {
	*Directory
	events *fsnotify.Watcher
	// names contains the base name of each path that the dags depend on.
	names map[string]bool
	// areWatchesStale is set if the watches may be out of date.
	areWatchesStale bool
	// lastError is the error that was last logged.
	lastError string
}

// syncAndWatch loads the changed files, updates the watches, and returns the delay until the next call.
func (w *watcher) syncAndWatch(ctx context.Context, dispatcher request.Dispatcher) time.Duration {
	hasChanges, err := w.Sync(ctx, dispatcher)
	nextDelay := rescanInterval
	if err == nil && (hasChanges || w.areWatchesStale) {
		// A change made before a new watch was added has sent no event.
		nextDelay = debounceDelay
		err = w.updateWatches()
	}
	w.areWatchesStale = err != nil
	if err == nil {
		w.lastError = ""
		return nextDelay
	}
	if err.Error() != w.lastError && ctx.Err() == nil {
		w.lastError = err.Error()
		w.Log.Warn("cannot watch the directory; keeping its dags and polling it every second", "error", err)
	}
	return retryInterval
}

func (w *watcher) isRelevant(event fsnotify.Event) bool {
	name := filepath.Base(event.Name)
	if w.names[name] || strings.HasSuffix(name, ".dag") {
		return true
	}
	if !event.Has(fsnotify.Create) || strings.HasPrefix(name, ".") {
		return false
	}
	info, err := os.Stat(event.Name)
	return err == nil && info.IsDir()
}

// updateWatches watches each directory of the tree, and the parent directory of each input and of each
// symbolic link in its path.
func (w *watcher) updateWatches() error {
	t := pathResolver{resolvedPaths: map[string]string{}, parentDirectories: map[string]bool{}, names: map[string]bool{}}
	for _, path := range w.listInputPaths() {
		t.recordPath(t.resolvePath(path, 0))
	}
	for _, directory := range w.directories {
		t.parentDirectories[t.resolvePath(directory, 0)] = true
	}
	w.names = t.names
	for _, directory := range w.events.WatchList() {
		if !t.parentDirectories[directory] {
			_ = w.events.Remove(directory) // It may have been removed already.
		}
	}
	// An existing watch is added again, since its path may now refer to another directory.
	for directory := range t.parentDirectories {
		if err := w.events.Add(directory); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

// pathResolver resolves symbolic links, and records each path at which a change could alter the result.
type pathResolver struct {
	resolvedPaths            map[string]string
	parentDirectories, names map[string]bool
}

func (t pathResolver) recordPath(path string) {
	t.parentDirectories[filepath.Dir(path)] = true
	t.names[filepath.Base(path)] = true
}

// maxLinks terminates a cycle of symbolic links.
const maxLinks = 40

func (t pathResolver) resolvePath(path string, linkDepth int) string {
	if cachedPath, ok := t.resolvedPaths[path]; ok {
		return cachedPath
	}
	if filepath.Dir(path) == path || linkDepth > maxLinks {
		return path
	}
	resolvedPath := filepath.Join(t.resolvePath(filepath.Dir(path), linkDepth), filepath.Base(path))
	switch target, err := os.Readlink(resolvedPath); {
	case errors.Is(err, fs.ErrNotExist):
		t.recordPath(resolvedPath)
	case err == nil:
		t.recordPath(resolvedPath)
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(resolvedPath), target)
		}
		resolvedPath = t.resolvePath(target, linkDepth+1)
	}
	t.resolvedPaths[path] = resolvedPath
	return resolvedPath
}
