package scheduler

import (
	"context"
	"sync"
)

// message is a callback that another goroutine has queued for the loop goroutine.
type message struct {
	callback func(context.Context)
	// isFromHost makes the callback run at the start of the step, before any result has left an uncommitted change.
	isFromHost bool
}

// inbox is the only input of the loop from other goroutines. It is safe for concurrent use.
type inbox struct {
	mu       sync.Mutex
	messages []message
	// wakeup is signalled when another step is needed. Its capacity is 1.
	wakeup chan struct{}
}

// push queues m for the next step. It never blocks.
func (input *inbox) push(m message) {
	input.mu.Lock()
	defer input.mu.Unlock()
	input.messages = append(input.messages, m)
	input.signal()
}

// signal requests another step.
func (input *inbox) signal() {
	select {
	case input.wakeup <- struct{}{}:
	default:
	}
}

// popAll removes all messages, and resets wakeup.
func (input *inbox) popAll() []message {
	input.mu.Lock()
	defer input.mu.Unlock()
	select {
	case <-input.wakeup:
	default:
	}
	messages := input.messages
	input.messages = nil
	return messages
}
