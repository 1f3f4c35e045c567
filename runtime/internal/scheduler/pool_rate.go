package scheduler

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// poolRate is the rate limit of a pool. The store counts the starts, so that the limit applies across restarts, and
// across the processes that share the store.
type poolRate struct {
	ir.Rate
	pool string
	// While the pool is throttled, no attempt starts in it from throttleStart until throttleEnd. Both are otherwise zero.
	throttleStart, throttleEnd time.Time
}

func (l *limiter) isThrottled() bool { return l.rate != nil && !l.rate.throttleEnd.IsZero() }

// SetPoolRate implements Loop.
func (l loop) SetPoolRate(name string, rate ir.Rate) {
	pool := l.s.queue.getPoolLimiter(name)
	if pool.rate != nil && pool.rate.Rate == rate {
		return
	}
	pool.rate = nil
	if rate != (ir.Rate{}) {
		pool.rate = &poolRate{Rate: rate, pool: name}
	}
	l.s.queue.unblockNext(pool)
}

// rateEnforcer applies the rates of pools to the attempts of a scheduler.
type rateEnforcer struct{ *Scheduler }

// applyDeclaredPools sets the limits of the pools of dag. A host sets them itself.
func (s rateEnforcer) applyDeclaredPools(dag *ir.Dag) {
	for _, pool := range dag.Pools {
		loop{s.Scheduler}.SetPool(pool.Name, cmp.Or(pool.Slots, math.MaxInt))
		loop{s.Scheduler}.SetPoolRate(pool.Name, pool.Rate)
	}
}

// reserveStart counts the start of item against the rate of pool, and sets item.reservedTime. If the rate allows no
// start, it throttles pool instead.
func (s rateEnforcer) reserveStart(ctx context.Context, item *readyInstance, pool *limiter) {
	instance, _ := item.run.Engine.Instance(item.key)
	if instance.State != engine.Scheduled || item.run.isDropped || s.isBlockedByPreviousRun(ctx, item.run, item.key) {
		return // startAttempt will not start it.
	}
	var now, retryTime time.Time
	err := s.cfg.Store.Write(ctx, func(tx *store.Tx) (err error) {
		now = s.cfg.Clock.Now() // Read in the transaction, so that the starts of several processes are in order.
		retryTime, err = tx.ReservePoolStart(ctx, pool.rate.pool, pool.rate.Rate, now)
		return err
	})
	s.fatalErr = cmp.Or(s.fatalErr, err)
	if retryTime.IsZero() {
		item.reservedTime = now
		return
	}
	pool.rate.throttleStart = now
	pool.rate.throttleEnd = retryTime
	s.throttledPools = append(s.throttledPools, pool)
}

// releaseThrottledPools ends each throttle that has expired, or that began before the clock was set back.
func (s rateEnforcer) releaseThrottledPools() {
	s.throttledPools = slices.DeleteFunc(s.throttledPools, func(pool *limiter) bool {
		if !pool.isThrottled() {
			return true // Its rate has changed.
		}
		if now := s.cfg.Clock.Now(); now.Before(pool.rate.throttleEnd) && !now.Before(pool.rate.throttleStart) {
			return false
		}
		pool.rate.throttleEnd = time.Time{}
		s.queue.unblockNext(pool)
		return true
	})
}

// getNextDueTime returns the time of the next timer or end of a throttle, or zero.
func (s rateEnforcer) getNextDueTime() time.Time {
	next := s.timers.getNextDueTime()
	for _, pool := range s.throttledPools {
		if pool.isThrottled() && (next.IsZero() || pool.rate.throttleEnd.Before(next)) {
			next = pool.rate.throttleEnd
		}
	}
	return next
}
