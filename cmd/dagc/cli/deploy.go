package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/gitsource"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/bundle"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

type deployFlags struct {
	request request.Deploy
	isJSON  bool
}

func newDeployCommand() *cobra.Command {
	var f deployFlags
	cmd := &cobra.Command{
		Use:   "deploy [DIR]",
		Short: "Replace a server's dags with a bundle of a directory",
		Long: `Send DIR to a server that was started without one, and print what that changes.
Files that .gitignore or .dagcignore match are omitted. If any file has an error,
nothing changes. Existing runs keep the bundle that they were created with.

With --server it uses the REST API, with an admin's token in $DAGC_TOKEN.`,
		Example: `  dagc deploy dags/
  dagc deploy dags/ --server https://dagc.example.com --dry-run
  dagc deploy --rollback`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.request.Rollback, "rollback", false, "return to the bundle that was live before this one")
	flags.BoolVar(&f.request.DryRun, "dry-run", false, "check and compare the bundle, and change nothing")
	flags.StringVar(&f.request.Commit, "commit", "", "record this `COMMIT` (default: that of DIR's git checkout)")
	flags.BoolVar(&f.isJSON, "json", false, "print JSON")
	withServerFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("rollback", "commit")
	return cmd
}

func (f *deployFlags) run(cmd *cobra.Command, args []string) error {
	if f.request.Rollback == (len(args) == 1) {
		return newUsageError("give either DIR or --rollback")
	}
	if !f.request.Rollback {
		archive, err := bundle.Pack(args[0], bundle.GitIgnoreFile, bundle.DagcIgnoreFile)
		if err != nil {
			return err
		}
		f.request.Archive = archive.Data
		f.request.Commit = cmp.Or(f.request.Commit, gitsource.DescribeCommit(cmd.Context(), args[0]))
	}
	result, err := f.sendRequest(cmd)
	if err != nil {
		return err
	} else if f.isJSON {
		return printJSON(cmd, result)
	}
	fmt.Fprint(os.Stderr, result.Warnings)
	fmt.Print(result.Diff)
	cmd.PrintErrln(f.summarizeResult(result))
	return nil
}

func (f *deployFlags) sendRequest(cmd *cobra.Command) (result request.DeployResult, err error) {
	endpoint, err := findEndpoint(cmd)
	if err != nil {
		return result, err
	} else if endpoint != nil {
		return sendDeployRequest(cmd.Context(), endpoint, f.request)
	}
	err = runWithService(cmd, service.Open, func(svc *service.Service) (err error) {
		result, err = request.Do(cmd.Context(), svc, "", f.request)
		if errors.Is(err, errcode.ErrInvalid) {
			return errors.New(err.Error()) // The error is in the files, so it is not a usage error.
		}
		return err
	})
	return result, err
}

func (f *deployFlags) summarizeResult(result request.DeployResult) string {
	name := fmt.Sprintf("bundle %.12s", result.Deployment.Bundle)
	if commit := result.Deployment.FormatShortCommit(); commit != "" {
		name += " of commit " + commit
	}
	switch {
	case result.IsUnchanged:
		return "No file has changed: " + name + " is live."
	case f.request.DryRun:
		return "Would deploy " + name + "."
	case f.request.Rollback:
		return "Rolled back to " + name + "."
	default:
		return "Deployed " + name + "."
	}
}

func newDeploymentsCommand() *cobra.Command {
	var limit uint32
	format := tableFormat[store.Deployment]{"ID,AT,USER,BUNDLE,COMMIT,ROLLBACK,SOURCE", func(d store.Deployment) []any {
		return []any{d.ID, formatTime(d.Created), d.DeployedBy, d.Bundle[:12], d.FormatShortCommit(), d.IsRollback, d.Source}
	}}
	cmd := format.newListCommand(&cobra.Command{Use: "deployments", Short: "List the deployments; the first is live"},
		func(cmd *cobra.Command, client *rpc.Client, _ []string) ([]store.Deployment, error) {
			deployments, err := client.Call(cmd.Context(), rpc.ListDeployments, store.Page{Limit: int(limit)})
			return deployments.Items, err
		})
	return withLimitFlag(cmd, &limit)
}
