package scheduler

import (
	"container/heap"
	"context"
	"time"
)

// Clock is the scheduler's time source. The scheduler sets an alarm only when it is idle, so a virtual clock may
// advance directly to it.
type Clock interface {
	Now() time.Time
	// Alarm returns a channel that delivers at t, or earlier.
	Alarm(t time.Time) <-chan time.Time
}

// SystemClock is the wall clock.
type SystemClock struct{}

// Now returns the UTC time, truncated to the store's precision of one microsecond.
func (SystemClock) Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// Alarm implements Clock. It delivers within ten seconds, since timers do not advance while the machine is suspended.
func (SystemClock) Alarm(t time.Time) <-chan time.Time {
	return time.After(min(time.Until(t), 10*time.Second))
}

// timerQueue contains callbacks by due time. Those with equal times fire in insertion order.
type timerQueue struct {
	heap     minHeap[timer]
	sequence uint64
}

type timer struct {
	dueTime  time.Time
	order    uint64
	callback func(context.Context)
}

func (a timer) Before(b timer) bool {
	return a.dueTime.Before(b.dueTime) || a.dueTime.Equal(b.dueTime) && a.order < b.order
}

func (t *timerQueue) add(dueTime time.Time, callback func(context.Context)) {
	t.sequence++
	heap.Push(&t.heap, timer{dueTime, t.sequence, callback})
}

func (t *timerQueue) fireDue(ctx context.Context, now time.Time) {
	for len(t.heap) > 0 && !t.heap[0].dueTime.After(now) {
		heap.Pop(&t.heap).(timer).callback(ctx)
	}
}

func (t *timerQueue) getNextDueTime() time.Time {
	if len(t.heap) == 0 {
		return time.Time{}
	}
	return t.heap[0].dueTime
}

// minHeap is a heap.Interface with the earliest item first.
type minHeap[T interface{ Before(T) bool }] []T

func (h minHeap[T]) Len() int           { return len(h) }
func (h minHeap[T]) Less(i, j int) bool { return h[i].Before(h[j]) }
func (h minHeap[T]) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *minHeap[T]) Push(item any)     { *h = append(*h, item.(T)) }

func (h *minHeap[T]) Pop() any {
	last := len(*h) - 1
	item := (*h)[last]
	clear((*h)[last:])
	*h = (*h)[:last]
	return item
}
