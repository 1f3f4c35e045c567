package daglookup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"dagc/cmd/internal/dagwatcher"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/spec/ir"
)

// CompileCurrent returns the dag id as its file currently defines it, for a command that pins runs to its
// version.
func (c Catalog) CompileCurrent(ctx context.Context, id string) (Dag, error) {
	if err := c.Require(ctx, id); err != nil {
		return Dag{}, err
	}
	dag, err := FindStored(ctx, c.Client, id)
	if err != nil {
		return dag, err
	}
	return c.Refresh(ctx, dag)
}

// Refresh reloads the file of a stored dag if it changed, unless a server is running.
func (c Catalog) Refresh(ctx context.Context, dag Dag) (Dag, error) {
	client, id := c.Client, dag.ID
	if isServed, err := c.IsServed(ctx); isServed || err != nil {
		return dag, err
	}
	directory := dagwatcher.Directory{Dir: filepath.Clean(strings.TrimSuffix(dag.Path(), filepath.FromSlash(dag.File))), Loader: c.Loader}
	file, defines, err := directory.Compile(dag.File)
	dagIndex := slices.IndexFunc(file.Dags, func(d *ir.Dag) bool { return d.ID == id })
	switch {
	case errors.Is(err, fs.ErrNotExist): // The folder is on another machine.
		return dag, nil
	case err != nil:
		return dag, err
	case file.Error != "" || file.Blank:
		fmt.Fprintf(c.Warnings, "%s%s cannot be loaded, so `%s` keeps its last good version.\n", file.Error, dag.File, id)
		return dag, nil
	case dagIndex >= 0 && file.Dags[dagIndex].Hash == dag.Version && !dag.Stale:
		return dag, nil
	}
	// The server's --define values are not stored, and a default may belong to another environment.
	if undefinedIndex := slices.IndexFunc(defines, func(name string) bool { _, isDefined := c.Loader.Defines[name]; return !isDefined }); undefinedIndex >= 0 {
		storedSources, err := client.Call(ctx, rpc.GetSources, dag.Version)
		if err != nil || slices.Equal(slices.Sorted(maps.Values(storedSources)), slices.Sorted(maps.Values(file.Sources))) {
			return dag, err
		}
		return dag, errcode.New(errcode.ErrInvalid, "%s has changed since it was loaded; give --define %s=VALUE as the server does, or start the server", dag.File, defines[undefinedIndex])
	}
	if dagIndex < 0 {
		return dag, fmt.Errorf("the dag `%s` is no longer in %s; if it has moved, run `dagc dags reserialize`", id, dag.File)
	}
	if _, err := request.Do(ctx, client, "", request.Load{Dir: directory.Dir, Files: []request.File{file}}); err != nil {
		return dag, err
	}
	return FindStored(ctx, client, id)
}
