package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// commandGroup is a heading in the help text, with the constructors of the commands under it.
type commandGroup struct {
	title        string
	constructors []func() *cobra.Command
}

func newCommandGroup(title string, commands ...func() *cobra.Command) commandGroup {
	return commandGroup{title, commands}
}

// newRootCommand returns the command tree.
func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "dagc",
		Short:         "Check, compile and run .dag pipelines",
		Version:       Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	for _, g := range []commandGroup{
		newCommandGroup("Write pipelines:", newInitCommand, newCheckCommand, newDoctorCommand, newExplainCommand, newFmtCommand,
			newTestCommand, newDiffCommand, newSerializeCommand, newGraphCommand, newNextCommand, newLSPCommand,
			newMCPCommand, newImportCommand, newBindCommand),
		newCommandGroup("Run pipelines:", newRunCommand, newDagsCommand, newRunsCommand, newTasksCommand,
			newBackfillCommand, newAssetsCommand, newWorkerCommand),
		newCommandGroup("Operate:", newPoolsCommand, newServeCommand, newDeployCommand, newDeploymentsCommand,
			newStopCommand, newVariablesCommand,
			newConnectionsCommand, newSecretsCommand, newUsersCommand, newWebhooksCommand,
			newAuditCommand, newDBCommand, newWorkersCommand),
	} {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, newCommand := range g.constructors {
			cmd := newCommand()
			cmd.GroupID = g.title
			setArgumentValidators(cmd)
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(newSupervisorCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: validateArguments,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "dagc version", root.Version) },
	})
	return root
}

// newParentCommand returns a command that only groups subcommands.
func newParentCommand(handle, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: handle, Short: short,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// Version returns the version of dagc, which is also the first heading of the changelog.
func Version() string { return "0.2.0" }
