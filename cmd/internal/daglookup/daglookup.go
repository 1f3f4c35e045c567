// Package daglookup finds the dags and runs that a command line names.
//
// It resolves a dag id to its record and definition, from the store or else from a source directory. While a
// server runs, it never loads dags into the store. Without a server, it loads only the file of the requested
// dag.
package daglookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"dagc/cmd/internal/dagwatcher"
	"dagc/cmd/internal/loader"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// Catalog contains the dags of a store, and those of a directory that are not in the store. With a remote
// Client, it contains only those of the server.
type Catalog struct {
	Client *rpc.Client
	Dir    string
	// Required is set if the user specified Dir, which must then exist.
	Required bool
	Loader   loader.Loader
	// Warnings receives the errors of files that cannot be loaded.
	Warnings io.Writer
}

// Dag is a dag's record with its definition.
type Dag struct {
	*service.Dag
	Definition *ir.Dag
}

// Path returns the absolute path of the dag's file.
func (d Dag) Path() string { return filepath.Join(d.Dir, filepath.Base(d.File)) }

// FindStored returns the dag id from the store.
func FindStored(ctx context.Context, client *rpc.Client, id string) (d Dag, err error) {
	if d.Dag, err = client.Call(ctx, rpc.GetDag, id); err == nil {
		d.Definition, err = client.Call(ctx, rpc.GetVersion, d.Version)
	}
	return d, err
}

// IsServed reports whether a server keeps the store up to date.
func (c Catalog) IsServed(ctx context.Context) (bool, error) {
	if c.Client.IsRemote() {
		return true, nil
	}
	activity, err := c.Client.Call(ctx, rpc.GetActivity, rpc.None{})
	return activity.Scheduling, err
}

// HasDirectory reports whether Dir exists or is required.
func (c Catalog) HasDirectory() bool {
	_, err := os.Stat(c.Dir)
	return err == nil || c.Required
}

// Load compiles all files in Dir and sends them to dispatcher.
func (c Catalog) Load(ctx context.Context, dispatcher request.Dispatcher) error {
	_, err := (&dagwatcher.Directory{Dir: c.Dir, Loader: c.Loader}).Sync(ctx, dispatcher)
	return err
}

// Preview calls callback with a temporary service that contains only the dags in Dir.
func (c Catalog) Preview(ctx context.Context, callback func(*rpc.Client) error) error {
	previewService, err := service.OpenPreview(ctx)
	if err != nil {
		return err
	}
	defer previewService.Close()
	previewClient := rpc.NewLocalClient(previewService)
	if c.HasDirectory() {
		if err := c.Load(ctx, previewClient); err != nil {
			return err
		}
	}
	return callback(previewClient)
}

// Listing is a list of dags, and the number of files that failed to load.
type Listing struct {
	Dags   []service.Dag
	Broken int
}

func listDags(ctx context.Context, client *rpc.Client, filter store.DagFilter) (Listing, error) {
	dags, err := client.Call(ctx, rpc.ListDags, filter)
	if err != nil {
		return Listing{}, err
	}
	importErrors, err := client.Call(ctx, rpc.ListImportErrors, store.ImportErrorFilter{})
	return Listing{dags.Items, importErrors.Total}, err
}

// ListAll returns the stored dags and, unless a server is running, the other dags in Dir.
func (c Catalog) ListAll(ctx context.Context, filter store.DagFilter) (Listing, error) {
	listing, err := listDags(ctx, c.Client, filter)
	if err != nil || !c.HasDirectory() {
		return listing, err
	}
	if isServed, err := c.IsServed(ctx); isServed || err != nil {
		return listing, err
	}
	localListing, err := c.ListLocal(ctx, filter)
	for _, dag := range localListing.Dags {
		if storedDag, err := c.Client.Call(ctx, rpc.GetDag, dag.ID); err != nil || storedDag.Stale {
			listing.Dags = append(listing.Dags, dag)
		}
	}
	slices.SortFunc(listing.Dags, func(a, b service.Dag) int { return cmp.Compare(a.ID, b.ID) })
	return Listing{listing.Dags, localListing.Broken}, err
}

// ListLocal returns only the dags in Dir.
func (c Catalog) ListLocal(ctx context.Context, filter store.DagFilter) (localListing Listing, _ error) {
	err := c.Preview(ctx, func(previewClient *rpc.Client) (err error) {
		localListing, err = listDags(ctx, previewClient, filter)
		return err
	})
	return localListing, err
}

// Find returns a dag of the store, or else of the directory.
func (c Catalog) Find(ctx context.Context, id string) (Dag, error) {
	dag, err := FindStored(ctx, c.Client, id)
	if !errors.Is(err, errcode.ErrNotFound) || c.Client.IsRemote() {
		return dag, err
	}
	err = c.Preview(ctx, func(previewClient *rpc.Client) (err error) {
		dag, err = c.findInPreview(ctx, previewClient, id)
		return err
	})
	return dag, err
}

// findInPreview returns the dag id from previewClient. If it is missing, it writes the import errors to
// Warnings.
func (c Catalog) findInPreview(ctx context.Context, previewClient *rpc.Client, id string) (Dag, error) {
	dag, err := FindStored(ctx, previewClient, id)
	if !errors.Is(err, errcode.ErrNotFound) {
		return dag, err
	}
	importErrors, err := previewClient.Call(ctx, rpc.ListImportErrors, store.ImportErrorFilter{})
	for _, file := range importErrors.Items {
		fmt.Fprintln(c.Warnings, file.Report)
	}
	return dag, cmp.Or(err, fmt.Errorf("there is no dag `%s` in the store or in %s", id, c.Dir))
}

// Require loads the dags ids into the store if they are missing, for a command that modifies them.
func (c Catalog) Require(ctx context.Context, ids ...string) error {
	var missingIDs []string
	for _, id := range ids {
		if _, err := c.Client.Call(ctx, rpc.GetDag, id); errors.Is(err, errcode.ErrNotFound) {
			missingIDs = append(missingIDs, id)
		} else if err != nil {
			return err
		}
	}
	if len(missingIDs) == 0 {
		return nil
	}
	if isServed, err := c.IsServed(ctx); isServed || err != nil {
		return cmp.Or(err, fmt.Errorf("the server has no dag `%s`; `dagc dags list-import-errors` shows the files that it cannot load", missingIDs[0]))
	}
	files := map[string]bool{}
	err := c.Preview(ctx, func(previewClient *rpc.Client) error {
		for _, id := range missingIDs {
			dag, err := c.findInPreview(ctx, previewClient, id)
			if err != nil {
				return err
			}
			files[dag.File] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Load only their files, so that every other dag is unchanged.
	return c.Load(ctx, request.DispatchFunc(func(ctx context.Context, actor string, req request.Request) (any, error) {
		load := req.(request.Load)
		load.Files = slices.DeleteFunc(load.Files, func(file request.File) bool { return !files[file.Path] })
		load.Present = nil
		return c.Client.Dispatch(ctx, actor, load)
	}))
}
