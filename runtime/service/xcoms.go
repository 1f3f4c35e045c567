package service

import (
	"context"
	"encoding/json"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

// ListXComs returns the XComs that match f, with their secrets masked.
func (q InstanceQueries) ListXComs(ctx context.Context, f store.XComFilter) (store.Listing[store.XCom], error) {
	listing, err := q.svc.store.ListXComs(ctx, f)
	for i := range listing.Items {
		listing.Items[i].Value.Sealed = nil
	}
	return listing, err
}

// Link is an http or https URL that a try has added to its task's page. Its secrets are masked.
type Link struct{ Name, URL string }

// ListLinks returns the links of the latest try of the instance key, by name.
func (q InstanceQueries) ListLinks(ctx context.Context, run *Run, key engine.Key) ([]Link, error) {
	if key.Hook != "" {
		return nil, nil
	}
	listing, err := q.ListXComs(ctx, store.XComFilter{
		Kind: store.KindLink, Run: run.Record.ID, Task: key.Task, Indexes: []int{key.Index}, ReadValues: true,
	})
	links := make([]Link, len(listing.Items))
	for i, stored := range listing.Items {
		links[i].Name = stored.Name
		if err := json.Unmarshal(stored.Value.Masked, &links[i].URL); err != nil {
			return nil, err
		}
	}
	return links, err
}
