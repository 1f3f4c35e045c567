package executor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
)

// ClusterStatus implements scheduler.Distributed.
func (e *Executor) ClusterStatus(ready map[string]int) *request.Cluster {
	queues, running := map[string]*request.Queue{}, map[protocol.Member]int{}
	getQueue := func(name string) *request.Queue {
		if queues[name] == nil {
			queues[name] = &request.Queue{Name: name}
		}
		return queues[name]
	}
	for name, count := range ready {
		if count > 0 {
			getQueue(name).Waiting = count
		}
	}
	for _, a := range e.listAttempts() {
		if a.work.IsTriggerWait() {
			continue
		}
		if claim := a.claim.Load(); claim == nil {
			getQueue(a.queue).Waiting++
		} else {
			getQueue(a.queue).Running++
			running[a.getMember(claim)]++
		}
	}
	status := new(request.Cluster)
	for _, w := range e.registry.listWorkers() {
		getQueue(w.Queue).Workers++
		getQueue(w.Queue).Slots += countAvailableSlots(w.WorkerStatus)
		worker := request.Worker{Name: w.Name, Queue: w.Queue, Kind: w.Kind, State: "active", Running: running[w.Member], Slots: w.Slots, LastSeen: w.lastSeen}
		if w.Draining {
			worker.State = "draining"
		}
		status.Workers = append(status.Workers, worker)
	}
	for _, q := range queues {
		status.Queues = append(status.Queues, *q)
	}
	slices.SortFunc(status.Workers, func(a, b request.Worker) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Name, b.Name), cmp.Compare(a.State, b.State))
	})
	slices.SortFunc(status.Queues, func(a, b request.Queue) int { return cmp.Compare(a.Name, b.Name) })
	return status
}

// GetTransportError implements scheduler.Distributed.
func (e *Executor) GetTransportError() error {
	if !e.stream.IsConnected() {
		return errors.New("the server cannot connect to NATS")
	}
	if err := e.queueError.Load(); err != nil {
		return *err
	}
	return nil
}

// DescribeWorker implements scheduler.Distributed.
func (e *Executor) DescribeWorker(work *scheduler.Work) string {
	a, err := e.findAttempt(e.getAttemptID(work))
	if err != nil {
		return ""
	}
	queueError := e.queueError.Load()
	switch claim := a.claim.Load(); {
	case claim == nil && e.registry.countSlotsByQueue()[a.queue] == 0:
		return fmt.Sprintf("waits in the queue %s, which has no worker", a.queue)
	case claim == nil && !e.stream.IsConnected():
		return fmt.Sprintf("waits for NATS, which the server cannot reach, to carry it to the queue %s", a.queue)
	case claim == nil && queueError != nil:
		return fmt.Sprintf("waits because %v", *queueError)
	case claim == nil:
		return fmt.Sprintf("is offered to the workers of the queue %s, and none has taken it yet", a.queue)
	case claim.Runner == "":
		return fmt.Sprintf("waits for the Pod of the Job dagc-%s to start", a.id)
	default:
		return fmt.Sprintf("is running on the worker %s of the queue %s", claim.Worker, a.queue)
	}
}
