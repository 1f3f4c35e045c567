package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/request"
)

func newDagsResetScheduleCommand() *cobra.Command {
	var dryRun bool
	cmd := withWritableClient(&cobra.Command{
		Use: "reset-schedule DAG", Short: "Reset a schedule to the current time after a clock error", ValidArgsFunction: completeIDs(1),
		Long: "Reset a schedule to the current time after the server ran with its clock ahead.\n\n" +
			"The scheduled runs that are not due yet are deleted with their logs, so each of\nthose dates runs again when it is due. No past date runs again.",
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		runCount, err := request.Do(cmd.Context(), client, "", request.ResetSchedule{DagID: args[0], DryRun: true})
		if err != nil {
			return err
		}
		if dryRun {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Runs that would be deleted: %d\n", runCount)
			return err
		}
		if err := confirmAction(cmd, "Delete the runs of %s that are not due yet (%d), and reset its schedule?", args[0], runCount); err != nil {
			return err
		}
		if runCount, err = request.Do(cmd.Context(), client, "", request.ResetSchedule{DagID: args[0]}); err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Runs deleted: %d\n", runCount)
		}
		return err
	})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "count the runs, and change nothing")
	return withYesFlag(cmd)
}
