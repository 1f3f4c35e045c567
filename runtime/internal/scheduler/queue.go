package scheduler

import (
	"cmp"
	"container/heap"
	"math"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// readyQueue contains the ready instances, and returns the one of highest priority that every limit allows.
//
// Each limit is a limiter: a pool, a run's max_active_tasks, a task's max_active, and the scheduler's parallelism or
// the slots of a worker queue. The instances of one dag that need the same limiters form a subqueue. A subqueue
// blocked by a full limiter moves to that limiter's heap until a slot is released, and does not block other subqueues.
// So no step examines an instance that cannot start, however many there are.
type readyQueue struct {
	// localSlots enforces the scheduler's parallelism, and workerSlots the slots of each worker queue.
	localSlots  *limiter
	workerSlots map[string]*limiter
	// getQueueName returns the queue of a task, or "" for this machine.
	getQueueName func(*ir.Task) string
	// unknownPoolLimit is the limit of a pool that was given none.
	unknownPoolLimit int
	runnable         roundRobin
	subqueues        map[subqueueKey]*subqueue
	pools            map[string]*limiter
	tasks            map[taskKey]*limiter
	// sequence numbers the arrivals of instances and the round-robin positions of dags.
	sequence uint64
}

func newQueue(parallelism int) readyQueue {
	return readyQueue{
		localSlots: &limiter{limit: parallelism}, workerSlots: map[string]*limiter{}, getQueueName: func(*ir.Task) string { return "" },
		unknownPoolLimit: math.MaxInt, subqueues: map[subqueueKey]*subqueue{}, pools: map[string]*limiter{}, tasks: map[taskKey]*limiter{},
	}
}

// taskKey identifies a task across the runs of its dag.
type taskKey struct{ origin, dag, task string }

type limiter struct {
	limit, used int
	blocked     roundRobin
	// rate is nil unless the limiter is a pool with a rate.
	rate *poolRate
}

// slotRequest is the number of slots that an instance needs from a limiter, which may be nil.
type slotRequest struct {
	limiter *limiter
	slots   int
}

func (t slotRequest) canAcquire() bool {
	return t.limiter == nil || t.slots <= t.limiter.limit-t.limiter.used && !t.limiter.isThrottled()
}

// slotRequests contains the requests of one instance, one for each kind of limit.
type slotRequests [limitCount]slotRequest

// The indexes of slotRequests.
const (
	taskLimit = iota // the task's max_active
	runLimit         // the dag's max_active_tasks
	poolLimit
	executorLimit // the scheduler's parallelism, or the slots of a worker queue
	limitCount
)

func (q *readyQueue) getPoolLimiter(name string) *limiter {
	name = cmp.Or(name, store.DefaultPool)
	if q.pools[name] == nil {
		q.pools[name] = &limiter{limit: q.unknownPoolLimit}
	}
	return q.pools[name]
}

// getExecutorLimiter returns the limiter of the worker queue name, or localSlots if name is empty.
func (q *readyQueue) getExecutorLimiter(name string) *limiter {
	if name == "" {
		return q.localSlots
	}
	if q.workerSlots[name] == nil {
		q.workerSlots[name] = &limiter{}
	}
	return q.workerSlots[name]
}

// getSlotRequests returns the slots that the instance key needs. A hook is exempt from max_active_tasks, and
// the wait for a trigger from every limit.
func (q *readyQueue) getSlotRequests(r *run, key engine.Key) slotRequests {
	task := r.plan().Task(key)
	requests := slotRequests{
		poolLimit:     {q.getPoolLimiter(task.Pool), task.PoolSlots},
		executorLimit: {q.getExecutorLimiter(q.getQueueName(task)), 1},
	}
	if r.isTriggerWait(key) {
		requests[poolLimit].slots = 0
		requests[executorLimit].slots = 0
		return requests
	}
	if task.MaxActive > 0 {
		name := taskKey{r.Record.Origin, r.Record.DagID, key.Task + "\x00" + key.Hook.ID()}
		if q.tasks[name] == nil {
			q.tasks[name] = &limiter{}
		}
		requests[taskLimit] = slotRequest{q.tasks[name], 1}
		q.resize(requests[taskLimit].limiter, task.MaxActive)
	}
	if limit := r.plan().Dag().MaxActiveTasks; limit > 0 && key.Hook == "" {
		requests[runLimit] = slotRequest{&r.taskLimiter, 1}
		q.resize(&r.taskLimiter, limit)
	}
	return requests
}

func (q *readyQueue) resize(lim *limiter, limit int) {
	lim.limit = limit
	q.unblockNext(lim)
}

func (q *readyQueue) nextSequence() uint64 {
	q.sequence++
	return q.sequence
}

func (q *readyQueue) add(r *run, key engine.Key) {
	item := q.newReadyInstance(r, key)
	id := subqueueKey{r.Record.DagID, q.getSlotRequests(r, key)}
	if sub := q.subqueues[id]; sub != nil {
		sub.addItem(item)
		return
	}
	q.subqueues[id] = &subqueue{subqueueKey: id, items: minHeap[readyInstance]{item}}
	q.runnable.pushSubqueue(q.subqueues[id], q.nextSequence())
}

// newReadyInstance ranks an instance. A repeated poke follows all other work of its
// dag, unless the sensor's own priority_weight is above the default.
func (q *readyQueue) newReadyInstance(r *run, key engine.Key) readyInstance {
	plan := r.plan()
	item := readyInstance{run: r, key: key, priority: plan.Priority(key), explicitPriority: plan.ExplicitPriority(key), order: q.nextSequence()}
	if instance, _ := r.Engine.Instance(key); instance.Poke > 0 {
		item.pokeOrder = item.order
		if task := plan.Task(key); task.Sensor != nil && task.PriorityWeight <= engine.DefaultPriorityWeight {
			item.priority = math.MinInt
			item.explicitPriority = min(item.explicitPriority, 0)
		}
	}
	return item
}

// popRunnable removes the instance that should start now, and takes its slots. If its pool has a rate, it first
// calls reserveStart, which may throttle the pool.
func (q *readyQueue) popRunnable(reserveStart func(item *readyInstance, pool *limiter)) (readyInstance, slotRequests, bool) {
	for !q.runnable.isEmpty() {
		sub := q.runnable.popSubqueue(q.nextSequence())
		isBlocked := q.blockIfFull(sub)
		if pool := sub.requests[poolLimit].limiter; !isBlocked && pool.rate != nil {
			reserveStart(&sub.items[0], pool)
			isBlocked = q.blockIfFull(sub)
		}
		if isBlocked {
			q.unblockAll(sub.requests)
			continue
		}
		item := heap.Pop(&sub.items).(readyInstance)
		if len(sub.items) > 0 {
			sub.position = 0
			q.runnable.pushSubqueue(sub, q.nextSequence())
		} else {
			delete(q.subqueues, sub.subqueueKey)
		}
		q.updateUsage(sub.requests, 1)
		return item, sub.requests, true
	}
	return readyInstance{}, slotRequests{}, false
}

// blockIfFull moves sub to the first limiter that lacks free slots for it, and reports whether there was one.
func (q *readyQueue) blockIfFull(sub *subqueue) bool {
	for _, t := range sub.requests {
		if !t.canAcquire() {
			sub.slots = t.slots
			t.limiter.blocked.pushSubqueue(sub, q.nextSequence())
			return true
		}
	}
	return false
}

// updateUsage acquires the slots of requests if count is 1, and releases them if it is -1.
func (q *readyQueue) updateUsage(requests slotRequests, count int) {
	for _, t := range requests {
		if t.limiter != nil {
			t.limiter.used += count * t.slots
		}
	}
	q.unblockAll(requests)
}

func (q *readyQueue) unblockAll(requests slotRequests) {
	for _, t := range requests {
		if t.limiter != nil {
			q.unblockNext(t.limiter)
		}
	}
}

// unblockNext makes the first subqueue that lim blocks runnable, if lim has enough free slots. It is called again once
// that subqueue has started an instance or is blocked. A subqueue that needs more than lim.limit stays blocked, and
// blocks no other.
func (q *readyQueue) unblockNext(lim *limiter) {
	var oversized []*subqueue
	for !lim.blocked.isEmpty() && lim.used < lim.limit && lim.blocked.peekSubqueue().slots > lim.limit {
		oversized = append(oversized, lim.blocked.popSubqueue(q.nextSequence()))
	}
	if !lim.blocked.isEmpty() && (slotRequest{lim, lim.blocked.peekSubqueue().slots}).canAcquire() {
		sub := lim.blocked.popSubqueue(q.nextSequence())
		q.runnable.pushSubqueue(sub, q.nextSequence())
	}
	for _, sub := range oversized {
		sub.position = 0 // An old position would put the dag's other subqueues first each time.
		lim.blocked.pushSubqueue(sub, q.nextSequence())
	}
}
