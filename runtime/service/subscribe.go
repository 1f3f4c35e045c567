package service

import (
	"context"
	"sync"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

type subscribers struct {
	sync.Mutex
	subscriptions map[chan struct{}]subscription
}

type subscription struct {
	topic request.RunRef
	// readableDags is nil if the subscriber may read every dag.
	readableDags map[string]bool
}

func (s subscription) matches(change request.RunRef) bool {
	idsOverlap := func(a, b string) bool { return a == "" || b == "" || a == b }
	isReadable := s.readableDags == nil || change.DagID == "" || s.readableDags[change.DagID]
	return isReadable && idsOverlap(s.topic.DagID, change.DagID) && idsOverlap(s.topic.RunID, change.RunID)
}

// newSubscription returns a subscription to the changes in topic of the dags that the actor in ctx may now read.
func newSubscription(ctx context.Context, db *store.Store, topic request.RunRef) subscription {
	if auth.ActorFromContext(ctx).GetScope(auth.Read) == nil {
		return subscription{topic: topic}
	}
	dags, _ := db.ListDags(ctx, store.DagFilter{Stale: true}) // The subscriber's own queries report a store error.
	readableDags := map[string]bool{}
	for _, dag := range dags.Items {
		readableDags[dag.ID] = true
	}
	return subscription{topic, readableDags}
}

// Subscribe returns a channel that is signalled after each committed change to the run in topic and its tasks; to the
// dag and its runs, if topic has no RunID; or to anything, if topic is zero. Signals are coalesced, so the receiver
// must query the state again. The subscription ends when ctx is cancelled.
func (s *Service) Subscribe(ctx context.Context, topic request.RunRef) <-chan struct{} {
	added := newSubscription(ctx, s.store, topic)
	registry := &s.subscribers
	notifications := make(chan struct{}, 1)
	registry.Lock()
	defer registry.Unlock()
	if registry.subscriptions == nil {
		registry.subscriptions = map[chan struct{}]subscription{}
	}
	registry.subscriptions[notifications] = added
	context.AfterFunc(ctx, func() {
		registry.Lock()
		defer registry.Unlock()
		delete(registry.subscriptions, notifications)
	})
	return notifications
}

// Publish notifies the subscribers of a change to a run, to a dag, or to anything if topic is zero. The scheduler of
// this process publishes its own changes.
func (s *Service) Publish(topic request.RunRef) {
	s.subscribers.Lock()
	defer s.subscribers.Unlock()
	for notifications, subscription := range s.subscribers.subscriptions {
		if subscription.matches(topic) {
			select {
			case notifications <- struct{}{}:
			default:
			}
		}
	}
}
