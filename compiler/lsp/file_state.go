package lsp

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"go.lsp.dev/protocol"

	"dagc/compiler"
)

// diskState is the last known state of the files on disk.
type diskState struct {
	// dagFiles contains the .dag files in the workspace folders. It is nil until the first scan ends.
	dagFiles map[string]bool
	// fingerprints has an entry for each file that a unit has read or tried to read.
	fingerprints map[string]fileFingerprint
	// pendingScan receives the result of the scan in progress, or is nil. If needsRescan is true, another scan
	// must follow it.
	pendingScan chan scanResult
	needsRescan bool
}

// fileFingerprint distinguishes versions of a file. It is zero for a missing file.
type fileFingerprint struct{ modified, size int64 }

func readFingerprint(path string) fileFingerprint {
	info, err := os.Stat(path)
	if err != nil {
		return fileFingerprint{}
	}
	return fileFingerprint{info.ModTime().UnixNano(), info.Size()}
}

func (d *diskState) recordInputs(paths ...string) {
	for _, path := range paths {
		if _, isRecorded := d.fingerprints[path]; !isRecorded {
			d.fingerprints[path] = readFingerprint(path)
		}
	}
}

// scanResult is the state of the workspace folders and of every recorded input.
type scanResult struct {
	dagFiles     map[string]bool
	fingerprints map[string]fileFingerprint
	err          error
}

// startScan scans the disk in a goroutine, so that a large directory does not block requests.
func (w *workspace) startScan() {
	w.needsRescan = w.pendingScan != nil
	if w.needsRescan {
		return
	}
	roots := slices.Clone(w.roots)
	result := scanResult{dagFiles: map[string]bool{}, fingerprints: maps.Clone(w.fingerprints)}
	done := make(chan scanResult, 1)
	w.pendingScan = done
	go func() {
		for _, root := range roots {
			files, err := compiler.Find(root, nil)
			result.err = errors.Join(result.err, err)
			for _, file := range files {
				result.dagFiles[file.Abs] = true
			}
		}
		for path := range result.fingerprints {
			result.fingerprints[path] = readFingerprint(path)
		}
		done <- result
	}()
}

// applyScan updates the workspace from s. It returns the error of any directory that could not be listed.
func (w *workspace) applyScan(s scanResult) error {
	w.pendingScan = nil
	w.dagFiles = s.dagFiles
	w.linkGroups = nil
	w.diagnosticsChanged = true
	for path := range w.units {
		if !s.dagFiles[path] && w.openDocuments[path] == nil {
			w.untrackFile(path)
		}
	}
	for path := range s.dagFiles {
		w.trackFile(path)
	}
	for path, u := range w.units {
		if u != nil && slices.ContainsFunc(u.Inputs, func(input string) bool {
			fingerprint, isScanned := s.fingerprints[input]
			return isScanned && fingerprint != w.fingerprints[input] && w.openDocuments[input] == nil
		}) {
			w.stale[path] = true
		}
	}
	maps.Copy(w.fingerprints, s.fingerprints)
	if w.needsRescan {
		w.startScan()
	}
	return s.err
}

// pollDisk scans for changes if the editor does not report them.
func (s *server) pollDisk() {
	if !s.supportsFileWatching {
		s.startScan()
	}
}

// registerFileWatcher asks the editor to report changes on disk. It watches all files, because a dag can
// include or read any.
func (s *server) registerFileWatcher() {
	if !s.supportsFileWatching {
		return
	}
	method := protocol.MethodWorkspaceDidChangeWatchedFiles
	options := &protocol.DidChangeWatchedFilesRegistrationOptions{Watchers: []protocol.FileSystemWatcher{{GlobPattern: protocol.Pattern("**/*")}}}
	s.writer.sendRequest(protocol.MethodClientRegisterCapability,
		&protocol.RegistrationParams{Registrations: []protocol.Registration{{ID: method, Method: method, RegisterOptions: marshalParams(options)}}})
}

func (w *workspace) didChangeFiles(p *protocol.DidChangeWatchedFilesParams) error {
	if slices.ContainsFunc(p.Changes, func(change protocol.FileEvent) bool {
		path := uriToPath(change.URI)
		_, isInput := w.fingerprints[path]
		mayBeDirectory := filepath.Ext(path) == "" && change.Type != protocol.FileChangeTypeChanged
		return isInput || mayBeDirectory || filepath.Ext(path) == ".dag"
	}) {
		w.startScan()
	}
	return nil
}

func (w *workspace) didChangeRoots(p *protocol.DidChangeWorkspaceFoldersParams) error {
	w.updateRoots(p.Event.Added, p.Event.Removed)
	return nil
}

func (w *workspace) updateRoots(added, removed []protocol.WorkspaceFolder) {
	for _, root := range removed {
		w.roots = slices.DeleteFunc(w.roots, func(path string) bool { return path == uriToPath(root.URI) })
	}
	for _, root := range added {
		if root.URI.IsFile() {
			w.roots = append(w.roots, uriToPath(root.URI))
		}
	}
	slices.Sort(w.roots)
	for path := range w.units {
		w.stale[path] = true // What a file may import depends on its folder.
	}
	w.startScan()
}
