package timetable

import (
	"slices"

	"dagc/spec/ir"
)

// IsSatisfied reports whether c is true. isUpdated reports whether an asset has an event that no run has
// consumed.
func IsSatisfied(c ir.AssetCondition, isUpdated func(uri string) bool) bool {
	switch {
	case len(c.All) > 0:
		return !slices.ContainsFunc(c.All, func(operand ir.AssetCondition) bool { return !IsSatisfied(operand, isUpdated) })
	case len(c.Any) > 0:
		return slices.ContainsFunc(c.Any, func(operand ir.AssetCondition) bool { return IsSatisfied(operand, isUpdated) })
	default:
		return isUpdated(c.URI)
	}
}

// Assets returns the sorted, deduplicated URIs that c references.
func Assets(c ir.AssetCondition) []string {
	if c.URI != "" {
		return []string{c.URI}
	}
	var uris []string
	for _, operand := range slices.Concat(c.All, c.Any) {
		uris = append(uris, Assets(operand)...)
	}
	slices.Sort(uris)
	return slices.Compact(uris)
}
