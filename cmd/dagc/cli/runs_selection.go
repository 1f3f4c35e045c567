package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// runSelection contains the flags that select runs across dags.
type runSelection struct {
	isFailing              bool
	cause, state, from, to string
}

func (s *runSelection) addFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVar(&s.isFailing, "failing", false, "select the latest failed run of each failing dag")
	flags.StringVar(&s.cause, "cause", "", "select the failing runs whose cause contains this `TEXT`, ignoring case")
	flags.StringVar(&s.state, "state", "", "select the runs in this `STATE`")
	flags.StringVarP(&s.from, "start-date", "s", "", "select the runs from this logical `DATE` on")
	flags.StringVarP(&s.to, "end-date", "e", "", "select the runs up to this logical `DATE`")
	cmd.MarkFlagsOneRequired("failing", "cause", "state", "start-date", "end-date")
	for _, name := range []string{"state", "start-date", "end-date"} {
		cmd.MarkFlagsMutuallyExclusive("failing", name)
		cmd.MarkFlagsMutuallyExclusive("cause", name)
	}
	setFlagCompletions(cmd, "state", runStates...)
	return cmd
}

// listRuns returns the selected runs of dagIDs, or of every dag if that is empty.
func (s *runSelection) listRuns(cmd *cobra.Command, client *rpc.Client, dagIDs []string) (runs []*service.Run, err error) {
	for _, id := range dagIDs {
		if _, err := daglookup.FindStored(cmd.Context(), client, id); err != nil {
			return nil, err
		}
	}
	switch {
	case cmd.Flags().Changed("cause") && s.cause == "":
		return nil, newUsageError("--cause is empty")
	case s.isFailing || s.cause != "":
		runs, err = s.listFailingRuns(cmd, client, dagIDs)
	case cmd.Flags().Changed("state") && !slices.Contains(runStates, s.state):
		return nil, newUsageError("--state must be one of %s", strings.Join(runStates, ", "))
	case s.state == "" && s.from == "" && s.to == "":
		return nil, newUsageError("select runs with --failing, --cause, --state or dates")
	default:
		runs, err = s.listMatchingRuns(cmd, client, dagIDs)
	}
	if len(runs) > request.MaxBulkRuns {
		return nil, newUsageError("more than %d runs match; narrow the selection with dags or dates", request.MaxBulkRuns)
	}
	return runs, err
}

func (s *runSelection) listFailingRuns(cmd *cobra.Command, client *rpc.Client, dagIDs []string) (runs []*service.Run, _ error) {
	failures, err := client.Call(cmd.Context(), rpc.ListFailures, store.DagFilter{})
	for _, failure := range failures.Items {
		hasCause := strings.Contains(strings.ToLower(failure.Cause), strings.ToLower(s.cause))
		if hasCause && (len(dagIDs) == 0 || slices.Contains(dagIDs, failure.Run.DagID)) {
			runs = append(runs, failure.Run)
		}
	}
	return runs, err
}

func (s *runSelection) listMatchingRuns(cmd *cobra.Command, client *rpc.Client, dagIDs []string) (runs []*service.Run, err error) {
	if len(dagIDs) == 0 {
		dagIDs = []string{""}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(dagIDs))) {
		filter := store.RunFilter{DagID: id, Served: true, State: engine.RunState(s.state), Limit: request.MaxBulkRuns + 1}
		if filter.Dates, err = daglookup.ParseDateRange(cmd.Context(), client, id, s.from, s.to); err != nil {
			return nil, err
		}
		matches, err := client.Call(cmd.Context(), rpc.ListRuns, filter)
		if err != nil {
			return nil, err
		}
		runs = append(runs, matches...)
	}
	return runs, nil
}

func newRunsFailuresCommand() *cobra.Command {
	table := tableFormat[service.FailureGroup]{"COUNT,CAUSE,DAGS", func(group service.FailureGroup) []any {
		var dagIDs []string
		for _, failure := range group.Failures {
			dagIDs = append(dagIDs, failure.Run.DagID)
		}
		return []any{len(dagIDs), group.Cause, strings.Join(dagIDs, " ")}
	}}
	return table.newListCommand(&cobra.Command{Use: "failures", Short: "List the dags whose latest finished run failed, grouped by cause"},
		func(cmd *cobra.Command, client *rpc.Client, _ []string) ([]service.FailureGroup, error) {
			failures, err := client.Call(cmd.Context(), rpc.ListFailures, store.DagFilter{})
			return service.GroupFailures(failures.Items), err
		})
}
