package lsp

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"dagc/compiler"
	"dagc/compiler/internal/symbols"
	"dagc/lang/diag"
)

// workspace stores the last compilation of each .dag file that is open or in one of the editor's workspace
// folders. Every path in it is absolute.
type workspace struct {
	Options
	roots         []string
	openDocuments map[string]*document
	// units contains nil for a file that has not been compiled yet. A closed file has no index or tree until a
	// request needs them, because they use most of its memory.
	units map[string]*compiler.Unit
	// outlines caches the declarations of the units that have been searched.
	outlines map[string][]outlineEntry
	// stale contains the units with an input that has changed since they were compiled.
	stale map[string]bool
	// diagnosticsChanged is true if the diagnostics may differ from those last collected.
	diagnosticsChanged bool
	// linkGroups contains the sets of paths that are linked together. It is nil when out of date.
	linkGroups [][]string
	diskState
	embeddedCheckState
}

func newWorkspace(options Options) *workspace {
	return &workspace{
		Options: options, openDocuments: map[string]*document{}, units: map[string]*compiler.Unit{}, stale: map[string]bool{},
		outlines: map[string][]outlineEntry{}, fingerprints: map[string]fileFingerprint{}, embeddedChecks: map[string]embeddedCheck{},
	}
}

func (w *workspace) trackFile(path string) {
	if _, tracked := w.units[path]; !tracked {
		w.units[path] = nil
		w.stale[path] = true
		w.linkGroups = nil
	}
}

func (w *workspace) untrackFile(path string) {
	delete(w.units, path)
	delete(w.outlines, path)
	delete(w.stale, path)
	w.linkGroups = nil
	w.diagnosticsChanged = true
}

// invalidate marks the units that read the file input as stale.
func (w *workspace) invalidate(input string) {
	w.diagnosticsChanged = true
	for path, u := range w.units {
		if u != nil && hasInput(u, input) {
			w.stale[path] = true
		}
	}
}

func hasInput(u *compiler.Unit, path string) bool {
	_, found := slices.BinarySearch(u.Inputs, path)
	return found
}

// findRoot returns the outermost workspace folder that contains path, or "".
func (w *workspace) findRoot(path string) string {
	for _, root := range w.roots {
		if strings.HasPrefix(path, strings.TrimSuffix(root, string(filepath.Separator))+string(filepath.Separator)) {
			return root
		}
	}
	return ""
}

// compileMode selects whether a unit keeps its index and its tree.
type compileMode bool

const modeDiagnosticsOnly, modeIndexed compileMode = false, true

// compile compiles paths with the text of the open documents. overlays overrides the text of any file.
func (w *workspace) compile(paths []string, overlays map[string]string, mode compileMode) []*compiler.Unit {
	options := compiler.Options{Actions: w.Actions, Defines: w.Defines, Now: w.Now(), Index: mode == modeIndexed, Buffers: map[string][]byte{}}
	for path, doc := range w.openDocuments {
		options.Buffers[path] = []byte(doc.source.Text)
	}
	for path, text := range overlays {
		options.Buffers[path] = []byte(text)
	}
	files := make([]compiler.File, len(paths))
	for i, path := range paths {
		root := w.findRoot(path)
		files[i] = compiler.File{Path: path, Abs: path, Base: cmp.Or(root, filepath.Dir(path)), InDirectory: root != ""}
	}
	units := compiler.CompileEach(files, options)
	for _, u := range units {
		if options.Index && u.Index == nil { // The compiler panicked, and reported it in a diagnostic.
			u.Index = &symbols.Index{}
		}
	}
	return units
}

// refresh recompiles the units of paths.
func (w *workspace) refresh(paths []string, mode compileMode) {
	if len(paths) == 0 {
		return
	}
	for _, path := range paths {
		delete(w.stale, path)
		delete(w.outlines, path)
		w.recordInputs(path)
	}
	for _, u := range w.compile(paths, nil, mode) {
		w.units[u.Path] = u
		w.recordInputs(u.Inputs...)
	}
	w.diagnosticsChanged = w.diagnosticsChanged || len(w.stale) == 0
}

func (w *workspace) refreshOpen() {
	w.refresh(slices.DeleteFunc(slices.Collect(maps.Keys(w.openDocuments)), func(path string) bool { return !w.stale[path] }), modeIndexed)
}

// refreshBatch recompiles the stale open units, and up to count others.
func (w *workspace) refreshBatch(count int) {
	w.refreshOpen()
	var paths []string
	for path := range w.stale {
		paths = append(paths, path)
		if len(paths) == count {
			break
		}
	}
	w.refresh(paths, modeDiagnosticsOnly)
}

// findDependentUnits returns the units that read one of files, indexed and sorted by path.
func (w *workspace) findDependentUnits(files map[string]bool) (units []*compiler.Unit) {
	var paths, unindexedPaths []string
	for path, u := range w.units {
		if u != nil && slices.ContainsFunc(u.Inputs, func(input string) bool { return files[input] }) {
			paths = append(paths, path)
			if u.Index == nil || w.stale[path] {
				unindexedPaths = append(unindexedPaths, path)
			}
		}
	}
	w.refresh(unindexedPaths, modeIndexed)
	slices.Sort(paths)
	for _, path := range paths {
		units = append(units, w.units[path])
	}
	return units
}

// refreshAll returns every unit, up to date with the disk, sorted by path.
func (w *workspace) refreshAll() ([]*compiler.Unit, error) {
	var err error
	w.startScan() // Even an editor that watches may not have reported the latest change.
	for w.pendingScan != nil {
		err = w.applyScan(<-w.pendingScan)
	}
	w.refreshBatch(len(w.stale))
	return slices.SortedFunc(maps.Values(w.units), func(a, b *compiler.Unit) int { return strings.Compare(a.Path, b.Path) }), err
}

// collectDiagnostics returns what `dagc check` would report for each workspace folder, and for each open
// file outside them. It recompiles only open files.
func (w *workspace) collectDiagnostics() (diagnostics diag.List) {
	w.refreshOpen()
	w.diagnosticsChanged = false
	diagnostics = w.collectEmbeddedDiagnostics()
	for _, group := range w.getLinkGroups() {
		var units []*compiler.Unit
		for _, path := range group {
			if u := w.units[path]; u != nil {
				units = append(units, u)
			}
		}
		if w.dagFiles != nil && len(units) == len(group) {
			diagnostics = append(diagnostics, compiler.Link(units).Diagnostics...)
			continue
		}
		// Until the whole directory is compiled, references between files would be reported as unresolved.
		for _, u := range units {
			diagnostics = append(diagnostics, u.Diagnostics...)
		}
	}
	return diagnostics
}

func (w *workspace) getLinkGroups() [][]string {
	if w.linkGroups == nil {
		byRoot := map[string][]string{}
		for _, path := range slices.Sorted(maps.Keys(w.units)) {
			key := cmp.Or(w.findRoot(path), path)
			byRoot[key] = append(byRoot[key], path)
		}
		w.linkGroups = slices.Collect(maps.Values(byRoot))
	}
	return w.linkGroups
}
