package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/progress"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/stdlib/value"
)

func newDBCommand() *cobra.Command {
	return newParentCommand("db", "Back up, clean and copy the database",
		withWritableService(&cobra.Command{Use: "migrate", Short: "Create the database or migrate its schema, as any command does"},
			func(cmd *cobra.Command, _ *service.Service, _ []string) error {
				cmd.PrintErrln("The database is up to date.")
				return nil
			}),
		withExistingDatabase(service.OpenReadOnly, &cobra.Command{Use: "check", Short: "Exit 1 unless the database responds"},
			func(cmd *cobra.Command, svc *service.Service, _ []string) error {
				return svc.Database().Ping(cmd.Context())
			}),
		withExistingDatabase(service.OpenReadOnly, &cobra.Command{Use: "backup FILE", Short: "Copy the database to a new file, even while a server runs"},
			func(cmd *cobra.Command, svc *service.Service, args []string) error {
				if err := svc.Database().Backup(cmd.Context(), args[0]); err != nil {
					return err
				}
				cmd.PrintErrf("Wrote %s. It contains neither the logs nor the encryption key: back up the key separately.\n", args[0])
				return nil
			}),
		newDBCleanCommand(), newDBCopyCommand())
}

// withExistingDatabase makes cmd fail if no database exists, as in the wrong working directory. Other
// commands open an empty database in that case.
func withExistingDatabase(open serviceOpener, cmd *cobra.Command, run serviceHandler) *cobra.Command {
	return withServiceHandler(cmd, func(ctx context.Context, state home.Home) (*service.Service, error) {
		if state.Database == "" && !state.HasDatabase() {
			return nil, fmt.Errorf("there is no database in %s; set DAGC_HOME to the state directory", state.Dir)
		}
		return open(ctx, state)
	}, run)
}

func newDBCleanCommand() *cobra.Command {
	var req request.Clean
	var before string
	cmd := withExistingDatabase(service.Open, &cobra.Command{
		Use: "clean", Short: "Delete the runs that ended before a time, with their logs",
		Long:    "Delete the runs that ended before a time, with their logs. Each dag keeps its latest\nrun that has ended, its position in its schedule and its previous_output.",
		Example: "  dagc db clean --clean-before-timestamp 2026-01-01 --dry-run",
	}, func(cmd *cobra.Command, svc *service.Service, _ []string) (err error) {
		if req.Before, err = value.ParseTime(before, time.UTC); err != nil {
			return newUsageError("--clean-before-timestamp: %w", err)
		}
		if req.DryRun || shouldPrompt(cmd) {
			countRequest := req
			countRequest.DryRun = true
			result, err := request.Do(cmd.Context(), svc, "", countRequest)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Runs that ended before %s and would be deleted: %d\n",
				progress.FormatDate(req.Before), result.Runs)
			if req.DryRun {
				return nil
			}
			if err := confirmAction(cmd, "Delete them?"); err != nil {
				return err
			}
		}
		runCount, err := svc.Database().Clean(cmd.Context(), "", req)
		fmt.Fprintf(cmd.OutOrStdout(), "Runs deleted: %d\n", runCount)
		return err
	})
	cmd.Flags().StringVar(&before, "clean-before-timestamp", "", "the date or `TIME`, in UTC unless it has an offset")
	cmd.Flags().StringVar(&req.DagID, "dag-id", "", "clean only the dag with this `ID`")
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "count the runs, and delete nothing")
	_ = cmd.MarkFlagRequired("clean-before-timestamp")
	return withYesFlag(cmd)
}

func newDBCopyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "copy [URL]", Short: "Copy the history and the logs into an empty PostgreSQL or MySQL database",
		Long: "Copy the state directory's history and logs into the empty PostgreSQL, MySQL or\nMariaDB database at URL, or else at $DAGC_DB.",
		RunE: func(cmd *cobra.Command, args []string) error {
			url := append(args, os.Getenv("DAGC_DB"))[0]
			if url == "" {
				return newUsageError("give the URL of the PostgreSQL or MySQL database, or set DAGC_DB")
			}
			var sqliteHome home.Home
			openSQLite := func(ctx context.Context, h home.Home) (*service.Service, error) {
				sqliteHome = home.Home{Dir: h.Dir}
				if !sqliteHome.HasDatabase() {
					return nil, fmt.Errorf("there is no history in %s to copy", sqliteHome.Dir)
				}
				return service.Open(ctx, sqliteHome)
			}
			return runWithService(cmd, openSQLite, func(svc *service.Service) error {
				rowCount, err := svc.Database().CopyTo(cmd.Context(), url)
				if err != nil {
					return err
				}
				cmd.PrintErrf("Copied %d rows and the logs from %s.\n", rowCount, sqliteHome.Dir)
				if _, err := os.Stat(sqliteHome.Path("vault.key")); err == nil {
					cmd.PrintErrf("The key is not copied: set DAGC_KEY to the text of %s on each server.\n", sqliteHome.Path("vault.key"))
				}
				return nil
			})
		},
	}
}
