package cli

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/mcpserver"
	"dagc/cmd/internal/rpc"
)

type mcpFlags struct {
	sourceFlags
	allowChanges bool
}

func newMCPCommand() *cobra.Command {
	var f mcpFlags
	cmd := &cobra.Command{
		Use:   "mcp [DIR]",
		Short: "Serve the Model Context Protocol for an AI assistant",
		Long: `Serve the Model Context Protocol on standard input and output, for an AI assistant.

It checks the .dag files in DIR, by default the working directory, and explains
diagnostics. With --server it also lists failures, reads logs and explains why a
task waits, with the role of the token. It changes nothing without --allow-changes.`,
		Example:           "  dagc mcp dags/ --server https://dagc.example.com --token-file token.txt",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              f.run,
	}
	cmd.Flags().BoolVar(&f.allowChanges, "allow-changes", false, "also offer the tools that trigger, clear and cancel runs, and pause dags")
	return withServerFlags(f.addFlags(cmd))
}

func (f *mcpFlags) run(cmd *cobra.Command, args []string) (err error) {
	config := mcpserver.Config{Version: Version(), AllowChanges: f.allowChanges}
	if config.Dir, err = filepath.Abs(cmp.Or(args...)); err != nil {
		return err
	}
	if info, err := os.Stat(config.Dir); err != nil || !info.IsDir() {
		return newUsageError("%s is not a directory", config.Dir)
	}
	if config.Loader, err = f.newLoader(); err != nil {
		return err
	}
	switch endpoint, err := findEndpoint(cmd); {
	case err != nil:
		return err
	case endpoint != nil:
		config.Client = rpc.NewRemoteClient(endpoint)
	case f.allowChanges:
		return newUsageError("--allow-changes needs --server")
	}
	return mcpserver.Serve(cmd.Context(), config)
}
