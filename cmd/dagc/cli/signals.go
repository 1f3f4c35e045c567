package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// notifyStopSignals returns a channel that receives SIGINT, SIGTERM and, unless it is ignored, SIGHUP.
func notifyStopSignals() chan os.Signal {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// SIGPIPE must not terminate dagc and orphan its tasks. With signal.Ignore, tasks would inherit the
	// disposition.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}

// drainOnSignal calls drain at the first signal, and stop at the second, unless ctx has ended.
func drainOnSignal(ctx context.Context, drain, stop func()) {
	signals := notifyStopSignals()
	go func() {
		defer signal.Stop(signals)
		for _, callback := range []func(){drain, stop} {
			select {
			case <-signals:
				callback()
			case <-ctx.Done():
				return
			}
		}
	}()
}
