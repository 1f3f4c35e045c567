package compiler

import (
	"slices"

	"dagc/compiler/internal/expand"
	"dagc/compiler/internal/lint"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// ListPools returns the pools that the unit declares or imports, whether or not its dags use them.
func (u *Unit) ListPools() (pools []ir.Pool) {
	for _, pool := range u.pools {
		pools = append(pools, pool.Pool)
	}
	return pools
}

// linkPools checks the pools of the units that have no errors against each other.
func linkPools(units []*Unit) diag.List {
	var pools []*expand.Pool
	var dags []*expand.Dag
	var ignores []lang.Ignore
	var previousPools []*expand.Pool
	for _, u := range units {
		if u.Diagnostics.HasErrors() {
			continue
		}
		if len(u.pools) > 0 && !slices.Equal(u.pools, previousPools) { // Files with the same imports share their pools.
			pools = append(pools, u.pools...)
			previousPools = u.pools
		}
		dags = append(dags, u.Dags...)
		ignores = append(ignores, u.ignores...)
	}
	return lint.FilterIgnored(lint.CheckPools(pools, dags), ignores)
}
