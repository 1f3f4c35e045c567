// Package dagwatcher keeps a server's dags synchronized with a source directory.
//
// It compiles the files whose inputs have changed, and sends the result as request.Load requests. It retains
// no syntax tree and no IR, only the paths and fingerprints of each file's inputs.
package dagwatcher

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"dagc/cmd/internal/loader"
	"dagc/compiler"
	"dagc/runtime/request"
)

// Directory is a directory of .dag files. It is not safe for concurrent use.
type Directory struct {
	// Dir is its path, as messages name it.
	Dir    string
	Loader loader.Loader
	// Log is needed by Watch.
	Log *slog.Logger

	// isWatched is set by Watch.
	isWatched bool
	// inputs contains what each file read when it was last compiled, by its path in the directory.
	inputs map[string][]input
	// resolvedDirs contains the result of resolveDirectories in the last Sync.
	resolvedDirs map[string]string
	// conflictingFiles lists the files that declare the same dag id as another file.
	conflictingFiles []string
	directories      []string
	// defines contains the declared `define`s. hasBrokenFile is set if a file with errors may declare more.
	defines       map[string]bool
	hasBrokenFile bool
}

type input struct {
	path        string
	fingerprint fileFingerprint
}

// fileFingerprint changes whenever a file is modified or its path refers to a different file.
type fileFingerprint struct {
	inode               uint64
	size, modifiedNanos int64
	mode                os.FileMode
	// isTooRecent is set if the modification time is too recent to detect a further write.
	isTooRecent bool
}

// timestampResolution is an upper bound on the granularity of file system timestamps.
const timestampResolution = 20 * time.Millisecond

// syncPass is the state of one Sync call.
type syncPass struct {
	*Directory
	dispatcher   request.Dispatcher
	startTime    time.Time
	fingerprints map[string]fileFingerprint
}

func (p *syncPass) getFingerprint(path string) fileFingerprint {
	s, isCached := p.fingerprints[path]
	if isCached {
		return s
	}
	if info, err := os.Stat(path); err == nil {
		modTime := info.ModTime()
		s = fileFingerprint{info.Sys().(*syscall.Stat_t).Ino, info.Size(), modTime.UnixNano(), info.Mode(), modTime.After(p.startTime.Add(-timestampResolution)) && !modTime.After(time.Now())}
	}
	p.fingerprints[path] = s
	return s
}

func (p *syncPass) isOutdated(file compiler.File) bool {
	p.getFingerprint(file.Abs) // Fingerprint the file before reading it, so that no write is missed.
	inputs, isCached := p.inputs[getRelativePath(file)]
	return !isCached || slices.ContainsFunc(inputs, func(in input) bool { return in.fingerprint.isTooRecent || in.fingerprint != p.getFingerprint(in.path) })
}

func getRelativePath(file compiler.File) string {
	name, _ := filepath.Rel(file.Base, file.Abs) // Both are absolute.
	return filepath.ToSlash(name)
}

// Sync loads the files that changed since the last call, or all files on the first call. It reports whether
// anything changed.
func (f *Directory) Sync(ctx context.Context, dispatcher request.Dispatcher) (bool, error) {
	p := &syncPass{Directory: f, dispatcher: dispatcher, startTime: time.Now(), fingerprints: map[string]fileFingerprint{}}
	if f.defines == nil {
		f.defines = map[string]bool{}
	}
	files, directories, err := compiler.Walk(f.Dir)
	if err != nil {
		return false, err
	}
	presentPaths, inputs := make([]string, len(files)), make(map[string][]input, len(files))
	resolvedDirs := resolveDirectories(files)
	var outdatedFiles []compiler.File
	for i, file := range files {
		presentPaths[i] = getRelativePath(file)
		// Two releases may share a file through a hard link, so its fingerprint does not show a retargeted directory.
		if dir := filepath.Dir(file.Abs); p.isOutdated(file) || resolvedDirs[dir] != f.resolvedDirs[dir] {
			outdatedFiles = append(outdatedFiles, file)
		} else {
			inputs[presentPaths[i]] = f.inputs[presentPaths[i]]
		}
	}
	f.directories = directories
	if f.inputs != nil && len(outdatedFiles) == 0 && len(inputs) == len(f.inputs) {
		return false, nil
	}
	conflicts, err := p.loadFiles(ctx, outdatedFiles, presentPaths, inputs)
	if err != nil {
		return false, err
	}
	// The file that owned the conflicting dag id may have removed it since, or in a later batch.
	conflictingNames := slices.Sorted(slices.Values(slices.Concat(conflicts, f.conflictingFiles)))
	retryFiles := slices.DeleteFunc(files, func(file compiler.File) bool {
		_, found := slices.BinarySearch(conflictingNames, getRelativePath(file))
		return !found
	})
	if conflicts, err = p.loadFiles(ctx, retryFiles, nil, inputs); err == nil {
		f.inputs = inputs
		f.resolvedDirs = resolvedDirs
		f.conflictingFiles = conflicts
	}
	return true, err
}

// defaultBatchSize limits the memory of a compilation, and the time for which a load blocks the scheduler.
const defaultBatchSize = 32

// loadFiles compiles each batch of files while the server stores the previous one, and records their inputs.
func (p *syncPass) loadFiles(ctx context.Context, files []compiler.File, presentPaths []string, inputs map[string][]input) (conflicts []string, err error) {
	dir, err := filepath.Abs(p.Dir)
	if err != nil {
		return nil, err
	}
	batchSize := defaultBatchSize
	if p.inputs == nil { // Nothing is scheduled yet, and small commits mostly rewrite the same pages.
		batchSize = max(batchSize, min(len(files)/32, 16*defaultBatchSize))
	}
	sendGroup, ctx := errgroup.WithContext(ctx)
	sendGroup.SetLimit(1)
	for ; (len(files) > 0 || presentPaths != nil) && ctx.Err() == nil; presentPaths = nil {
		batch := files[:min(len(files), batchSize)]
		files = files[len(batch):]
		units, records := p.compileFiles(batch)
		req := request.Load{Dir: dir, Files: records, Present: presentPaths, IsFromDagSource: p.isWatched}
		for i, unit := range units {
			file := records[i]
			p.hasBrokenFile = p.hasBrokenFile || file.Error != ""
			for _, name := range unit.Defines {
				p.defines[name] = true
			}
			inputs[file.Path] = nil
			for _, path := range unit.Inputs {
				inputs[file.Path] = append(inputs[file.Path], input{path, p.getFingerprint(path)})
			}
		}
		sendGroup.Go(func() error {
			batchConflicts, err := request.Do(ctx, p.dispatcher, "", req)
			conflicts = append(conflicts, batchConflicts...)
			return err
		})
	}
	cancelCause := context.Cause(ctx)
	if err := sendGroup.Wait(); err != nil {
		return nil, err
	}
	return conflicts, cancelCause
}

// BuildFileRecord converts unit, the file at the relative path, for a request.Load.
func BuildFileRecord(path string, unit *compiler.Unit) request.File {
	if unit.Diagnostics.HasErrors() {
		return request.File{Path: path, Error: loader.FormatDiagnostics(unit)}
	}
	program := compiler.Program(unit)
	isBlank := strings.TrimSpace(unit.Syntax.Source.Text) == ""
	return request.File{Path: path, Dags: program.Dags, Pools: unit.ListPools(), Sources: program.Sources, Blank: isBlank}
}

// listInputPaths returns every file and directory that the last Sync depended on.
func (f *Directory) listInputPaths() []string {
	paths := slices.Clone(f.directories)
	for inputs := range maps.Values(f.inputs) {
		for _, in := range inputs {
			paths = append(paths, in.path)
		}
	}
	return paths
}
