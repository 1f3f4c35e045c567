package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/settings"
	"dagc/cmd/internal/workerflags"
	"dagc/runtime/bundle"
	"dagc/runtime/cluster/agent"
	"dagc/runtime/home"
	"dagc/runtime/process"
	"dagc/runtime/worker"
)

const dagsFlagUsage = "this machine's copy of the server's dag `DIR` (default: the same path as on the server)"

func newWorkerCommand() *cobra.Command {
	var (
		flags                  workerflags.Flags
		dagDirectory, taskUser string
	)
	cmd := &cobra.Command{
		Use:   "worker --server URL",
		Short: "Run the tasks of a queue for a server",
		Long: `Run the tasks of a queue for a server that was started with --nats.

SIGTERM or Ctrl-C lets the running tasks finish. A second one stops them.`,
		Example: "  DAGC_JOIN_TOKEN=… dagc worker --server https://dagc.example.com:8080 --queue gpu --slots 8",
		RunE: func(cmd *cobra.Command, _ []string) error {
			member, err := flags.Member(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			if err != nil {
				return usageError{err}
			}
			return runWorker(cmd.Context(), member, dagDirectory, taskUser)
		},
	}
	flags.AddFlags(cmd, "process", 16)
	cmd.Flags().StringVar(&dagDirectory, "dags", "", dagsFlagUsage)
	cmd.Flags().StringVar(&taskUser, "task-user", "", taskUserUsage)
	cmd.AddCommand(newPodCommand())
	return settings.Enable(cmd, "")
}

func runWorker(ctx context.Context, member *agent.Member, dagDirectory, taskUser string) error {
	state, err := home.Find()
	if err != nil {
		return err
	}
	state.Database = "" // A worker does not access the database.
	owner, err := state.NewOwner()
	if err != nil {
		return err
	}
	defer owner.Release() //nolint:errcheck // The lock is released when the process exits.
	if err := stopOrphans(ctx, state); err != nil {
		return err
	}
	dir := state.Path("workers", owner.Name)
	defer os.RemoveAll(dir)
	config := worker.Config{Actions: actionsFromContext(ctx), Dir: dir, BundleDir: state.GetBundleDir(), DataDir: state.GetDataDir()}
	runner, err := newRunner(config, dagDirectory, taskUser)
	if err != nil {
		return err
	}
	defer runner.Close()
	claimCtx, drain := context.WithCancel(ctx)
	runCtx, stop := context.WithCancel(ctx)
	drainOnSignal(ctx, drain, stop)
	return member.Serve(claimCtx, nil, func(attempt string) { runner.ClaimAndRun(runCtx, member, attempt) })
}

func newRunner(config worker.Config, dagDirectory, taskUser string) (_ *agent.Runner, err error) {
	if dagDirectory != "" {
		if info, err := os.Stat(dagDirectory); err != nil || !info.IsDir() {
			return nil, newUsageError("--dags: %s is not a directory", dagDirectory)
		}
		if dagDirectory, err = filepath.Abs(dagDirectory); err != nil {
			return nil, err
		}
	}
	config.Queue = true
	users, err := newUsers(taskUser, config)
	if err != nil {
		return nil, err
	}
	runner := agent.NewRunner(config, dagDirectory)
	runner.SetUsers(users)
	return runner, process.DisableDumps()
}

// stopOrphans stops the tasks left running by killed workers of this state directory.
func stopOrphans(ctx context.Context, state home.Home) error {
	workers, _ := os.ReadDir(state.Path("workers")) // The directory does not exist on the first start.
	for _, w := range workers {
		if dir := state.Path("workers", w.Name()); !state.IsOwnerAlive(w.Name()) {
			if err := process.NewRunner(process.Config{Dir: dir}).StopAll(ctx); err != nil {
				return fmt.Errorf("cannot stop the tasks of an earlier worker: %w", err)
			}
			_ = os.RemoveAll(dir) // Leftover files are harmless.
		}
	}
	return nil
}

func newPodCommand() *cobra.Command {
	var (
		servers      workerflags.Servers
		dagDirectory string
	)
	cmd := &cobra.Command{
		Use: "pod", Short: "Run the one try that dagc-kubernetes has assigned to this Pod",
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The launcher has validated the URLs that it passes.
			servers.Plain = servers.Plain || os.Getenv("DAGC_PLAIN_HTTP") == "true"
			client, err := servers.Client(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			if err != nil {
				return usageError{err}
			}
			dir, err := os.MkdirTemp("", "dagc-")
			if err != nil {
				return err
			}
			defer bundle.RemoveTree(dir) //nolint:errcheck // The Pod ends with this process.
			var state home.Home
			if err := state.ReadDirectoryVariables(); err != nil {
				return err
			}
			config := worker.Config{
				Actions: actionsFromContext(cmd.Context()), Dir: dir, BundleDir: state.BundleDir, DataDir: state.DataDir, Pod: true,
			}
			runner, err := newRunner(config, dagDirectory, "")
			if err != nil {
				return err
			}
			defer runner.Close()
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			try, err := client.Start(ctx, os.Getenv("DAGC_HANDOFF"))
			if err == nil {
				err = runner.Run(ctx, try)
			}
			if agent.IsAttemptEnded(err) {
				return nil // A failure would be attributed to the Pod that owns the try.
			}
			return err
		},
	}
	servers.AddFlags(cmd)
	cmd.Flags().StringVar(&dagDirectory, "dags", "", dagsFlagUsage)
	return cmd
}
