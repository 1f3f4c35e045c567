package ui

import (
	"cmp"
	"slices"

	"dagc/runtime/store"
)

// maxListedActivations is the number of activations listed from the newest, and again from the selected one.
const maxListedActivations = 100

// loadSourceHistory returns activations of the dag, the newest first, and the selected one, which they include.
func loadSourceHistory(rc *requestContext, dagID string) (history []store.Activation, selected store.Activation, err error) {
	filter := store.ActivationFilter{DagID: dagID, Limit: maxListedActivations}
	if history, err = rc.svc.Dags().ListActivations(rc.ctx, filter); err != nil {
		return nil, selected, err
	}
	if selected, err = findSelectedActivation(rc, dagID); err != nil {
		return nil, selected, err
	}
	if selected.ID == 0 {
		return append(history, selected), selected, nil
	}
	filter.MaxID = selected.ID
	older, err := rc.svc.Dags().ListActivations(rc.ctx, filter)
	history = append(history, older...)
	slices.SortFunc(history, func(a, b store.Activation) int { return cmp.Compare(b.ID, a.ID) })
	return slices.Compact(history), selected, err
}

// findSelectedActivation returns the activation in the query parameter `activation`, else the latest one of `version`,
// else the latest one. For a version that was never live, such as that of a local run, its ID is zero.
func findSelectedActivation(rc *requestContext, dagID string) (store.Activation, error) {
	filter := store.ActivationFilter{DagID: dagID, MaxID: int64(rc.getInt("activation", 0)), Limit: 1}
	if !rc.hasField("activation") {
		filter.Hash = rc.FormValue("version")
	}
	matches, err := rc.svc.Dags().ListActivations(rc.ctx, filter)
	if err != nil {
		return store.Activation{}, err
	}
	if len(matches) > 0 && (filter.MaxID == 0 || matches[0].ID == filter.MaxID) {
		return matches[0], nil
	}
	versions, err := rc.svc.Dags().ListVersions(rc.ctx, dagID)
	if err != nil {
		return store.Activation{}, err
	}
	for _, version := range versions {
		if version.Hash == filter.Hash {
			return store.Activation{At: version.Created, Hash: version.Hash, Number: version.Number}, nil
		}
	}
	if filter.Hash == "" {
		return store.Activation{}, newNotFoundError("dag `%s` has no activation %s", dagID, rc.FormValue("activation"))
	}
	return store.Activation{}, newNotFoundError("dag `%s` has no version %s", dagID, filter.Hash)
}
