package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/mask"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
)

const (
	// maxFailureDelay bounds the exponential delay between the pokes of a failing watcher.
	maxFailureDelay = 5 * time.Minute
	// minStatusInterval is the least time between two writes of a status whose state is unchanged.
	minStatusInterval  = time.Minute
	triggerWaitMessage = "waiting for its trigger"
)

// readyDigest stands for a result that only says that the sensor is ready.
const readyDigest = "ready"

// recordResults commits the events and statuses of the pokes that have ended, and plans their successors.
func (m *watcherManager) recordResults(ctx context.Context) error {
	var batch writeBatch
	for _, w := range m.ended {
		if err := m.recordResult(ctx, w, &batch); err != nil {
			return err
		}
		w.result = worker.Result{}
		m.areWatchersOutdated = m.areWatchersOutdated || w.isRetired
	}
	m.ended = nil
	if len(batch) == 0 {
		return nil
	}
	defer m.publishChange(request.RunRef{})
	return m.commit(ctx, batch...)
}

func (m *watcherManager) recordResult(ctx context.Context, w *watcher, batch *writeBatch) error {
	result := &w.result
	hasTriggerFired := w.suspension != nil && w.suspension.TriggerResult != nil
	w.suspension = nil
	switch {
	case result.Outcome == engine.Succeeded:
		return m.recordOutput(ctx, w, batch, hasTriggerFired)
	case result.Outcome == engine.Defer && result.Suspension != nil:
		w.suspension = result.Suspension
		if w.State != store.WatcherFailing {
			m.updateStatus(w, batch, store.WatcherWatching, triggerWaitMessage, "")
		}
		m.setDueTime(w, m.now())
	case slices.Contains([]engine.Outcome{engine.NotReady, engine.SelfSkip, engine.WhenFalse}, result.Outcome):
		if w.LastDigest == readyDigest {
			w.LastDigest = ""
			m.saveStatus(w, batch)
		}
		m.recordHealthyPoke(w, batch, result.Message, result.LogTail)
	case w.isRetired:
	case w.isTimedOut:
		m.recordFailure(w, batch, fmt.Sprintf("the poke had no result after %s; check that the queue `%s` has a worker",
			w.task.Timeout+ir.Duration(pokeStartTimeout), cmp.Or(w.task.Queue, "default")))
	default:
		m.recordFailure(w, batch, result.Message)
	}
	return nil
}

// recordOutput posts an event for each new result in the output of a poke that succeeded.
func (m *watcherManager) recordOutput(ctx context.Context, w *watcher, batch *writeBatch, hasTriggerFired bool) error {
	output := json.RawMessage(w.result.JSON)
	digest := computeDigest(output)
	isList := len(output) > 0 && output[0] == '[' && !hasTriggerFired
	if len(output) == 0 || string(output) == "true" || string(output) == "null" {
		digest = readyDigest
	}
	var newResults []json.RawMessage
	var newDigests []string
	var err error
	switch {
	case isList && digest != w.listDigest:
		if newResults, newDigests, err = m.listNewElements(ctx, w, output); err != nil {
			return err
		}
	case !isList && (hasTriggerFired || digest != w.LastDigest):
		newResults = []json.RawMessage{output}
	}
	events, err := m.buildEvents(ctx, w, newResults)
	if errors.As(err, new(planError)) {
		m.recordFailure(w, batch, err.Error())
		return nil
	} else if err != nil {
		return err
	}
	if isList {
		w.listDigest = digest
	} else {
		w.LastDigest = digest
	}
	if len(events) > 0 {
		w.LastEventTime = m.now()
		batch.add(func(tx *store.Tx) error { return tx.AddWatcherResults(w.ID, newDigests) })
		for _, event := range events {
			batch.add(func(tx *store.Tx) error { return m.assets.addEvent(ctx, tx, event) })
		}
		m.saveStatus(w, batch)
	}
	m.recordHealthyPoke(w, batch, "", "")
	return nil
}

// listNewElements returns the distinct elements of the JSON array list that w has never posted, and their digests.
func (m *watcherManager) listNewElements(ctx context.Context, w *watcher, list json.RawMessage) (newElements []json.RawMessage, newDigests []string, err error) {
	var elements []json.RawMessage
	if err := json.Unmarshal(list, &elements); err != nil {
		return nil, nil, err
	}
	digests := make([]string, len(elements))
	for i, element := range elements {
		digests[i] = computeDigest(element)
	}
	isPosted, err := m.cfg.Store.FindWatcherResults(ctx, w.ID, digests)
	if err != nil {
		return nil, nil, err
	}
	for i, digest := range digests {
		if !isPosted[digest] {
			isPosted[digest] = true
			newElements = append(newElements, elements[i])
			newDigests = append(newDigests, digest)
		}
	}
	return newElements, newDigests, nil
}

// buildEvents returns an event for each of results. A planError is a fault of the watcher, not of the store.
func (m *watcherManager) buildEvents(ctx context.Context, w *watcher, results []json.RawMessage) (events []*store.Event, err error) {
	if len(results) == 0 {
		return nil, nil
	}
	partitioning, err := m.cfg.Store.GetAssetPartitioning(ctx, w.URI)
	if err != nil {
		return nil, err
	}
	now := m.now()
	for _, data := range results {
		event := &store.Event{URI: w.URI, At: now, LogicalDate: now, MapIndex: engine.Unmapped, PostedBy: "watcher:" + w.Name}
		event.Partition = findPartitionField(partitioning, data)
		if _, err := resolveEventPartition(partitioning, event); err != nil {
			return nil, planError{fmt.Errorf("the field `partition` of a result: %s", mask.New(w.result.Secrets...).String(err.Error()))}
		}
		event.Output, err = scheduler.Seal(ctx, m.cfg.Vault, data, worker.EffectValue{JSON: data}.Decode(), w.result.Secrets)
		if err != nil {
			return nil, planError{fmt.Errorf("the output contains a secret, and cannot be encrypted: %w", err)}
		}
		events = append(events, event)
	}
	return events, nil
}

// findPartitionField returns the partition that data names, or "" if partitioning is nil.
func findPartitionField(partitioning *ir.Partitioning, data json.RawMessage) string {
	if partitioning == nil {
		return ""
	}
	return partition.ReadNameField(data)
}

func computeDigest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// recordHealthyPoke plans the next poke at a multiple of the interval, so that watchers with one interval share steps.
func (m *watcherManager) recordHealthyPoke(w *watcher, batch *writeBatch, message, logTail string) {
	w.failureCount = 0
	if w.conflict != "" {
		m.updateStatus(w, batch, store.WatcherFailing, w.conflict, "")
	} else {
		m.updateStatus(w, batch, store.WatcherWatching, message, logTail)
	}
	interval := w.task.Sensor.PokeInterval.Std()
	m.scheduleNextPoke(w, m.now().Truncate(interval).Add(interval))
}

func (m *watcherManager) recordFailure(w *watcher, batch *writeBatch, message string) {
	w.failureCount++
	m.updateStatus(w, batch, store.WatcherFailing, message, w.result.LogTail)
	backoff := min(time.Second<<min(w.failureCount-1, 10), maxFailureDelay)
	m.scheduleNextPoke(w, m.now().Add(max(backoff, w.task.Sensor.PokeInterval.Std())))
}

// scheduleNextPoke plans a poke at dueTime, or later if the source has asked for a delay.
func (m *watcherManager) scheduleNextPoke(w *watcher, dueTime time.Time) {
	if w.result.NotBefore.After(dueTime) {
		dueTime = w.result.NotBefore
	}
	m.setDueTime(w, dueTime)
}

// updateStatus saves a change of state at once, and a change of text after minStatusInterval.
func (m *watcherManager) updateStatus(w *watcher, batch *writeBatch, state, message, logTail string) {
	now := m.now()
	isTextCurrent := message == w.Message && logTail == w.LogTail
	if state == w.State && (isTextCurrent || message != "" && now.Sub(w.saveTime).Abs() < minStatusInterval) {
		return
	}
	if state != w.State {
		w.Since = now
		if state == store.WatcherFailing {
			m.cfg.Log.Warn("watcher is failing", "asset", w.URI, "watcher", w.Name, "error", message)
		} else if w.State == store.WatcherFailing {
			m.cfg.Log.Info("watcher has recovered", "asset", w.URI, "watcher", w.Name)
		}
	}
	w.State = state
	w.Message = message
	w.LogTail = logTail
	m.saveStatus(w, batch)
}

func (m *watcherManager) saveStatus(w *watcher, batch *writeBatch) {
	w.saveTime = m.now()
	batch.add(func(tx *store.Tx) error { return tx.PutWatcherStatus(w.ID, &w.WatcherStatus) })
}

// countFailingWatchers returns the number of watchers in the state store.WatcherFailing.
func (m *watcherManager) countFailingWatchers() (count int) {
	for _, w := range m.watchers {
		if w.State == store.WatcherFailing && !w.isRetired {
			count++
		}
	}
	return count
}
