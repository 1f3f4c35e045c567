package cli

import (
	"regexp"
	"strconv"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
)

// parseTargets parses the names of tasks, groups and mapped elements, such as `load` and `load[3]`.
func parseTargets(names ...string) []engine.Target {
	elementPattern := regexp.MustCompile(`^(.+)\[(\d{1,9})\]$`)
	var targets []engine.Target
	for _, name := range names {
		target := engine.Target{ID: name, Index: engine.Unmapped}
		if match := elementPattern.FindStringSubmatch(name); match != nil {
			target.ID = match[1]
			target.Index, _ = strconv.Atoi(match[2])
		}
		targets = append(targets, target)
	}
	return targets
}

// changeTasks sends the request from newRequest and lists the affected tasks. On a terminal it first lists
// them with a dry run and prompts for confirmation.
func changeTasks(cmd *cobra.Command, client *rpc.Client, verb string, dryRun bool, newRequest func(dryRun bool) request.Typed[[]request.Instance]) error {
	instances := tableFormat[request.Instance]{"RUN,TASK,STATE BEFORE", func(i request.Instance) []any {
		return []any{i.RunID, engine.Key{Task: i.TaskID, Index: i.MapIndex}, i.State}
	}}
	preview := dryRun || shouldPrompt(cmd)
	affected, err := request.Do(cmd.Context(), client, "", newRequest(preview))
	if err != nil {
		return err
	}
	if err := instances.printItems(cmd, affected...); err != nil || dryRun || !preview || len(affected) == 0 {
		return err
	}
	if err := confirmAction(cmd, "%s these %d?", verb, len(affected)); err != nil {
		return err
	}
	_, err = request.Do(cmd.Context(), client, "", newRequest(false))
	return err
}

// clearOptions is a clear request, with the flags for compiling the dag's latest version.
type clearOptions struct {
	request.Clear
	source sourceFlags
}

func withClearFlags(req *clearOptions, cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVarP(&req.OnlyFailed, "only-failed", "f", false, "clear only the tasks that failed, or whose upstream did")
	flags.BoolVar(&req.Latest, "run-on-latest-version", false, "move the run to the dag's current version")
	flags.BoolVar(&req.DryRun, "dry-run", false, "list what would be cleared")
	return req.source.addFlags(withYesFlag(withFormatFlags(cmd)))
}

func clearTasks(cmd *cobra.Command, client *rpc.Client, req clearOptions) error {
	if req.Latest {
		loader, err := req.source.newLoader()
		if err != nil {
			return err
		}
		dag, err := daglookup.FindStored(cmd.Context(), client, req.DagID)
		if err != nil {
			return err
		}
		if _, err := (daglookup.Catalog{Client: client, Loader: loader, Warnings: cmd.ErrOrStderr()}).Refresh(cmd.Context(), dag); err != nil {
			return err
		}
	}
	err := changeTasks(cmd, client, "Clear", req.DryRun, func(dryRun bool) request.Typed[[]request.Instance] {
		clearRequest := req.Clear
		clearRequest.DryRun = dryRun
		return clearRequest
	})
	if err == nil && !req.DryRun {
		warnIfNotScheduling(cmd, client, req.DagID)
	}
	return err
}

func newTasksClearCommand() *cobra.Command {
	var (
		req               clearOptions
		pattern, from, to string
	)
	cmd := withClearFlags(&req, withWritableClient(&cobra.Command{
		Use: "clear DAG [RUN [TASK...]]", Short: "Run tasks again, in one run or in a range of dates", ValidArgsFunction: completeIDs(3),
		Long: "Run tasks again, in one run or in a range of dates. With neither, it is in every run of the dag.",
		Example: `  dagc tasks clear sales latest load --downstream
  dagc tasks clear sales -t '^load_' -s 2026-03-01 -e 2026-03-07 --only-failed`,
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		ctx := cmd.Context()
		version := ""
		dates, err := daglookup.ParseDateRange(ctx, client, args[0], from, to)
		if err != nil {
			return err
		}
		req.DagID = args[0]
		req.From = dates.From
		req.To = dates.To
		if len(args) > 1 {
			if from != "" || to != "" || len(args) > 2 && pattern != "" {
				return newUsageError("give a RUN or dates, and a TASK or --task-regex, but not both")
			}
			run, err := daglookup.FindRun(ctx, client, args[0], args[1])
			if err != nil {
				return err
			}
			req.RunID = run.RunID
			req.Tasks = parseTargets(args[2:]...)
			version = run.Version
		}
		if pattern != "" {
			if req.Tasks, err = findMatchingTasks(cmd, client, req.DagID, version, pattern); err != nil {
				return err
			}
		}
		return clearTasks(cmd, client, req)
	}))
	flags := cmd.Flags()
	flags.StringVarP(&pattern, "task-regex", "t", "", "clear the tasks whose id matches this unanchored `REGEX`")
	flags.StringVarP(&from, "start-date", "s", "", "clear in the runs from this logical `DATE` on")
	flags.StringVarP(&to, "end-date", "e", "", "clear in the runs up to this logical `DATE`")
	flags.BoolVarP(&req.Upstream, "upstream", "u", false, "clear their ancestors too")
	flags.BoolVarP(&req.Downstream, "downstream", "d", false, "clear their descendants too")
	return cmd
}

// findMatchingTasks returns the tasks of version whose ids match pattern. An empty version means the dag's
// current one.
func findMatchingTasks(cmd *cobra.Command, client *rpc.Client, dagID, version, pattern string) (targets []engine.Target, _ error) {
	if version == "" {
		record, err := client.Call(cmd.Context(), rpc.GetDag, dagID)
		if err != nil {
			return nil, err
		}
		version = record.Version
	}
	dag, err := client.Call(cmd.Context(), rpc.GetVersion, version)
	if err != nil {
		return nil, err
	}
	ids, err := filterByPattern("task", pattern, listTaskIDs(dag))
	for _, id := range ids {
		targets = append(targets, engine.Target{ID: id, Index: engine.Unmapped})
	}
	return targets, err
}

func withMarkFlags(req *request.Mark, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "list what would be marked")
	return withYesFlag(withFormatFlags(cmd))
}

func markTasks(cmd *cobra.Command, client *rpc.Client, run *service.Run, req request.Mark, state string) error {
	req.RunRef = run.Ref()
	req.State = engine.State(state)
	return changeTasks(cmd, client, "Mark", req.DryRun, func(dryRun bool) request.Typed[[]request.Instance] {
		req.DryRun = dryRun
		return req
	})
}

func newTasksMarkCommand() *cobra.Command {
	var req request.Mark
	cmd := withMarkFlags(&req, withWritableClient(&cobra.Command{
		Use: "mark DAG RUN TASK success|failed", Short: "Set a task's final state; a running task is stopped", ValidArgsFunction: completeMarkArguments(3),
	}, newRunHandler(func(cmd *cobra.Command, client *rpc.Client, run *service.Run, extraArgs []string) error {
		req.Tasks = parseTargets(extraArgs[0])
		return markTasks(cmd, client, run, req, extraArgs[1])
	})))
	cmd.Flags().StringVar(&req.Output, "value", "", "with success, give the task this `JSON` as its output")
	return cmd
}
