package cli

import (
	"cmp"
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/settings"
	"dagc/runtime/cluster"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/service"
	"dagc/runtime/worker"
	"dagc/stdlib/s3"
)

type serveFlags struct {
	source    sourceFlags
	dagSource dagSourceFlags
	logFormat string
	config    service.ServeConfig
	http      httpFlags
	access    accessFlags
	cluster   clusterFlags
	shutdown  shutdownPolicy
	taskUser  string
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [DIR]",
		Short: "Schedule and run the dags of a directory, a repository or a deploy",
		Long: `Schedule and run the dags of a directory, and load each file again when it changes.
Without DIR, run the commits of --git, or else what "dagc deploy" sends.
The web pages and the REST API need a login. The first start creates the user admin,
with the password in $DAGC_ADMIN_PASSWORD, or else a new one in the state directory.

Tasks run under a supervisor process. SIGTERM or Ctrl-C ends only the server, and
the next one adopts them and resumes every unfinished run. "dagc stop" stops them too.`,
		Example: `  dagc serve dags/
  dagc serve dags/ --define stage=prod --retention 90d --log-format json
  dagc serve --git https://git.example.com/pipelines.git --ref main --subdir dags`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := cmp.Or(args...)
			if err := f.configure(dir); err != nil {
				return err
			}
			return runWithService(cmd, f.cluster.openService, func(svc *service.Service) error { return f.serve(cmd.Context(), svc, dir) })
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&f.config.Parallelism, "parallelism", service.DefaultParallelism, "run at most `N` tasks concurrently")
	addDurationFlag(cmd, &f.config.Retention, "retention", "remove runs and their logs this long after they end, a `DURATION` such as 90d (default never)")
	flags.StringVar(&f.config.LogStore.URL, "log-store", "", "move the logs of finished runs to this `URL`, s3://BUCKET/PREFIX")
	flags.StringVar(&f.config.LogStore.Conn, "log-store-conn", "", "use the aws connection `NAME` for --log-store (default the AWS credential chain)")
	flags.StringVar(&f.config.FailureDagID, "on-failure", "", "trigger this `DAG` for each failed run that has no on_failure")
	flags.StringVar(&f.taskUser, "task-user", "", taskUserUsage)
	flags.StringVar(&f.config.PublicURL, "public-url", "", publicURLUsage)
	f.shutdown.addFlags(cmd)
	flags.StringVar(&f.logFormat, "log-format", "text", "write the server's log in a `FORMAT`: text or json")
	f.dagSource.addFlags(cmd)
	f.http.addFlags(cmd)
	f.access.addFlags(cmd)
	f.cluster.addFlags(cmd)
	addSecretStoreFlags(cmd)
	return settings.Enable(f.source.addFlags(cmd), "dir")
}

// configure checks the flags, and completes f.config.
func (f *serveFlags) configure(dir string) error {
	if logStore := f.config.LogStore; logStore != (service.LogStore{}) {
		if _, err := s3.ParseURL(logStore.URL); err != nil {
			return newUsageError("--log-store is not valid: %v", err)
		}
	}
	if f.config.Parallelism < 1 {
		return newUsageError("--parallelism must be at least 1")
	}
	if f.taskUser != "" && f.cluster.nats.URL() != "" {
		return newUsageError("with --nats the workers run the tasks; give --task-user to each `dagc worker`")
	}
	if _, err := newUsers(f.taskUser, worker.Config{}); err != nil {
		return err
	}
	switch f.logFormat {
	case "text":
		f.config.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
	case "json":
		f.config.Log = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	default:
		return newUsageError("--log-format must be text or json, not %q", f.logFormat)
	}
	loader, err := f.source.newLoader()
	if err != nil {
		return err
	}
	f.config.Actions = loader.Actions
	if f.config.PublicURL, err = parsePublicURL(f.config.PublicURL); err != nil {
		return err
	}
	if err := f.access.load(f.config.PublicURL, f.cluster.nats.URL() != ""); err != nil {
		return err
	}
	return f.dagSource.configure(&f.config, dir, loader)
}

func (f *serveFlags) serve(ctx context.Context, svc *service.Service, dagDirectory string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stopTelemetry := svc.StartTelemetry(Version(), f.config.Log)
	defer stopTelemetry()
	f.access.configureService(svc, f.config.PublicURL)
	f.dagSource.attachService(svc, f.cluster.state)
	f.shutdown.handleSignals(ctx, &f.config, stop)
	host, err := openSupervisorHost(f.cluster.state, f.taskUser, func() {
		f.shutdown.shouldStopTries.Store(true)
		stop()
	})
	if err != nil {
		return err
	}
	defer host.Close()
	frontend, err := f.http.listen(ctx, svc, f.cluster.state, f.config.Log)
	if err != nil {
		return err
	}
	config := cluster.Config{Serve: f.config, Supervisor: host}
	config.Serve.DagSource, config.OnFollow = frontend.deferUntilLoaded(f.config.DagSource)
	server, err := f.cluster.newServer(ctx, svc, config, dagDirectory, frontend)
	if err != nil {
		return cmp.Or(err, frontend.listener.Close())
	}
	frontend.mux.Handle(protocol.Root, server)
	// HTTP requests are served throughout a drain. When the HTTP server or the scheduler stops, the other stops
	// too.
	httpResult := make(chan error, 1)
	go func() {
		defer stop()
		httpResult <- frontend.serve(ctx)
	}()
	err = server.Serve(ctx)
	stop()
	if err = cmp.Or(err, <-httpResult, f.shutdown.releaseTries(ctx, host, f.config.Log)); err != nil {
		return err
	}
	f.config.Log.Info("stopped")
	return nil
}
