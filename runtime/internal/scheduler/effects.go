package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
)

// sealedEffects is the stored form of a worker.Effects.
type sealedEffects struct {
	xcoms []store.XComWrite
	// assetExtras is keyed by asset URI.
	assetExtras map[string]store.Payload
	// aliasEvents contains the URI, the Partition and the Output of each of Effects.AliasRecords.
	aliasEvents []store.Event
}

// sealEffects returns the stored form of effects, or nil if that is nil.
func (s *Scheduler) sealEffects(ctx context.Context, r *run, effects *worker.Effects) (sealed *sealedEffects, err error) {
	if effects == nil {
		return nil, nil //nolint:nilnil // Most actions have no effects.
	}
	sealValue := func(name string, entry worker.EffectValue) store.Payload {
		if len(entry.Secrets) == 0 {
			return store.Payload{Masked: entry.JSON}
		}
		r.secrets.add(entry.Secrets)
		payload, sealErr := Seal(ctx, s.cfg.Vault, entry.JSON, entry.Decode(), entry.Secrets)
		if sealErr != nil {
			err = fmt.Errorf("the value %q contains a secret, and cannot be encrypted: %w", name, sealErr)
		}
		return payload
	}
	sealed = &sealedEffects{assetExtras: map[string]store.Payload{}}
	for key, entry := range effects.XComs {
		sealed.xcoms = append(sealed.xcoms, store.XComWrite{Kind: store.KindXCom, Name: key, Value: sealValue(key, entry)})
	}
	for label, entry := range effects.Links {
		write := store.XComWrite{Kind: store.KindLink, Name: r.secrets.masker.String(label), Value: sealValue(label, entry)}
		sealed.xcoms = append(sealed.xcoms, write)
	}
	for uri, entry := range effects.AssetEvents {
		sealed.assetExtras[uri] = sealValue(uri, entry)
	}
	for _, index := range slices.Sorted(maps.Keys(effects.AliasRecords)) {
		output := sealValue(index, effects.AliasRecords[index])
		var record map[string]json.RawMessage
		event := store.Event{Partition: partition.ReadNameField(output.Masked), Output: output}
		if json.Unmarshal(output.Masked, &record) == nil && json.Unmarshal(record["uri"], &event.URI) == nil && event.URI != "" {
			sealed.aliasEvents = append(sealed.aliasEvents, event)
		}
	}
	if err != nil {
		return nil, err
	}
	return sealed, nil
}

// listSkippedIDs returns the tasks that effects skips. It masks an unknown id, which the engine's error quotes.
func (r *run) listSkippedIDs(effects *worker.Effects) (ids []string) {
	if effects == nil {
		return nil
	}
	for _, id := range effects.SkippedIDs {
		if _, exists := r.plan().Graph().Index(id); !exists {
			id = r.secrets.masker.String(id)
		}
		ids = append(ids, id)
	}
	return ids
}

// recordXComs adds the XComs and links of the attempt a to the commit of its result. A hook has none. As in Airflow,
// they survive a deferral, but not a reschedule.
func (r *run) recordXComs(a engine.Attempt, state engine.State, effects *sealedEffects, now time.Time) {
	if effects == nil || a.Hook != "" {
		return
	}
	r.writes = append(r.writes, func(tx *store.Tx) error {
		if state == engine.UpForReschedule {
			return tx.DeleteXComs(r.Record.ID, a.Key)
		}
		return tx.WriteXComs(r.Record.ID, a, effects.xcoms, now)
	})
}

// resolveAssetEvents returns the events of result, if that is a success. It makes result a failure if an event of a
// partitioned asset has no valid partition. A local run has no events.
func (s *Scheduler) resolveAssetEvents(ctx context.Context, r *run, a engine.Attempt, result *worker.Result,
	output store.Payload, effects *sealedEffects) []store.Event {
	partitions := r.resolveOutletPartitions(a, result)
	if result.Outcome != engine.Succeeded || s.host == nil {
		return nil
	}
	events := partitions.expandEvents(listAssetEvents(r.plan().Task(a.Key), output, effects))
	if effects != nil {
		events = append(events, effects.aliasEvents...)
	}
	if err := s.host.CheckOutlets(ctx, r.Job, events); errors.Is(err, errcode.ErrInvalid) {
		result.Outcome = engine.Fatal
		result.Message = r.secrets.masker.String(err.Error())
	} else if err != nil {
		s.fatalErr = cmp.Or(s.fatalErr, err)
	}
	return events
}

// recordAssetEvents adds events, those of a success of the instance key, to its commit.
func (s *Scheduler) recordAssetEvents(ctx context.Context, r *run, key engine.Key, events []store.Event) {
	if len(events) > 0 {
		r.writes = append(r.writes, func(tx *store.Tx) error { return s.host.RecordOutlets(ctx, tx, r.Job, key, events) })
	}
}

// listAssetEvents returns the URI and the Output of each event of a success of task. effects may be nil.
func listAssetEvents(task *ir.Task, output store.Payload, effects *sealedEffects) (events []store.Event) {
	var extras map[string]store.Payload
	if effects != nil {
		extras = effects.assetExtras
	}
	for _, uri := range task.Outlets {
		if _, isReplaced := extras[uri]; !isReplaced {
			events = append(events, store.Event{URI: uri, Output: output})
		}
	}
	for _, uri := range slices.Sorted(maps.Keys(extras)) {
		events = append(events, store.Event{URI: uri, Output: extras[uri]})
	}
	return events
}
