package doctor

import (
	"context"
	"slices"

	"dagc/compiler"
	"dagc/runtime/store"
)

// checkPools reports the pools of tasks that are neither stored nor declared, and the declarations that are overridden.
func (c *checker) checkPools(ctx context.Context, units []*compiler.Unit, tasks []*task) error {
	storedPools, err := c.Service.Pools().ListPools(ctx)
	if err != nil {
		return err
	}
	poolNames := []string{"", store.DefaultPool}
	overrides := map[string]string{}
	for _, pool := range storedPools {
		poolNames = append(poolNames, pool.Name)
		if pool.IsOverridden() {
			overrides[pool.Name] = pool.DescribeSource()
		}
	}
	for _, unit := range units {
		for _, pool := range unit.ListPools() {
			poolNames = append(poolNames, pool.Name)
			if override := overrides[pool.Name]; override != "" {
				span := resolveSpan(unit, pool.Meta.Span, unit.Syntax.Source.Span(0, 0))
				c.addError(span, "pool-overridden", "the pool `%s` was changed on the server: %s", pool.Name, override).
					AsWarning().Helpf("to use the declaration again, give its number to `dagc pools set %s`", pool.Name)
			}
		}
	}
	for _, t := range tasks {
		if !slices.Contains(poolNames, t.Pool) {
			c.addError(t.locateText(t.Pool), "missing-pool", "there is no pool `%s`", t.Pool).
				Helpf("declare it, or create it with `dagc pools set %s SLOTS`", t.Pool)
		}
	}
	return nil
}
