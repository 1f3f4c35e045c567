package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// poolLoader applies the pool declarations of one request.Load to the stored pools.
type poolLoader struct {
	pools map[string]*store.Pool
	// validFiles contains the files of the request that compiled, by path.
	validFiles map[string]*request.File
	// changedNames contains the pools to store.
	changedNames map[string]bool
}

func newPoolLoader(ctx context.Context, tx *store.Tx, files []request.File) (*poolLoader, error) {
	l := &poolLoader{pools: map[string]*store.Pool{}, validFiles: map[string]*request.File{}, changedNames: map[string]bool{}}
	for i := range files {
		if files[i].Error == "" {
			l.validFiles[files[i].Path] = &files[i]
		}
	}
	pools, err := tx.ListPools(ctx)
	for i := range pools {
		l.pools[pools[i].Name] = &pools[i]
	}
	return l, err
}

// listDeclaredPools returns the pools of file and of its dags. It may return one several times.
func listDeclaredPools(file *request.File) []ir.Pool {
	pools := slices.Clone(file.Pools)
	for _, dag := range file.Dags {
		pools = append(pools, dag.Pools...)
	}
	return pools
}

func getDeclaredSlots(pool ir.Pool) int { return cmp.Or(pool.Slots, unlimitedSlots) }

func matchesDeclaration(pool ir.Pool, stored *store.PoolDeclaration) bool {
	return getDeclaredSlots(pool) == stored.Slots && pool.Rate == stored.Rate
}

// listFiles returns the loaded files that declare or import a pool. It may return one several times.
func (l *poolLoader) listFiles() (paths []string) {
	for _, pool := range l.pools {
		if pool.Declaration != nil {
			paths = slices.AppendSeq(paths, maps.Keys(pool.Declaration.Files))
		}
	}
	return paths
}

// reportConflicts returns an error report for the pools of file that another file declares with other limits, or "".
func (l *poolLoader) reportConflicts(file *request.File) string {
	for _, pool := range listDeclaredPools(file) {
		stored := l.pools[pool.Name]
		if stored == nil || stored.Declaration == nil || matchesDeclaration(pool, stored.Declaration) {
			continue
		}
		for _, path := range slices.Sorted(maps.Keys(stored.Declaration.Files)) {
			declaringFile := stored.Declaration.Files[path]
			if path != file.Path && declaringFile != pool.Meta.Span.File && l.keepsDeclaration(path, stored) {
				return fmt.Sprintf("error[conflicting-pool]: the pool `%s` is declared in both %s and %s, with different limits\n  --> %s\n"+
					"help: the one in %[2]s stays in use; declare it in one file, and import that file\n",
					pool.Name, declaringFile, pool.Meta.Span.File, pool.Meta.Span)
			}
		}
	}
	return ""
}

// keepsDeclaration reports whether the file at path still has the declaration of stored after the request.
func (l *poolLoader) keepsDeclaration(path string, stored *store.Pool) bool {
	file := l.validFiles[path]
	return file == nil || slices.ContainsFunc(listDeclaredPools(file), func(pool ir.Pool) bool {
		return pool.Name == stored.Name && matchesDeclaration(pool, stored.Declaration)
	})
}

// replaceDeclarations replaces the declarations that file had with its present ones.
func (l *poolLoader) replaceDeclarations(file *request.File) {
	for _, pool := range l.pools {
		if pool.Declaration != nil && pool.Declaration.Files[file.Path] != "" {
			delete(pool.Declaration.Files, file.Path)
			l.changedNames[pool.Name] = true
		}
	}
	for _, declared := range listDeclaredPools(file) {
		pool := l.pools[declared.Name]
		if pool == nil {
			summary, _, _ := strings.Cut(declared.Meta.Doc, "\n")
			pool = &store.Pool{Name: declared.Name, Description: summary}
			l.pools[pool.Name] = pool
		}
		if !pool.IsOverridden() {
			pool.Slots = getDeclaredSlots(declared)
		}
		if pool.Declaration == nil {
			pool.Declaration = &store.PoolDeclaration{Files: map[string]string{}}
		}
		pool.Declaration.Slots = getDeclaredSlots(declared)
		pool.Declaration.Rate = declared.Rate
		pool.Declaration.File = cmp.Or(declared.Meta.Span.File, file.Path)
		pool.Declaration.Files[file.Path] = pool.Declaration.File
		l.changedNames[pool.Name] = true
	}
}

// savePools stores the changed pools. One that no file declares any more keeps its slots, since runs may still use it.
func (l *poolLoader) savePools(tx *store.Tx) error {
	for name := range l.changedNames {
		pool := l.pools[name]
		if len(pool.Declaration.Files) == 0 {
			pool.Declaration = nil
		}
		if err := tx.PutPool(*pool); err != nil {
			return err
		}
	}
	return nil
}
