package main

import (
	"context"
	"math/rand/v2"
	"time"
)

// faultInjector disturbs a server at random.
type faultInjector struct {
	server *server
	// database is nil with SQLite.
	database databaseServer
	interval time.Duration
	random   *rand.Rand
	// counts has the number of injected faults of each name.
	counts map[string]int
	// releaseCount is the number of deploys, with the initial one.
	releaseCount int
}

type fault struct {
	name   string
	inject func(context.Context) error
}

func (f *faultInjector) listFaults() []fault {
	faults := []fault{{"SIGKILL", f.killServer}, {"SIGTERM", f.terminateServer}, {"deploy", f.deployRelease}}
	if f.database != nil {
		faults = append(faults, fault{"database restart", f.restartDatabase})
	}
	return faults
}

// injectFaults injects a fault about once per interval, until deadline.
func (f *faultInjector) injectFaults(ctx context.Context, deadline time.Time) error {
	faults := f.listFaults()
	for f.interval > 0 && sleep(ctx, min(f.pickDuration(2*f.interval), time.Until(deadline))) {
		// A short soak gets one fault even if its startup has taken until the deadline.
		if len(f.counts) > 0 && !time.Now().Before(deadline) {
			break
		}
		next := faults[f.random.IntN(len(faults))]
		f.counts[next.name]++
		if err := next.inject(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (f *faultInjector) pickDuration(limit time.Duration) time.Duration {
	return time.Duration(f.random.Int64N(int64(limit) + 1))
}

func (f *faultInjector) killServer(ctx context.Context) error {
	if err := f.server.checkRunning(); err != nil {
		return err
	}
	f.server.kill()
	return f.restartServer(ctx)
}

func (f *faultInjector) terminateServer(ctx context.Context) error {
	if err := f.server.stop(); err != nil {
		return err
	}
	return f.restartServer(ctx)
}

func (f *faultInjector) restartServer(ctx context.Context) error {
	switch f.random.IntN(4) {
	case 0: // An outage, in which ticks are missed and tries end.
		sleep(ctx, f.pickDuration(f.interval/2))
	case 1: // A kill, while it recovers.
		if _, err := f.server.startProcess(); err != nil {
			return err
		}
		sleep(ctx, f.pickDuration(100*time.Millisecond))
		f.server.kill()
		f.counts["SIGKILL"]++
	}
	return f.server.start(ctx)
}

// restartDatabase stops the database cleanly or as in a crash. The outage may outlast the leader's lease.
func (f *faultInjector) restartDatabase(ctx context.Context) error {
	if err := f.database.stop(f.random.IntN(2) == 1); err != nil {
		return err
	}
	sleep(ctx, f.pickDuration(f.interval))
	return f.database.start()
}
