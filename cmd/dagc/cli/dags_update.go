package cli

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func newDagsTriggerCommand() *cobra.Command {
	var (
		directoryFlags dagDirectoryFlags
		params         paramFlags
		req            request.Trigger
		wait           bool
	)
	cmd := withFormatFlags(withWritableClient(&cobra.Command{
		Use: "trigger DAG", Short: "Queue a run",
		Example: `  dagc dags trigger sales --conf '{"region": "us"}'
  dagc dags trigger sales -l 2026-03-01 -p region=us --wait`,
	}, directoryFlags.newCatalogHandler(func(cmd *cobra.Command, dags daglookup.Catalog, args []string) error {
		client := dags.Client
		dag, err := dags.CompileCurrent(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		req.DagID = dag.ID
		if req.Params, err = params.encodeJSON(dag.Definition); err != nil {
			return err
		}
		ref, err := request.Do(cmd.Context(), client, "", req)
		if err != nil {
			return err
		}
		warnIfNotScheduling(cmd, client, dag.ID)
		pollInterval := 50 * time.Millisecond
		if client.IsRemote() {
			pollInterval = 500 * time.Millisecond
		}
		run, err := client.Call(cmd.Context(), rpc.FindRun, ref)
		for err == nil && wait && !run.Record.Status.Done {
			time.Sleep(pollInterval)
			run, err = client.Call(cmd.Context(), rpc.FindRun, ref)
		}
		if err != nil {
			return err
		}
		if err := newRunTable().printItems(cmd, run); err != nil || !wait || run.State == engine.RunSuccess {
			return err
		}
		return errReported
	})))
	flags := cmd.Flags()
	flags.StringVarP(&req.RunID, "run-id", "r", "", "give the run this `ID`")
	flags.StringVarP(&req.LogicalDate, "logical-date", "l", "", "create the run for this `DATE` or time (default now)")
	flags.StringVar(&req.Partition, "partition", "", "run the partition with this `NAME`, in a dag that has partitions")
	flags.StringVar(&req.Note, "note", "", "store this `TEXT` as the run's note")
	flags.BoolVar(&wait, "wait", false, "wait for the run to end, and exit 1 if it fails")
	return directoryFlags.addFlags(params.addFlags(cmd, "conf", "c"))
}

func newDagsPauseCommand(pause bool) *cobra.Command {
	var directoryFlags dagDirectoryFlags
	var byPattern bool
	verb := "unpause"
	short := "Let a dag start runs again"
	if pause {
		verb = "pause"
		short = "Stop a dag from starting runs"
	}
	cmd := withFormatFlags(withWritableClient(&cobra.Command{Use: verb + " DAG", Short: short},
		directoryFlags.newCatalogHandler(func(cmd *cobra.Command, dags daglookup.Catalog, ids []string) (err error) {
			if byPattern {
				if ids, err = findMatchingDags(cmd.Context(), dags, ids[0]); err != nil {
					return err
				}
				if err := confirmAction(cmd, "This will %s %s. Continue?", verb, formatCell(ids)); err != nil {
					return err
				}
			}
			if err := dags.Require(cmd.Context(), ids...); err != nil {
				return err
			}
			if _, err := request.Do(cmd.Context(), dags.Client, "", request.Pause{DagIDs: ids, Paused: pause}); err != nil {
				return err
			}
			var updatedDags []service.Dag
			for _, id := range ids {
				dag, err := dags.Client.Call(cmd.Context(), rpc.GetDag, id)
				if err != nil {
					return err
				}
				updatedDags = append(updatedDags, *dag)
			}
			return newDagTable().printItems(cmd, updatedDags...)
		})))
	cmd.Flags().BoolVar(&byPattern, "treat-dag-id-as-regex", false, "treat DAG as an unanchored regular expression")
	return directoryFlags.addFlags(withYesFlag(cmd))
}

func findMatchingDags(ctx context.Context, dags daglookup.Catalog, pattern string) ([]string, error) {
	listing, err := dags.ListAll(ctx, store.DagFilter{})
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, dag := range listing.Dags {
		ids = append(ids, dag.ID)
	}
	return filterByPattern("dag", pattern, ids)
}

// filterByPattern returns the ids that match the unanchored regular expression pattern, or an error if none
// does.
func filterByPattern(noun, pattern string, ids []string) ([]string, error) {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, usageError{err}
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return !expression.MatchString(id) })
	if len(ids) == 0 {
		return nil, errcode.New(errcode.ErrNotFound, "no %s matches `%s`", noun, pattern)
	}
	return ids, nil
}

func newDagsDeleteCommand() *cobra.Command {
	return withYesFlag(withWritableClient(&cobra.Command{
		Use: "delete DAG", Short: "Delete a dag's runs and logs, and the dag too if its file was deleted", ValidArgsFunction: completeIDs(1),
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		if err := confirmAction(cmd, "Delete every run and log of %s?", args[0]); err != nil {
			return err
		}
		return sendRequest(cmd, client, request.DeleteDag{DagID: args[0]}, "Deleted the history of %s.", args[0])
	}))
}

func newDagsReserializeCommand() *cobra.Command {
	var directoryFlags dagDirectoryFlags
	cmd := directoryFlags.addFlags(withFormatFlags(withWritableClient(&cobra.Command{Use: "reserialize", Short: "Load the dag directory into the store, as a server does automatically"},
		directoryFlags.newCatalogHandler(func(cmd *cobra.Command, dags daglookup.Catalog, _ []string) error {
			if isServed, err := dags.IsServed(cmd.Context()); err != nil {
				return err
			} else if isServed {
				cmd.PrintErrln("A server is running, and keeps the store up to date.")
				return nil
			}
			if err := dags.Load(cmd.Context(), dags.Client); err != nil {
				return err
			}
			return printImportErrors(cmd, dags.Client)
		}))))
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return cmd
}
