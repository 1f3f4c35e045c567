package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/progress"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

type runFlags struct {
	source       sourceFlags
	params       paramFlags
	dagDirectory string
	dryRun, json bool
	request      service.RunRequest
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a dag on this machine",
		Long: `Run a dag from a .dag file, or from the JSON that "dagc serialize" wrote.

Every step is recorded before it is taken. After a failure, Ctrl-C or a crash,
--resume continues where the run stopped.`,
		Example: `  dagc run sales.dag --date 2026-03-01 -p region=us
  dagc run sales.dag --resume
  dagc run sales.dag --only load --dry-run`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.request.Partition, "partition", "", "run the partition with this `NAME`, in a dag that has partitions")
	flags.StringVar(&f.request.Date, "date", "", "create the run that the schedule would create for this `DATE` or time (default now)")
	flags.StringArrayVarP(&f.params.pairs, "param", "p", nil, "set a param, as `NAME=VALUE`; a list, map or record is JSON")
	flags.IntVar(&f.request.Parallelism, "parallelism", service.DefaultParallelism, "run at most `N` tasks concurrently")
	flags.BoolVar(&f.request.Resume, "resume", false, "resume the latest unfinished or failed run, with the file's current content")
	flags.StringArrayVar(&f.request.Only, "only", nil, "run just this `TASK` or group, with its inputs from the latest run")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print what each task would run, and run nothing")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	flags.StringVar(&f.dagDirectory, "dags", "", "look in this `DIR` too for a dag that the run triggers")
	_ = cmd.MarkFlagDirname("dags")
	cmd.MarkFlagsMutuallyExclusive("resume", "only")
	return f.source.addDagFlags(cmd)
}

func (f *runFlags) run(cmd *cobra.Command, path string) error {
	if f.request.Parallelism < 1 {
		return newUsageError("--parallelism must be at least 1")
	}
	open := service.Open
	if f.dryRun {
		open = service.OpenReadOnly
	}
	var program *ir.Program
	var err error
	if f.request.Resume {
		err = runWithReadOnlyService(cmd, func(svc *service.Service) (err error) {
			program, err = f.compileForResume(cmd.Context(), svc, path)
			return err
		})
	} else {
		program, err = f.compile(path)
	}
	if err != nil {
		return err
	}
	req := f.request
	req.Actions = actionsFromContext(cmd.Context())
	if req.Params, err = f.params.parseValues(req.Dag); err != nil {
		return err
	}
	loader, err := f.source.newLoader()
	if err != nil {
		return err
	}
	root := getSourceRoot(path)
	req.ResolveDag = func(id string) (service.RunRequest, error) {
		target, err := loader.FindTriggerTarget(id, program, req.File, root, f.dagDirectory)
		target.Defines = req.Defines
		return target, err
	}
	return runWithService(cmd, open, func(svc *service.Service) error {
		if f.dryRun {
			return printDryRun(cmd, svc, req, f.json)
		}
		return runLocally(cmd, svc, req, root, f.json)
	})
}

// compile loads the program at path, and sets the Dag, Sources, File and Defines of f.request.
func (f *runFlags) compile(path string) (*ir.Program, error) {
	loader, err := f.source.newLoader()
	if err != nil {
		return nil, err
	}
	dag, program, err := f.source.loadDag(path)
	if err != nil {
		return nil, err
	}
	f.request.Dag = dag
	f.request.Sources = program.Sources
	f.request.Defines = loader.Defines
	f.request.File = path
	if getSourceRoot(path) == path {
		f.request.File = filepath.Join(path, dag.Meta.Span.File)
	}
	return program, nil
}

// getSourceRoot returns the directory that source spans are relative to: path itself, or the directory of a file.
func getSourceRoot(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return path
	}
	return filepath.Dir(path)
}

func runLocally(cmd *cobra.Command, svc *service.Service, req service.RunRequest, root string, asJSON bool) error {
	stopTelemetry := svc.StartTelemetry(Version(), slog.New(slog.NewTextHandler(os.Stderr, nil)))
	defer stopTelemetry()
	display := progress.New(os.Stderr)
	ctx, abort, release := handleStopSignals(cmd.Context(), display)
	req.Observer = display
	req.Abort = abort
	req.PromptApproval = progress.NewPrompter(display, os.Stdin).Prompt
	run, err := svc.Run(ctx, req)
	release()
	display.Close()
	if err != nil && run != nil {
		return fmt.Errorf("the run has stopped: %w\nThe recorded progress is kept. Fix the error, then resume with: %s", err, formatResumeCommand(cmd, req))
	} else if err != nil {
		return err
	}
	display.WriteFailures(newFailureDetails(svc, run, req, root))
	if asJSON {
		fmt.Fprintln(os.Stderr, display.FormatSummary(run, progress.PaletteOf(os.Stderr)))
		if err := printRunJSON(cmd, rpc.NewLocalClient(svc), run); err != nil {
			return err
		}
	} else {
		fmt.Println(display.FormatSummary(run, progress.PaletteOf(os.Stdout)))
	}
	if run.State == engine.RunSuccess {
		return nil
	}
	if len(req.Only) == 0 {
		fmt.Fprintln(os.Stderr, "Resume with:", formatResumeCommand(cmd, req))
	}
	return errReported
}

// handleStopSignals returns a context that the first stop signal cancels, and a channel that the second
// closes. The third signal has its default effect and terminates the process.
func handleStopSignals(ctx context.Context, display *progress.Display) (_ context.Context, abort <-chan struct{}, release func()) {
	signals := notifyStopSignals()
	ctx, interrupt := context.WithCancel(ctx)
	aborted := make(chan struct{})
	go func() {
		if _, ok := <-signals; !ok {
			return
		}
		interrupt()
		display.WriteNote("Stopping the tasks. Press Ctrl-C again to skip their hooks.")
		if _, ok := <-signals; ok {
			signal.Stop(signals)
			close(aborted)
		}
	}()
	return ctx, aborted, func() {
		signal.Stop(signals)
		close(signals)
		interrupt()
	}
}
