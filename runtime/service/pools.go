package service

import (
	"cmp"
	"context"
	"slices"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// Pool is a pool with its current usage.
type Pool struct {
	store.Pool
	request.PoolUsage
}

// PoolQueries groups the queries on pools.
type PoolQueries struct{ svc *Service }

// Pools returns the queries on pools.
func (s *Service) Pools() PoolQueries { return PoolQueries{s} }

// ListPools returns every pool, by name.
func (q PoolQueries) ListPools(ctx context.Context) ([]Pool, error) {
	records, err := q.svc.store.ListPools(ctx)
	if err != nil {
		return nil, err
	}
	activity, err := q.svc.GetActivity(ctx)
	pools := make([]Pool, len(records))
	for i, record := range records {
		pools[i] = Pool{record, activity.Pools[record.Name]}
	}
	return pools, err
}

// GetPool returns the pool called name, with its current usage.
func (q PoolQueries) GetPool(ctx context.Context, name string) (Pool, error) {
	pools, err := q.ListPools(ctx)
	if i := slices.IndexFunc(pools, func(p Pool) bool { return p.Name == name }); i >= 0 {
		return pools[i], err
	}
	return Pool{}, cmp.Or(err, errcode.New(errcode.ErrNotFound, "there is no pool `%s`", name))
}
