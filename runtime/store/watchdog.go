package store

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"
)

// livenessProbeDelay is how long a connection waits for the database before a second connection probes whether
// its session is active.
const livenessProbeDelay = 2 * time.Second

// connectionMonitor makes a connection fail when the server stops responding. TCP alone would wait for
// minutes, or indefinitely behind a proxy, and a fixed timeout would abort a statement that is only slow.
type connectionMonitor struct {
	// probe is nil until the end of the login, which has its own timeout.
	probe atomic.Pointer[livenessProbe]
	// transferCount counts the reads and writes that have ended.
	transferCount atomic.Int64
	// failure is the reason that the monitor closed the connection, or nil.
	failure atomic.Pointer[error]
}

// livenessProbe returns false if the server is unreachable, or reports that the session has ended or is
// waiting for the client.
type livenessProbe func(context.Context) bool

func (m *connectionMonitor) start(probe livenessProbe) { m.probe.Store(&probe) }

func (m *connectionMonitor) isStarted() bool { return m.probe.Load() != nil }

func (m *connectionMonitor) mayBeActive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return (*m.probe.Load())(ctx)
}

// explainError returns the reason that m closed the connection if that caused err, and otherwise err.
func (m *connectionMonitor) explainError(err error) error {
	if failure := m.failure.Load(); err != nil && failure != nil {
		return *failure
	}
	return err
}

type watchedConn struct {
	net.Conn
	monitor *connectionMonitor
}

func (c watchedConn) Read(p []byte) (int, error) { return c.monitorTransfer(c.Conn.Read, p) }

// Write sends p in chunks, so that a long upload registers progress.
func (c watchedConn) Write(p []byte) (sent int, _ error) {
	for chunk := range slices.Chunk(p, 64<<10) {
		n, err := c.monitorTransfer(c.Conn.Write, chunk)
		if sent += n; err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (c watchedConn) monitorTransfer(transfer func([]byte) (int, error), p []byte) (int, error) {
	if !c.monitor.isStarted() {
		return transfer(p)
	}
	transferCtx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// The driver has a read pending throughout a long write, which does not count as idle.
	transferCount := c.monitor.transferCount.Load()
	isIdle := func() bool { return c.monitor.transferCount.Load() == transferCount }
	defer c.monitor.transferCount.Add(1)
	defer time.AfterFunc(livenessProbeDelay, func() {
		// A response sent just before the session became idle may still be in transit.
		for !isIdle() || c.monitor.mayBeActive(transferCtx) || !sleepContext(transferCtx, livenessProbeDelay/4) || !isIdle() {
			if transferCount = c.monitor.transferCount.Load(); !sleepContext(transferCtx, livenessProbeDelay) {
				return
			}
		}
		c.monitor.failure.Store(new(fmt.Errorf("the connection to %s is unresponsive", c.RemoteAddr())))
		_ = c.Close()
	}).Stop()
	n, err := transfer(p)
	return n, c.monitor.explainError(err)
}

// sleepContext sleeps for d, and returns false if ctx is done first.
func sleepContext(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
