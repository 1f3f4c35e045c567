package ir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits of a Partitioning.
const (
	MaxPartitionKeys     = 1000
	MaxPartitionKeyBytes = 100
)

// Asset contains the keys of an asset's declaration.
type Asset struct {
	URI       string        `json:"uri"`
	Partition *Partitioning `json:"partition,omitzero"`
	// Freshness, unless zero, is how long the asset may have no event before it is late.
	Freshness Duration `json:"freshness,omitzero"`
	// Watchers contains the sensors that a server pokes, outside any run, to post the asset's events. Each has the form
	// of a hook.
	Watchers []*Task `json:"watchers,omitempty"`
}

// Partitioning divides an asset, or the runs of a dag, by time, by key or by both. With neither, a dag has
// one partition, which reads every key of its assets.
type Partitioning struct {
	Period Period `json:"period,omitzero"`
	// Timezone is the IANA name of the timezone in which periods start. It is set if Period is.
	Timezone string `json:"timezone,omitzero"`
	// Keys is sorted.
	Keys []string `json:"keys,omitempty"`
}

// Period is the calendar unit of a time partition.
type Period string

// The periods.
const (
	Hourly  Period = "hourly"
	Daily   Period = "daily"
	Weekly  Period = "weekly" // from Monday
	Monthly Period = "monthly"
)

// Periods lists the periods from the shortest to the longest.
var Periods = []Period{Hourly, Daily, Weekly, Monthly}

// Asset returns the declaration of the asset uri, or nil if it has no keys or the dag does not reference it.
func (d *Dag) Asset(uri string) *Asset {
	index, isFound := slices.BinarySearchFunc(d.Assets, uri, func(a *Asset, uri string) int { return strings.Compare(a.URI, uri) })
	if !isFound {
		return nil
	}
	return d.Assets[index]
}

// AssetPartitioning returns the partitioning that the dag declares for the asset uri, or nil.
func (d *Dag) AssetPartitioning(uri string) *Partitioning {
	if asset := d.Asset(uri); asset != nil {
		return asset.Partition
	}
	return nil
}

// Equal reports whether p and other, either of which may be nil, define the same partitions.
func (p *Partitioning) Equal(other *Partitioning) bool {
	if p == nil || other == nil {
		return p == other
	}
	return p.Period == other.Period && p.Timezone == other.Timezone && slices.Equal(p.Keys, other.Keys)
}

// ValidatePartitionKey returns an error if key cannot be part of a partition's name.
func ValidatePartitionKey(key string) error {
	isForbidden := func(r rune) bool { return r == '|' || r == utf8.RuneError || unicode.IsControl(r) }
	if key == "" || len(key) > MaxPartitionKeyBytes || strings.TrimSpace(key) != key || strings.ContainsFunc(key, isForbidden) {
		return fmt.Errorf("a partition key has 1 to %d bytes, with no `|`, no control character and no space at either end",
			MaxPartitionKeyBytes)
	}
	return nil
}

func (d *Dag) validateAssets() error {
	if slices.Contains(d.Assets, nil) {
		return errors.New("an asset is null")
	}
	return cmp.Or(
		validateSortedUnique("assets", d.Assets, func(a *Asset) string { return a.URI }),
		validateEach("asset", d.Assets, func(a *Asset) (string, error) { return a.URI, a.Partition.validate() }),
		wrapError("schedule: partition", d.Schedule.Partition.validate()),
	)
}

func (p *Partitioning) validate() error {
	switch {
	case p == nil:
		return nil
	case (p.Period == "") != (p.Timezone == ""):
		return errors.New("a partitioning has both a period and a timezone, or neither")
	case len(p.Keys) > MaxPartitionKeys:
		return fmt.Errorf("it has %d keys, and the limit is %d", len(p.Keys), MaxPartitionKeys)
	}
	return cmp.Or(
		validateOneOf("period", cmp.Or(p.Period, Hourly), Periods...),
		validateSortedUnique("keys", p.Keys, func(key string) string { return key }),
		validateEach("key", p.Keys, func(key string) (string, error) { return key, ValidatePartitionKey(key) }),
	)
}
