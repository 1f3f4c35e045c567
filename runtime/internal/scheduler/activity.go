package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// FillActivity implements Loop.
func (l loop) FillActivity(a *request.Activity) {
	waitingSlots := map[*limiter]int{}
	for _, sub := range l.s.queue.subqueues {
		requests := sub.requests
		for _, item := range sub.items {
			// An instance that was cancelled or cleared stays in its subqueue until it is popped.
			if instance, _ := item.run.Engine.Instance(item.key); instance.State == engine.Scheduled && !item.run.isDropped {
				waitingSlots[requests[poolLimit].limiter] += requests[poolLimit].slots
				waitingSlots[requests[executorLimit].limiter]++
				a.Waiting++
			}
		}
	}
	a.Runs = l.s.runs.count
	a.Running = l.CountLocalAttempts()
	a.Pools = map[string]request.PoolUsage{}
	for name, lim := range l.s.queue.pools {
		a.Pools[name] = request.PoolUsage{Running: lim.used, Waiting: waitingSlots[lim]}
	}
	if l.s.distributed != nil {
		ready := map[string]int{}
		for name, lim := range l.s.queue.workerSlots {
			ready[name] = waitingSlots[lim]
			a.Running += lim.used
		}
		a.Cluster = l.s.distributed.ClusterStatus(ready)
		if err := l.s.distributed.GetTransportError(); err != nil {
			a.Problems = append(a.Problems, request.Problem{Kind: request.QueueUnavailable, Message: err.Error()})
		}
	}
}

// DescribeWorker implements Loop.
func (l loop) DescribeWorker(job *Job, key engine.Key) string {
	if a := l.getRun(job).executing[key]; a != nil && a.remoteWork != nil {
		return l.s.distributed.DescribeWorker(a.remoteWork)
	}
	return ""
}

// DescribeBlockingLimit implements Loop.
func (l loop) DescribeBlockingLimit(job *Job, key engine.Key) string {
	requests := l.s.queue.getSlotRequests(l.getRun(job), key)
	task, run, pool, executorSlots := requests[taskLimit], requests[runLimit], requests[poolLimit], requests[executorLimit]
	queue := l.s.queue.getQueueName(l.getRun(job).plan().Task(key))
	name := cmp.Or(l.getRun(job).plan().Task(key).Pool, store.DefaultPool)
	switch {
	case l.s.isDraining:
		return "is ready, and waits for the server to be started again"
	case pool.slots > pool.limiter.limit:
		return fmt.Sprintf("waits for the pool %s to be made larger: it has %s, and the task needs %d",
			name, english.Plural(pool.limiter.limit, "slot", ""), pool.slots)
	case queue != "" && executorSlots.limiter.limit == 0:
		return fmt.Sprintf("waits for the queue %s, which has no worker; start one with `dagc worker --queue %[1]s`", queue)
	case !task.canAcquire():
		return fmt.Sprintf("waits for another instance of it to end, since its max_active is %d", task.limiter.limit)
	case !run.canAcquire():
		return fmt.Sprintf("waits for another task of its run to end, since max_active_tasks is %d", run.limiter.limit)
	case pool.limiter.isThrottled():
		return fmt.Sprintf("waits for the pool %s, whose rate of %s allows the next start at %s",
			name, pool.limiter.rate.Rate, pool.limiter.rate.throttleEnd.UTC().Format(time.RFC3339))
	case !pool.canAcquire():
		return fmt.Sprintf("waits for room in the pool %s: it needs %d of %s, and %s taken",
			name, pool.slots, english.Plural(pool.limiter.limit, "slot", ""), english.Plural(pool.limiter.used, "is", "are"))
	case queue != "" && !executorSlots.canAcquire():
		return fmt.Sprintf("waits for a worker of the queue %s, all of whose slots are taken", queue)
	case !executorSlots.canAcquire():
		return fmt.Sprintf("waits for another task to end, since the server's parallelism is %d", l.s.cfg.Parallelism)
	default:
		return ""
	}
}
