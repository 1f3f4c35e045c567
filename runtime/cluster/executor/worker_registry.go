package executor

import (
	"maps"
	"slices"
	"sync"
	"time"

	"dagc/runtime/cluster/protocol"
)

// workerTimeout is the time after a worker's last status at which it is removed.
const workerTimeout = 3*protocol.StatusInterval + time.Second

type workerRecord struct {
	protocol.WorkerStatus
	lastSeen time.Time
}

// countAvailableSlots returns the number of slots in which a worker accepts attempts.
func countAvailableSlots(p protocol.WorkerStatus) int {
	if p.Draining || p.Gone {
		return 0
	}
	return p.Slots
}

// workerRegistry tracks the connected workers.
type workerRegistry struct {
	mu      sync.Mutex
	workers map[protocol.Member]workerRecord
}

// getStatus returns the last status of m, or the zero value if m is not registered.
func (r *workerRegistry) getStatus(m protocol.Member) protocol.WorkerStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.workers[m].WorkerStatus
}

// updateStatus records the status p at now, and reports whether it differs from the previous one.
func (r *workerRegistry) updateStatus(p protocol.WorkerStatus, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	hasChanged := r.workers[p.Member].WorkerStatus != p
	r.workers[p.Member] = workerRecord{p, now}
	if p.Gone {
		delete(r.workers, p.Member)
	}
	return hasChanged
}

// removeExpired removes and returns the workers that have exceeded workerTimeout at now.
func (r *workerRegistry) removeExpired(now time.Time) (expired []protocol.Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for member, w := range r.workers {
		if now.Sub(w.lastSeen) > workerTimeout {
			delete(r.workers, member)
			expired = append(expired, member)
		}
	}
	return expired
}

func (r *workerRegistry) listWorkers() []workerRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.workers))
}

// countSlotsByQueue returns the number of slots of each queue that has some.
func (r *workerRegistry) countSlotsByQueue() map[string]int {
	slots := map[string]int{}
	for _, w := range r.listWorkers() {
		if count := countAvailableSlots(w.WorkerStatus); count > 0 {
			slots[w.Queue] += count
		}
	}
	return slots
}

// capacityReporter tracks the queue limits last reported to the scheduler.
type capacityReporter struct {
	sync.Mutex
	onResize       func(queue string, slots int)
	reportedLimits map[string]int
}

// Watch implements scheduler.Distributed.
func (e *Executor) Watch(resize func(queue string, slots int)) {
	e.capacity.Lock()
	e.capacity.onResize = resize
	e.capacity.Unlock()
	e.reportCapacity()
}

// reportCapacity reports each queue's changed limit to the scheduler. Attempts on a draining or expired
// worker are added to the limit, since they occupy no available slot.
func (e *Executor) reportCapacity() {
	c := &e.capacity
	c.Lock()
	defer c.Unlock()
	if c.onResize == nil {
		return
	}
	limits := e.registry.countSlotsByQueue()
	for _, a := range e.listAttempts() {
		claim := a.claim.Load()
		if claim != nil && limits[a.queue] > 0 && countAvailableSlots(e.registry.getStatus(a.getMember(claim))) == 0 {
			limits[a.queue]++
		}
	}
	for queue := range c.reportedLimits {
		if limits[queue] == 0 {
			c.onResize(queue, 0)
		}
	}
	for queue, limit := range limits {
		if limit != c.reportedLimits[queue] {
			c.onResize(queue, limit)
		}
	}
	c.reportedLimits = limits
}
