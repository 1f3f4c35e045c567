package controller

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"unicode"

	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// unlimitedSlots is the Slots of a pool without a limit.
const unlimitedSlots = -1

// poolManager stores the pools, and passes their sizes to the scheduler.
type poolManager struct{ *shared }

func (m *poolManager) setPool(ctx context.Context, req request.SetPool) error {
	return m.setPools(ctx, req)
}

func (m *poolManager) importPools(ctx context.Context, req request.ImportPools) error {
	return m.setPools(ctx, req.Pools...)
}

func (m *poolManager) setPools(ctx context.Context, reqs ...request.SetPool) error {
	existing, err := m.cfg.Store.ListPools(ctx)
	if err != nil {
		return err
	}
	var batch writeBatch
	pools := make([]store.Pool, len(reqs))
	for i, req := range reqs {
		if pools[i], err = buildUpdatedPool(req, existing); err != nil {
			return err
		}
		batch.add(func(tx *store.Tx) error { return tx.PutPool(pools[i]) })
	}
	if err := m.commit(ctx, batch...); err != nil {
		return err
	}
	for _, pool := range pools {
		applyPoolLimits(m.loop, pool)
	}
	m.publishChange(request.RunRef{})
	return nil
}

// buildUpdatedPool validates req, and returns the pool that results from applying it to existing.
func buildUpdatedPool(req request.SetPool, existing []store.Pool) (store.Pool, error) {
	pool, exists := findPool(existing, req.Name)
	pool.Name = req.Name
	if req.Slots != nil {
		pool.Slots = *req.Slots
	}
	if req.Description != nil {
		pool.Description = *req.Description
	}
	switch {
	case !exists && (req.Existing || req.Slots == nil):
		return pool, errcode.New(errcode.ErrNotFound, "there is no pool `%s`", pool.Name)
	case pool.Name == "" || len(pool.Name) > maxNameBytes || strings.ContainsFunc(pool.Name, unicode.IsControl):
		return pool, errcode.Invalid("name", "a pool's name is one line of 1 to %d bytes", maxNameBytes)
	case !exists && pool.Name != strings.TrimSpace(pool.Name):
		return pool, errcode.Invalid("name", "the pool name %q starts or ends with whitespace", pool.Name)
	case pool.Slots < unlimitedSlots || pool.Slots > math.MaxInt32:
		return pool, errcode.Invalid("slots", "the pool `%s` can have from 0 to %d slots, or -1 for no limit", pool.Name, math.MaxInt32)
	case exists && req.New:
		return pool, errcode.New(errcode.ErrConflict, "the pool `%s` already exists", pool.Name)
	default:
		return pool, request.CheckText("description", pool.Description)
	}
}

func (m *poolManager) deletePool(ctx context.Context, req request.DeletePool) error {
	if req.Name == store.DefaultPool {
		return errcode.Invalid("name", "the default pool cannot be deleted")
	}
	pools, err := m.cfg.Store.ListPools(ctx)
	if err != nil {
		return err
	}
	if pool, _ := findPool(pools, req.Name); pool.Declaration != nil {
		return errcode.New(errcode.ErrConflict, "the pool `%s` is declared in %s; remove the declaration first", req.Name, pool.Declaration.File)
	}
	err = m.commit(ctx, func(tx *store.Tx) error { return tx.DeletePool(req.Name) })
	if errors.Is(err, errcode.ErrNotFound) {
		return errcode.New(errcode.ErrNotFound, "there is no pool `%s`", req.Name)
	} else if err != nil {
		return err
	}
	applyPoolLimits(m.loop, store.Pool{Name: req.Name})
	m.publishChange(request.RunRef{})
	return nil
}

// applyPoolLimits passes the slots and the rate of pool to the scheduler.
func applyPoolLimits(loop scheduler.Loop, pool store.Pool) {
	slots := pool.Slots
	if slots == unlimitedSlots {
		slots = math.MaxInt
	}
	loop.SetPool(pool.Name, slots)
	loop.SetPoolRate(pool.Name, pool.GetRate())
}

func (m *poolManager) hasPool(ctx context.Context, name string) (bool, error) {
	pools, err := m.cfg.Store.ListPools(ctx)
	_, exists := findPool(pools, name)
	return exists, err
}

func findPool(pools []store.Pool, name string) (store.Pool, bool) {
	if i := slices.IndexFunc(pools, func(p store.Pool) bool { return p.Name == name }); i >= 0 {
		return pools[i], true
	}
	return store.Pool{}, false
}
