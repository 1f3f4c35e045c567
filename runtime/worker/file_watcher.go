package worker

import (
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// fileWatcher reports changes to files in one directory. Its subscribers share one fsnotify.Watcher, of which a user
// may have few, and which exists only while there is a subscriber.
type fileWatcher struct {
	mu          sync.Mutex
	watcher     *fsnotify.Watcher
	subscribers map[string]chan struct{}
}

// subscribe returns a channel that receives after path may have changed. Consecutive changes are coalesced.
func (w *fileWatcher) subscribe(path string) (changes <-chan struct{}, unsubscribe func(), err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watcher == nil {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			return nil, nil, err
		}
		if err := watcher.Add(filepath.Dir(path)); err != nil {
			_ = watcher.Close()
			return nil, nil, err
		}
		w.watcher = watcher
		w.subscribers = map[string]chan struct{}{}
		go w.dispatchEvents(watcher)
	}
	channel := make(chan struct{}, 1)
	w.subscribers[path] = channel
	return channel, func() { w.unsubscribe(path) }, nil
}

func (w *fileWatcher) unsubscribe(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.subscribers, path)
	if len(w.subscribers) == 0 && w.watcher != nil {
		go w.watcher.Close() // Closing an inotify instance blocks for several milliseconds.
		w.watcher = nil
	}
}

func (w *fileWatcher) dispatchEvents(watcher *fsnotify.Watcher) {
	for {
		select {
		case event, isOpen := <-watcher.Events:
			if !isOpen {
				return
			}
			w.notifySubscribers(event.Name)
		case <-watcher.Errors: //nolint:errcheck // Any error means that events may have been dropped.
			w.notifySubscribers("")
		}
	}
}

// notifySubscribers notifies the subscriber of changedPath, or every subscriber if it is empty.
func (w *fileWatcher) notifySubscribers(changedPath string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for path, channel := range w.subscribers {
		if changedPath == "" || path == changedPath {
			select {
			case channel <- struct{}{}:
			default:
			}
		}
	}
}
