package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// AuthorizeResources returns an error unless the context's actor may perform op on each of resources. Nil resources
// stand for the whole server. A dag, asset or backfill that the actor cannot read is errcode.ErrNotFound.
func (a *Auth) AuthorizeResources(ctx context.Context, op Operation, resources []Resource) error {
	actor := ActorFromContext(ctx)
	if actor.GetScope(op) == nil {
		return nil
	}
	if resources == nil || !actor.IsAllowed(op) {
		return newRoleError(actor, op)
	}
	for _, resource := range resources {
		owners, err := a.findOwners(ctx, resource)
		if err != nil {
			return err
		}
		if len(owners) == 0 || slices.ContainsFunc(owners, func(team string) bool { return !actor.IsAllowedInTeam(op, team) }) {
			return newResourceError(actor, op, resource)
		}
	}
	return nil
}

// findOwners returns the teams in each of which an operation on resource needs its role.
func (a *Auth) findOwners(ctx context.Context, resource Resource) (teams []string, _ error) {
	var (
		dagIDs []string
		err    error
	)
	switch resource.Kind {
	case DagResource:
		dagIDs, err = a.findReadableDag(ctx, resource.Name)
	case BackfillResource:
		dagIDs, err = a.findBackfillDag(ctx, resource.Name)
	case AssetResource:
		dagIDs, err = a.findAssetDags(ctx, resource.Name)
	default:
		return []string{a.policy.FindNameOwner(resource.Kind, resource.Name)}, nil
	}
	if err == nil && dagIDs == nil {
		return nil, errcode.New(errcode.ErrNotFound, "there is no %s `%s`", resource.Kind, resource.Name)
	}
	for _, dagID := range dagIDs {
		team, teamErr := a.store.GetDagTeam(store.WithScope(ctx, nil), dagID)
		teams = append(teams, team)
		err = cmp.Or(err, teamErr)
	}
	return teams, err
}

func (a *Auth) findReadableDag(ctx context.Context, id string) ([]string, error) {
	dag, err := a.store.GetDag(ctx, id)
	if errors.Is(err, errcode.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []string{dag.ID}, nil
}

func (a *Auth) findBackfillDag(ctx context.Context, idText string) ([]string, error) {
	id, _ := strconv.ParseInt(idText, 10, 64)
	if id <= 0 {
		return nil, nil
	}
	backfills, err := a.store.ListBackfills(ctx, store.BackfillFilter{ID: id})
	if len(backfills.Items) == 0 {
		return nil, err
	}
	return []string{backfills.Items[0].DagID}, err
}

// findAssetDags returns the dags that produce the asset uri, or its consumers if it has no producer. It returns nil
// if the actor can read none of the asset's dags.
func (a *Auth) findAssetDags(ctx context.Context, uri string) ([]string, error) {
	if readableLinks, err := a.store.ListAssetLinks(ctx, uri); len(readableLinks) == 0 {
		return nil, err
	}
	links, err := a.store.ListAssetLinks(store.WithScope(ctx, nil), uri)
	var producers, consumers []string
	for _, link := range links {
		if link.Task == "" {
			consumers = append(consumers, link.DagID)
		} else {
			producers = append(producers, link.DagID)
		}
	}
	if producers == nil {
		return consumers, err
	}
	return producers, err
}
