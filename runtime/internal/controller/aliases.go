package controller

import (
	"context"
	"encoding/json"
	"slices"

	"dagc/runtime/store"
	"dagc/spec/ir"
)

// addAliasEvents records an event of an alias for each asset that the output of alias lists, with the output of that
// asset's event. events contains all events of the success, and outlets those of its task.
func (m *assetManager) addAliasEvents(ctx context.Context, tx *store.Tx, alias *store.Event, events []store.Event, outlets []string) error {
	var uris []string
	if !slices.Contains(outlets, alias.URI) || json.Unmarshal(alias.Output.Masked, &uris) != nil {
		return nil //nolint:nilerr // The try has named no asset.
	}
	isListed := map[string]bool{}
	for _, uri := range uris {
		isListed[uri] = !ir.IsAlias(uri)
	}
	// One output may have an event for each of several partitions, and gives the alias only one.
	isAdded := map[[2]string]bool{}
	for _, source := range events {
		key := [2]string{source.URI, string(source.Output.Masked)}
		if !isListed[source.URI] || isAdded[key] {
			continue
		}
		isAdded[key] = true
		event := *alias
		event.Output = source.Output
		if err := m.addEvent(ctx, tx, &event); err != nil {
			return err
		}
		if err := tx.AddAliasEvent(event.ID, source.URI); err != nil {
			return err
		}
	}
	return nil
}

// resolveEventAsset returns the URI of the asset that event updates, which for an alias is not event.URI.
func (s *shared) resolveEventAsset(ctx context.Context, event *store.Event) (string, error) {
	if ir.IsAlias(event.URI) {
		if uri, err := s.cfg.Store.GetResolvedURI(ctx, event.ID); uri != "" || err != nil {
			return uri, err
		}
	}
	return event.URI, nil
}
