package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
)

var bulkActions = []string{
	string(request.BulkRetry), string(request.BulkClear), string(request.BulkMarkSuccess), string(request.BulkMarkFailed),
	string(request.BulkCancel), "pause", "unpause",
}

// bulkOptions contains the flags of `dagc runs bulk`.
type bulkOptions struct {
	selection      runSelection
	tasks          []string
	latest, dryRun bool
}

func newRunsBulkCommand() *cobra.Command {
	var options bulkOptions
	cmd := withYesFlag(withFormatFlags(withWritableClient(&cobra.Command{
		Use: "bulk ACTION [DAG...]", Short: "Retry, clear, mark or cancel many runs, or pause their dags",
		Long: "Change the runs that match every flag, in the given dags or in all. ACTION is one of " + strings.Join(bulkActions, ", ") +
			". If one run's change is rejected, the others still apply and the exit status is 1.",
		Example: `  dagc runs bulk retry --failing --cause 'connection refused'
  dagc runs bulk cancel sales --state queued --dry-run
  dagc runs bulk mark-success sales --state failed --task notify -s 2026-03-01`,
		ValidArgs: bulkActions,
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		action := request.BulkAction(args[0])
		isPause := action == "pause" || action == "unpause"
		switch {
		case !slices.Contains(bulkActions, args[0]):
			return newUsageError("ACTION must be one of %s", strings.Join(bulkActions, ", "))
		case options.latest && !action.IsClear():
			return newUsageError("--run-on-latest-version applies only to retry and clear")
		case len(options.tasks) > 0 && (isPause || action == request.BulkCancel):
			return newUsageError("--task does not apply to %s", action)
		}
		runs, err := options.selection.listRuns(cmd, client, args[1:])
		if err != nil {
			return err
		} else if isPause {
			return pauseDagsOfRuns(cmd, client, runs, action, options.dryRun)
		}
		return options.changeRuns(cmd, client, runs, action)
	})))
	flags := cmd.Flags()
	flags.StringArrayVar(&options.tasks, "task", nil, "change only this `TASK`, and on retry or clear its descendants; repeatable")
	flags.BoolVar(&options.latest, "run-on-latest-version", false, "move each run to its dag's last loaded version")
	flags.BoolVar(&options.dryRun, "dry-run", false, "list what would change")
	return options.selection.addFlags(cmd)
}

// bulkChange is a row of the output of `dagc runs bulk`.
type bulkChange struct {
	request.RunRef
	State engine.RunState    `json:"state"`
	Tasks []request.Instance `json:"tasks,omitempty"`

	item     request.BulkItem
	expected request.Precondition
}

func (o *bulkOptions) changeRuns(cmd *cobra.Command, client *rpc.Client, runs []*service.Run, action request.BulkAction) error {
	var changes []bulkChange
	var rejections []error
	for _, run := range runs {
		item := request.BulkItem{Action: action, RunRef: run.Ref(), Status: run.Record.Status, Tasks: parseTargets(o.tasks...), Latest: o.latest}
		affected, hasEffect, err := item.Preview(cmd.Context(), client)
		if err != nil {
			rejections = append(rejections, fmt.Errorf("run %s of %s: %w", run.RunID, run.DagID, err))
		} else if hasEffect {
			expected := request.Precondition{RunNumber: run.Record.ID, Round: max(item.Status.Round, 1), Preview: request.HashInstances(affected)}
			changes = append(changes, bulkChange{item.RunRef, run.State, affected, item, expected})
		}
	}
	table := tableFormat[bulkChange]{"DAG,RUN,STATE BEFORE,TASKS", func(c bulkChange) []any { return []any{c.DagID, c.RunID, c.State, len(c.Tasks)} }}
	if err := table.printItems(cmd, changes...); err != nil || o.dryRun || len(changes) == 0 {
		return cmp.Or(err, errors.Join(rejections...))
	}
	if err := confirmAction(cmd, "Apply %s to %s?", action, english.Plural(len(changes), "run", "")); err != nil {
		return err
	}
	var changedDagIDs []string
	for _, change := range changes {
		if err := change.item.Apply(cmd.Context(), client, change.expected); err != nil {
			rejections = append(rejections, fmt.Errorf("run %s of %s: %w", change.RunID, change.DagID, err))
		} else {
			changedDagIDs = append(changedDagIDs, change.DagID)
		}
	}
	cmd.PrintErrf("Changed %s.\n", english.Plural(len(changedDagIDs), "run", ""))
	if action.IsClear() {
		warnIfNotScheduling(cmd, client, slices.Compact(slices.Sorted(slices.Values(changedDagIDs)))...)
	}
	return errors.Join(rejections...)
}

func pauseDagsOfRuns(cmd *cobra.Command, client *rpc.Client, runs []*service.Run, action request.BulkAction, dryRun bool) error {
	type dagRow struct {
		DagID string `json:"dag_id"`
	}
	var ids []string
	var rows []dagRow
	for _, run := range runs {
		if !slices.Contains(ids, run.DagID) {
			ids = append(ids, run.DagID)
			rows = append(rows, dagRow{run.DagID})
		}
	}
	table := tableFormat[dagRow]{"DAG", func(row dagRow) []any { return []any{row.DagID} }}
	if err := table.printItems(cmd, rows...); err != nil || dryRun || len(ids) == 0 {
		return err
	}
	dagCount := english.Plural(len(ids), "dag", "")
	if err := confirmAction(cmd, "This will %s %s. Continue?", action, dagCount); err != nil {
		return err
	}
	return sendRequest(cmd, client, request.Pause{DagIDs: ids, Paused: action == "pause"}, "Changed %s.", dagCount)
}
