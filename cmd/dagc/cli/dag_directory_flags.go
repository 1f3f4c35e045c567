package cli

import (
	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// dagDirectoryFlags specify where a command looks for a dag that is not in the store.
type dagDirectoryFlags struct {
	sourceFlags
	dir string
}

// addFlags registers the flags on cmd, and completes its first argument with dag ids.
func (f *dagDirectoryFlags) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&f.dir, "dags", "dags", "look in this `DIR` for a dag that is not in the store")
	_ = cmd.MarkFlagDirname("dags")
	cmd.ValidArgsFunction = completeFirstArgument(func(cmd *cobra.Command, client *rpc.Client, _ []string) ([]service.Dag, error) {
		dags, err := f.newCatalog(cmd, client)
		if err != nil {
			return nil, err
		}
		listing, err := dags.ListAll(cmd.Context(), store.DagFilter{})
		return listing.Dags, err
	}, func(d service.Dag) string { return d.ID })
	return f.sourceFlags.addFlags(cmd)
}

func (f *dagDirectoryFlags) newCatalog(cmd *cobra.Command, client *rpc.Client) (daglookup.Catalog, error) {
	loader, err := f.newLoader()
	return daglookup.Catalog{Client: client, Dir: f.dir, Required: cmd.Flags().Changed("dags"), Loader: loader, Warnings: cmd.ErrOrStderr()}, err
}

// newCatalogHandler returns a clientHandler that calls handle with the catalog that the flags specify.
func (f *dagDirectoryFlags) newCatalogHandler(handle func(cmd *cobra.Command, dags daglookup.Catalog, args []string) error) clientHandler {
	return func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		dags, err := f.newCatalog(cmd, client)
		if err != nil {
			return err
		}
		return handle(cmd, dags, args)
	}
}

// newDagHandler returns a clientHandler that calls handle with the dag named by the first argument.
func (f *dagDirectoryFlags) newDagHandler(handle func(*cobra.Command, daglookup.Dag) error) clientHandler {
	return f.newCatalogHandler(func(cmd *cobra.Command, dags daglookup.Catalog, args []string) error {
		dag, err := dags.Find(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return handle(cmd, dag)
	})
}
