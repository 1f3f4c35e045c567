package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"dagc/runtime/cluster/agent"
	"dagc/runtime/cluster/supervisor"
	"dagc/runtime/home"
	"dagc/runtime/process"
	"dagc/runtime/worker"
)

const taskUserUsage = "run tasks as this `USER` unless they set run_as_user, and none as root; needs root"

// newSelfCommand returns a command that runs this executable, so that a user's own dagc keeps its actions.
func newSelfCommand(args ...string) *exec.Cmd {
	path, err := supervisor.FindExecutable()
	return &exec.Cmd{Path: path, Args: append([]string{os.Args[0]}, args...), Err: err}
}

// newUsers returns the users of tasks for --task-user. config has the Queue and Pod of the worker that runs them.
func newUsers(taskUser string, config worker.Config) (agent.Users, error) {
	users := agent.Users{Default: taskUser, NewCommand: func(dir string) *exec.Cmd {
		return newSelfCommand("supervisor", "user", "--dir="+dir, "--data-dir="+os.Getenv(home.DataDirVariable),
			"--queue="+strconv.FormatBool(config.Queue), "--pod="+strconv.FormatBool(config.Pod))
	}}
	if err := users.Check(); err != nil {
		return users, newUsageError("--task-user: %w", err)
	}
	return users, nil
}

// openSupervisorHost registers a server in state. onStop is called for `dagc stop`.
func openSupervisorHost(state home.Home, taskUser string, onStop func()) (*supervisor.Host, error) {
	return supervisor.OpenHost(supervisor.HostConfig{Home: state, TaskUser: taskUser, OnStop: onStop, NewCommand: func() *exec.Cmd {
		return newSelfCommand("supervisor", "--home="+state.Dir, "--task-user="+taskUser,
			"--bundle-dir="+state.BundleDir, "--data-dir="+state.DataDir, "--upload-logs="+strconv.FormatBool(state.Database != ""))
	}})
}

// runUntilSignal calls run with a context that a stop signal cancels, in a process that tasks cannot inspect.
func runUntilSignal(ctx context.Context, run func(context.Context) error) error {
	if err := process.DisableDumps(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	drainOnSignal(ctx, stop, stop)
	return run(ctx)
}

func newSupervisorCommand() *cobra.Command {
	var (
		config   supervisor.Config
		taskUser string
	)
	cmd := &cobra.Command{
		Use: "supervisor", Short: "Run the tries of the server that starts this process", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			config.Actions = actionsFromContext(cmd.Context())
			if config.Users, err = newUsers(taskUser, worker.Config{}); err != nil {
				return err
			}
			return runUntilSignal(cmd.Context(), func(ctx context.Context) error { return supervisor.Run(ctx, config, os.Stdin) })
		},
	}
	cmd.Flags().StringVar(&config.Home.Dir, "home", "", "the absolute path of the state `DIR`")
	cmd.Flags().StringVar(&config.Home.BundleDir, "bundle-dir", "", "the `DIR` in $DAGC_BUNDLE_DIR")
	cmd.Flags().StringVar(&config.Home.DataDir, "data-dir", "", "the `DIR` in $DAGC_DATA_DIR")
	cmd.Flags().StringVar(&taskUser, "task-user", "", taskUserUsage)
	cmd.Flags().BoolVar(&config.UploadLogs, "upload-logs", false, "send logs to the server, which stores them in its database")
	_ = cmd.MarkFlagRequired("home") // The flag exists.
	cmd.AddCommand(newSupervisorUserCommand())
	return cmd
}

func newSupervisorUserCommand() *cobra.Command {
	var config worker.Config
	cmd := &cobra.Command{
		Use: "user", Short: "Run the tries of one user for a supervisor or a worker", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Actions = actionsFromContext(cmd.Context())
			// The user cannot enter the state directory.
			config.DataDir = cmp.Or(config.DataDir, filepath.Join(os.Getenv("HOME"), ".dagc-data"))
			return runUntilSignal(cmd.Context(), func(ctx context.Context) error { return agent.ServeUser(ctx, config, os.Stdin) })
		},
	}
	cmd.Flags().StringVar(&config.Dir, "dir", "", "the temporary `DIR` of this process")
	cmd.Flags().StringVar(&config.DataDir, "data-dir", "", "the `DIR` in $DAGC_DATA_DIR")
	cmd.Flags().BoolVar(&config.Queue, "queue", false, "the parent serves a queue")
	cmd.Flags().BoolVar(&config.Pod, "pod", false, "the parent is a Kubernetes Pod")
	_ = cmd.MarkFlagRequired("dir") // The flag exists.
	return cmd
}

func newStopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the server and every task that it has started on this machine",
		Long: `Stop the server of the state directory, and the tasks that it and earlier servers have
started on this machine. It returns when they have exited. The next server records
the stopped tries as lost, and retries them as their retries allow.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := home.Find()
			if err != nil {
				return err
			}
			processCount, err := supervisor.StopAll(cmd.Context(), state)
			if err == nil && processCount == 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "no server or task is running in %s\n", state.Dir)
			}
			return err
		},
	}
}
