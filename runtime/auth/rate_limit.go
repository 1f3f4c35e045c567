package auth

import (
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"

	"dagc/runtime/errcode"
)

// The maximum numbers of failed logins from one address within failureWindow, for one username and in total. Failures
// are never counted by username alone, so a user cannot be locked out from another address.
const (
	failureWindow         = time.Minute
	maxFailuresPerName    = 10
	maxFailuresPerAddress = 50
)

// RateLimitError is errcode.ErrRateLimited, with the time until the next login attempt is accepted.
type RateLimitError struct{ Wait time.Duration }

// Seconds returns Wait in seconds, rounded up.
func (e RateLimitError) Seconds() int { return int((e.Wait + time.Second - 1) / time.Second) }

func (e RateLimitError) Error() string {
	return fmt.Sprintf("%v from this address; try again in %d s", errcode.ErrRateLimited, e.Seconds())
}

func (RateLimitError) Unwrap() error { return errcode.ErrRateLimited }

// rateLimiter counts the failed logins of each address.
type rateLimiter struct {
	mu      sync.Mutex
	windows map[netip.Addr]*failureCounts
}

type failureCounts struct {
	expiresAt time.Time
	total     int
	byName    map[string]int
}

// getRetryDelay returns how long address must wait before it may log in as name.
func (l *rateLimiter) getRetryDelay(address, name string, now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.windows[getLimiterKey(address)]
	if w == nil || w.total < maxFailuresPerAddress && w.byName[name] < maxFailuresPerName {
		return 0
	}
	return max(0, w.expiresAt.Sub(now))
}

// recordFailure counts a failed login.
func (l *rateLimiter) recordFailure(address, name string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Password hashing bounds the rate of failures, so there are few windows to scan.
	maps.DeleteFunc(l.windows, func(_ netip.Addr, w *failureCounts) bool { return !now.Before(w.expiresAt) })
	w := l.windows[getLimiterKey(address)]
	if w == nil {
		w = &failureCounts{expiresAt: now.Add(failureWindow), byName: map[string]int{}}
		l.windows[getLimiterKey(address)] = w
	}
	w.total++
	if len(name) <= maxNameBytes {
		w.byName[name]++
	}
}

// getLimiterKey returns address, or for IPv6 its /64 prefix, since one host commonly controls a whole /64.
func getLimiterKey(address string) netip.Addr {
	addr, _ := netip.ParseAddr(address)
	if addr = addr.Unmap(); !addr.Is6() {
		return addr
	}
	network, _ := addr.Prefix(64)
	return network.Addr()
}
