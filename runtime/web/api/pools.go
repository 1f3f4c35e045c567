package api

import (
	"context"
	"net/http"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// poolHandlers implements the routes for pools.
type poolHandlers struct{ *API }

func (a poolHandlers) addPoolRoutes() {
	const itemPath = "/pools/{pool_name}"
	a.addFilteredRoute(newRoute("GET", "/pools", "get_pools", auth.Read), a.listPools, matchPatterns("pool_name", "name"))
	a.addJSONRoute(newRoute("GET", itemPath, "get_pool", auth.Read), func(ctx context.Context, in *PoolPath) (poolResponse, error) {
		pool, err := a.svc.Pools().GetPool(ctx, in.Name)
		return a.describePool(pool), err
	})
	a.addJSONRoute(newRoute("POST", "/pools", "post_pool", auth.SetPool).withCreatedStatus(), func(ctx context.Context, in *struct{ Body poolBody }) (poolResponse, error) {
		return a.putPool(ctx, &in.Body, false)
	})
	a.addJSONRoute(newRoute("PATCH", itemPath, "patch_pool", auth.SetPool), a.patchPool)
	a.addNoContentRoute(newRoute("DELETE", itemPath, "delete_pool", auth.DeletePool), a.deletePool)
}

// PoolPath names a pool.
type PoolPath struct {
	Name string `path:"pool_name"`
}

type poolResponse struct {
	Name            string  `json:"name"`
	Slots           int     `json:"slots" doc:"-1 for no limit."`
	Description     *string `json:"description"`
	IncludeDeferred bool    `json:"include_deferred"`
	Occupied        int     `json:"occupied_slots"`
	Running         int     `json:"running_slots"`
	Queued          int     `json:"queued_slots"`
	Scheduled       int     `json:"scheduled_slots"`
	Open            int     `json:"open_slots" doc:"-1 for no limit."`
	Deferred        int     `json:"deferred_slots"`
	Team            *string `json:"team_name"`
	Rate            *string `json:"rate" doc:"The limit on starts, such as 10/s. It is set only in source."`
	DeclaredIn      *string `json:"declared_in" doc:"The file that declares the pool."`
	DeclaredSlots   *int    `json:"declared_slots" doc:"If it differs from slots, slots overrides it."`
}

type poolCollectionResponse struct {
	Pools []poolResponse `json:"pools"`
	Total
}

func (a poolHandlers) describePool(p service.Pool) poolResponse {
	open := max(0, p.Slots-p.Running)
	if p.Slots < 0 {
		open = p.Slots
	}
	response := poolResponse{
		Name: p.Name, Slots: p.Slots, Description: nilIfZero(p.Description), Occupied: p.Running, Running: p.Running, Scheduled: p.Waiting, Open: open,
		Team: a.findTeam(auth.PoolResource, p.Name),
	}
	if declaration := p.Declaration; declaration != nil {
		response.Rate = nilIfZero(declaration.Rate.String())
		response.DeclaredIn = &declaration.File
		response.DeclaredSlots = &declaration.Slots
	}
	return response
}

func (a poolHandlers) listPools(ctx context.Context, in *Listing, conditions store.Conditions) (poolCollectionResponse, error) {
	items, err := a.svc.Pools().ListPools(ctx)
	if err != nil {
		return poolCollectionResponse{}, err
	}
	getName := func(p service.Pool) string { return p.Name }
	byName := compareBy(getName)
	page, total, err := sortAndPaginate(filterByName(items, conditions, getName), *in,
		comparisons[service.Pool]{"id": byName, "name": byName, "pool": byName})
	return poolCollectionResponse{mapSlice(page, a.describePool), total}, err
}

// PoolSettings contains the optional fields of a pool in a request body.
type PoolSettings struct {
	TeamField
	Description optional[string] `json:"description,omitzero"`
	Deferred    bool             `json:"include_deferred,omitempty" doc:"Only false: a task that waits holds no slot."`
}

type poolBody struct {
	Name  string `json:"name" minLength:"1" maxLength:"256"`
	Slots int    `json:"slots" minimum:"-1"`
	PoolSettings
}

type poolPatchBody struct {
	Name  string `json:"pool,omitempty"`
	Slots *int   `json:"slots,omitempty" minimum:"-1"`
	PoolSettings
}

func (a poolHandlers) putPool(ctx context.Context, b *poolBody, mayOverwrite bool) (poolResponse, error) {
	return a.setPool(ctx, request.SetPool{Name: b.Name, Slots: &b.Slots, Description: &b.Description.value, New: !mayOverwrite}, b.PoolSettings)
}

func (a poolHandlers) patchPool(ctx context.Context, in *struct {
	PoolPath
	Mask
	Body poolPatchBody
}) (poolResponse, error) {
	if in.Body.Name != "" && in.Body.Name != in.Name {
		return poolResponse{}, newProblem(http.StatusBadRequest, "pool: it differs from the one in the path")
	}
	in.Body.Name = in.Name
	return a.updatePool(ctx, &in.Body, in.Mask)
}

func (a poolHandlers) updatePool(ctx context.Context, b *poolPatchBody, mask Mask) (poolResponse, error) {
	if err := mask.validateFields("pool", "slots", "description", "include_deferred"); err != nil {
		return poolResponse{}, err
	}
	req := request.SetPool{Name: b.Name, Existing: true}
	if mask.includesField("slots") {
		req.Slots = b.Slots
	}
	if b.Description.present && mask.includesField("description") {
		req.Description = &b.Description.value
	}
	b.Deferred = b.Deferred && mask.includesField("include_deferred")
	return a.setPool(ctx, req, b.PoolSettings)
}

func (a poolHandlers) setPool(ctx context.Context, req request.SetPool, settings PoolSettings) (poolResponse, error) {
	if settings.Deferred {
		return poolResponse{}, newUnsupportedError("body.include_deferred")
	}
	if err := a.validateTeam(ctx, settings.TeamField, auth.PoolResource, req.Name); err != nil {
		return poolResponse{}, err
	}
	if err := a.sendRequest(ctx, req); err != nil {
		return poolResponse{}, err
	}
	pool, err := a.svc.Pools().GetPool(ctx, req.Name)
	return a.describePool(pool), err
}

func (a poolHandlers) deletePool(ctx context.Context, in *PoolPath) error {
	if in.Name == store.DefaultPool { // The only error for which Airflow's status differs from the service's.
		return newProblem(http.StatusBadRequest, "pool_name: the default pool cannot be deleted")
	}
	return a.sendRequest(ctx, request.DeletePool{Name: in.Name})
}
