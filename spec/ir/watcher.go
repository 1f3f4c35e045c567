package ir

import (
	"fmt"
	"slices"
	"strings"
)

// AliasScheme prefixes the name of an asset alias to form its URI. An alias is an outlet whose assets are known only
// at run time.
const AliasScheme = "asset-alias://"

// IsAlias reports whether uri identifies an asset alias.
func IsAlias(uri string) bool { return strings.HasPrefix(uri, AliasScheme) }

// IsWatcher reports whether t, which may be nil, is one of Asset.Watchers.
func (t *Task) IsWatcher() bool { return t != nil && t.Sensor != nil && t.Sensor.IsWatcher }

// IsSameDefinition reports whether t and other differ at most in their Meta.
func (t *Task) IsSameDefinition(other *Task) bool {
	hashDefinition := func(t *Task) string { return hashJSON(func(add func(any)) { add(new(t.withoutMeta())) }) }
	return t == other || hashDefinition(t) == hashDefinition(other)
}

// Watcher returns the watcher name of a, which may be nil, or nil if it has none.
func (a *Asset) Watcher(name string) *Task {
	if a == nil {
		return nil
	}
	if index := slices.IndexFunc(a.Watchers, func(t *Task) bool { return t.ID == name }); index >= 0 {
		return a.Watchers[index]
	}
	return nil
}

// ListWatchers returns the watchers of all of the dag's assets.
func (d *Dag) ListWatchers() (watchers []*Task) {
	for _, asset := range d.Assets {
		if asset != nil {
			watchers = append(watchers, asset.Watchers...)
		}
	}
	return watchers
}

func stripAssetMeta(assets []*Asset) (stripped []*Asset) {
	for _, asset := range assets {
		clone := *asset
		clone.Watchers = stripHookMeta(asset.Watchers)
		stripped = append(stripped, &clone)
	}
	return stripped
}

func (v *validator) validateWatchers(assets []*Asset) error {
	return validateEach("asset", assets, func(asset *Asset) (string, error) {
		if slices.ContainsFunc(asset.Watchers, func(t *Task) bool { return !t.IsWatcher() || len(t.Needs.Tasks) > 0 || t.Timeout == 0 }) {
			return asset.URI, fmt.Errorf("a watcher is a sensor that sets %q and %q, and reads no task", "watcher", "timeout")
		}
		return asset.URI, v.validateHooks("watch", asset.Watchers)
	})
}
