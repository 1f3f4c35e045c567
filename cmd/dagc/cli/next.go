package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

const maxNextRuns = 100_000

type nextFlags struct {
	sourceFlags
	count int
	now   string
	json  bool
}

func newNextCommand() *cobra.Command {
	var f nextFlags
	cmd := &cobra.Command{
		Use:   "next FILE",
		Short: "Show the runs that a dag's schedule will create",
		Long: `Show the first runs that a scheduler with no history would create.

A run that is due in the past would start immediately.`,
		Example: `  dagc next sales.dag
  dagc next sales.dag -n 10 --now 2026-03-28 --json`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.IntVarP(&f.count, "count", "n", 5, "show `N` runs")
	flags.StringVar(&f.now, "now", "", "use this date or `TIME` as the current time")
	flags.BoolVar(&f.json, "json", false, "print the runs as JSON, in UTC")
	return f.addDagFlags(cmd)
}

func (f *nextFlags) run(cmd *cobra.Command, path string) error {
	if f.count < 1 || f.count > maxNextRuns {
		return newUsageError("-n must be from 1 to %d", maxNextRuns)
	}
	dag, _, err := f.loadDag(path)
	if err != nil {
		return err
	}
	table, err := timetable.New(dag.Schedule)
	if err != nil {
		return fmt.Errorf("dag %s: %w", dag.ID, err)
	}
	now := time.Now()
	if cmd.Flags().Changed("now") {
		if now, err = value.ParseTime(f.now, table.Location()); err != nil {
			return newUsageError("--now: %w", err)
		}
	}
	runs := []timetable.Run{}
	for run := range table.Upcoming(now) {
		if f.json {
			run = run.In(time.UTC)
		}
		runs = append(runs, run)
		if len(runs) == f.count {
			break
		}
	}
	if f.json {
		return printJSON(cmd, runs)
	}
	if len(runs) == 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "No runs: %s.\n", explainNoRuns(dag, table))
		return nil
	}
	return printUpcoming(cmd.OutOrStdout(), runs)
}

func explainNoRuns(dag *ir.Dag, table *timetable.Timetable) string {
	switch {
	case table.NeverFires():
		return "the schedule of " + dag.ID + " never fires"
	case table.IsTimeBased() || dag.Schedule.Continuous:
		return "the schedule of " + dag.ID + " has ended"
	case dag.Schedule.Assets != nil:
		return dag.ID + " waits for " + timetable.Describe(dag.Schedule)
	default:
		return dag.ID + " has no schedule"
	}
}

func printUpcoming(w io.Writer, runs []timetable.Run) error {
	layout := "2006-01-02 15:04 -07:00"
	if slices.ContainsFunc(runs, func(r timetable.Run) bool { return r.IntervalStart.Second() != 0 || r.IntervalEnd.Second() != 0 }) {
		layout = "2006-01-02 15:04:05 -07:00"
	}
	buffered := bufio.NewWriter(w)
	out := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "LOGICAL DATE\tINTERVAL START\tINTERVAL END\tRUN AFTER")
	for _, r := range runs {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\n",
			r.LogicalDate.Format("Mon "+layout), r.IntervalStart.Format(layout), r.IntervalEnd.Format(layout), r.RunAfter.Format(layout))
	}
	return cmp.Or(out.Flush(), buffered.Flush())
}
