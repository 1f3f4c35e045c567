package dagwatcher

import (
	"maps"
	"path/filepath"
	"slices"

	"dagc/compiler"
	"dagc/runtime/request"
)

// Compile returns one file of the directory as Sync would send it, and the names of
// the `define`s that it declares. A file that is gone has no dags.
func (f *Directory) Compile(path string) (_ request.File, defines []string, _ error) {
	files, _, err := compiler.Walk(f.Dir)
	files = slices.DeleteFunc(files, func(file compiler.File) bool { return getRelativePath(file) != path })
	if err != nil || len(files) == 0 {
		return request.File{Path: path}, nil, err
	}
	units, records := f.compileFiles(files)
	return records[0], units[0].Defines, nil
}

// compileFiles returns the unit and the record of each of files. It compiles them again if a symbolic link is
// retargeted meanwhile, so that no record pairs the dags of one release with the directory of another.
func (f *Directory) compileFiles(files []compiler.File) ([]*compiler.Unit, []request.File) {
	for {
		resolvedDirs := resolveDirectories(files)
		units := compiler.CompileEach(files, f.Loader.Options())
		if !maps.Equal(resolvedDirs, resolveDirectories(files)) {
			continue
		}
		records := make([]request.File, len(files))
		for i, file := range files {
			records[i] = BuildFileRecord(getRelativePath(file), units[i])
			records[i].ResolvedDir = resolvedDirs[filepath.Dir(file.Abs)]
		}
		return units, records
	}
}

// resolveDirectories maps the directory of each of files to its request.File.ResolvedDir.
func resolveDirectories(files []compiler.File) map[string]string {
	resolvedDirs := map[string]string{}
	for _, file := range files {
		dir := filepath.Dir(file.Abs)
		if _, isResolved := resolvedDirs[dir]; isResolved {
			continue
		}
		resolvedDirs[dir] = ""
		if target, err := filepath.EvalSymlinks(dir); err == nil && target != dir {
			resolvedDirs[dir] = target
		}
	}
	return resolvedDirs
}
