package scheduler

import (
	"cmp"
	"container/heap"
	"time"

	"dagc/runtime/engine"
)

// readyInstance is an instance that is ready to start.
type readyInstance struct {
	run *run
	key engine.Key
	// priority orders the instances of one dag, and explicitPriority those of different dags.
	priority, explicitPriority int
	// order is the sequence number of its arrival. pokeOrder equals it for a repeated poke, and is otherwise zero.
	order, pokeOrder uint64
	// reservedTime is the time of the start that the rate of its pool has counted, or zero.
	reservedTime time.Time
}

// Before orders the instances of one dag.
func (a readyInstance) Before(b readyInstance) bool {
	return cmp.Or(
		cmp.Compare(b.priority, a.priority),
		cmp.Compare(a.pokeOrder, b.pokeOrder),
		a.run.Record.LogicalDate.Compare(b.run.Record.LogicalDate),
		cmp.Compare(a.key.Index, b.key.Index),
		cmp.Compare(a.order, b.order),
	) < 0
}

// subqueueKey identifies the instances of one dag that need the same limiters.
type subqueueKey struct {
	dagID    string
	requests slotRequests
}

type subqueue struct {
	subqueueKey
	items minHeap[readyInstance]
	// group is the dagSubqueues that contains the subqueue, at heapIndex.
	group *dagSubqueues
	heapIndex
	// position is the dag's position in the previous roundRobin, which the subqueue keeps in the next one. It is zero
	// if the subqueue is new or has just started an instance.
	position uint64
	// slots is the number that it needs from the limiter that blocks it.
	slots int
}

func (sub *subqueue) Before(other *subqueue) bool { return sub.items[0].Before(other.items[0]) }

// addItem adds an instance to a subqueue that is in a roundRobin.
func (sub *subqueue) addItem(item readyInstance) {
	heap.Push(&sub.items, item)
	heap.Fix(&sub.group.subqueues, sub.index)
	heap.Fix(&sub.group.parent.groups, sub.group.index)
}

// dagSubqueues contains the subqueues of one dag in a roundRobin.
type dagSubqueues struct {
	subqueues indexedHeap[*subqueue]
	parent    *roundRobin
	heapIndex
	// position is the dag's position: the lowest goes first.
	position uint64
}

func (group *dagSubqueues) Before(other *dagSubqueues) bool {
	return cmp.Or(
		cmp.Compare(other.subqueues[0].items[0].explicitPriority, group.subqueues[0].items[0].explicitPriority),
		cmp.Compare(group.position, other.position),
	) < 0
}

// roundRobin is a queue of subqueues in which dags of equal explicit priority
// alternate. Each limiter has its own, so that a dag's use of one pool does not
// delay it in another.
type roundRobin struct {
	groups indexedHeap[*dagSubqueues]
	byDag  map[string]*dagSubqueues
}

func (r *roundRobin) isEmpty() bool { return len(r.groups) == 0 }

func (r *roundRobin) peekSubqueue() *subqueue { return r.groups[0].subqueues[0] }

// pushSubqueue inserts a subqueue at its position, or at lastPosition if it has none.
func (r *roundRobin) pushSubqueue(sub *subqueue, lastPosition uint64) {
	position := cmp.Or(sub.position, lastPosition)
	sub.group = r.byDag[sub.dagID]
	if sub.group != nil {
		sub.group.position = min(sub.group.position, position)
		heap.Push(&sub.group.subqueues, sub)
		heap.Fix(&r.groups, sub.group.index)
		return
	}
	if r.byDag == nil {
		r.byDag = map[string]*dagSubqueues{}
	}
	sub.group = &dagSubqueues{parent: r, position: position}
	r.byDag[sub.dagID] = sub.group
	heap.Push(&sub.group.subqueues, sub)
	heap.Push(&r.groups, sub.group)
}

// popSubqueue removes the first subqueue, and moves the other subqueues of its dag to lastPosition.
func (r *roundRobin) popSubqueue(lastPosition uint64) *subqueue {
	group := r.groups[0]
	sub := heap.Pop(&group.subqueues).(*subqueue)
	sub.position = group.position
	group.position = lastPosition
	if len(group.subqueues) > 0 {
		heap.Fix(&r.groups, 0)
	} else {
		heap.Pop(&r.groups)
		delete(r.byDag, sub.dagID)
	}
	return sub
}

// heapIndex is embedded in the elements of an indexedHeap.
type heapIndex struct{ index int }

func (h *heapIndex) SetIndex(index int) { h.index = index }

// indexedHeap is a heap.Interface whose elements record their indexes, for heap.Fix.
type indexedHeap[T interface {
	Before(T) bool
	SetIndex(int)
}] []T

func (h indexedHeap[T]) Len() int           { return len(h) }
func (h indexedHeap[T]) Less(i, j int) bool { return h[i].Before(h[j]) }

func (h indexedHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].SetIndex(i)
	h[j].SetIndex(j)
}

func (h *indexedHeap[T]) Push(item any) {
	item.(T).SetIndex(len(*h))
	*h = append(*h, item.(T))
}

func (h *indexedHeap[T]) Pop() any { return (*minHeap[T])(h).Pop() }
