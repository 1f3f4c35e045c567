package cli

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dagc/runtime/cluster/supervisor"
	"dagc/runtime/service"
)

// shutdownPolicy determines what a stop signal does to the running tasks.
type shutdownPolicy struct {
	drainTimeout    time.Duration
	isDrainDisabled bool
	flags           *pflag.FlagSet
	// shouldStopTries is set once the tries must not outlive the server.
	shouldStopTries atomic.Bool
}

func (p *shutdownPolicy) addFlags(cmd *cobra.Command) {
	p.flags = cmd.Flags()
	p.drainTimeout = 10 * time.Minute
	addDurationFlag(cmd, &p.drainTimeout, "drain-timeout",
		"on SIGTERM, wait this long for the running tasks and then stop them; without this flag, only under systemd or in a container")
	cmd.Flags().BoolVar(&p.isDrainDisabled, "no-drain", false, "on SIGTERM, exit at once even under systemd; the unit needs KillMode=process")
	cmd.MarkFlagsMutuallyExclusive("drain-timeout", "no-drain")
}

// handleSignals makes a stop signal call stop, or first drain through config.
func (p *shutdownPolicy) handleSignals(ctx context.Context, config *service.ServeConfig, stop func()) {
	killScope := supervisor.DescribeKillScope()
	isDrainRequested := p.flags.Changed("drain-timeout")
	if !isDrainRequested && (killScope == "" || p.isDrainDisabled) {
		drainOnSignal(ctx, stop, stop)
		return
	}
	if !isDrainRequested {
		config.Log.Info("SIGTERM will drain, since tasks may not outlive a server in " + killScope)
	}
	drain := make(chan struct{})
	config.Drain = drain
	config.DrainTimeout = p.drainTimeout
	drainOnSignal(ctx, func() {
		p.shouldStopTries.Store(true)
		close(drain)
	}, stop)
}

// releaseTries stops the tries or leaves them running, after the scheduler has stopped.
func (p *shutdownPolicy) releaseTries(ctx context.Context, host *supervisor.Host, log *slog.Logger) error {
	if p.shouldStopTries.Load() {
		return host.StopTries(context.WithoutCancel(ctx))
	}
	if tryCount := host.CountRunningTries(); tryCount > 0 {
		log.Info("tasks keep running, and the next server adopts them; `dagc stop` stops them", "tries", tryCount)
	}
	return nil
}
