package auth

import (
	"context"
	"slices"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

type dagKey struct{}

// WithDag returns a context in which the vault resolves entries for the dag dagID, including those of its team.
func WithDag(ctx context.Context, dagID string) context.Context {
	return context.WithValue(ctx, dagKey{}, dagID)
}

// DagFromContext returns the id that WithDag has set, or "".
func DagFromContext(ctx context.Context) string {
	dagID, _ := ctx.Value(dagKey{}).(string)
	return dagID
}

// DagAccess decides what the tasks of one dag may use. Its zero value allows everything.
type DagAccess struct {
	policy      *Policy
	queries     store.Queries
	dagID, team string
}

// GetDagAccess returns the access of the dag dagID. It does no I/O if p has no teams.
func (p *Policy) GetDagAccess(ctx context.Context, s *store.Store, dagID string) (DagAccess, error) {
	if !p.HasTeams() {
		return DagAccess{}, nil
	}
	team, err := s.GetDagTeam(ctx, dagID)
	return DagAccess{p, s.Queries, dagID, team}, err
}

// AuthorizeNames returns errcode.ErrForbidden if one of names, which are of one kind, belongs to another team.
func (d DagAccess) AuthorizeNames(kind ResourceKind, names ...string) error {
	for _, name := range names {
		if owner := d.policy.FindNameOwner(kind, name); owner != "" && owner != d.team {
			return errcode.New(errcode.ErrForbidden, "the %s `%s` belongs to the team `%s`, so only that team's dags can use it", kind, name, owner)
		}
	}
	return nil
}

// AuthorizeOwned is AuthorizeNames for one name, and also denies a team's dag a name that belongs to no team.
func (d DagAccess) AuthorizeOwned(kind ResourceKind, name string) error {
	if d.team != "" && d.policy.FindNameOwner(kind, name) == "" {
		return errcode.New(errcode.ErrForbidden, "the %s `%s` does not belong to the team `%s` of the dag `%s`", kind, name, d.team, d.dagID)
	}
	return d.AuthorizeNames(kind, name)
}

// AuthorizeQueue returns errcode.ErrForbidden if the queue belongs to another team, or if the dag's team has queues
// and this is not one of them.
func (d DagAccess) AuthorizeQueue(name string) error {
	if d.team != "" && len(d.policy.Teams[d.team].Queues) > 0 {
		return d.AuthorizeOwned(QueueResource, name)
	}
	return d.AuthorizeNames(QueueResource, name)
}

// AuthorizeDag returns errcode.ErrForbidden unless the dag may read and trigger the runs of otherDagID. A dag without
// a team may do so for every dag.
func (d DagAccess) AuthorizeDag(ctx context.Context, otherDagID string) error {
	if d.team == "" || otherDagID == "" || otherDagID == d.dagID {
		return nil
	}
	otherTeam, err := d.queries.GetDagTeam(ctx, otherDagID)
	if err == nil && otherTeam != d.team {
		return errcode.New(errcode.ErrForbidden,
			"the team `%s` has no dag `%s`; to depend on another team's dag, schedule on an asset that it updates", d.team, otherDagID)
	}
	return err
}

// WithTeamScope returns a context whose store queries return only the rows of the dag's team, if it has one.
func (d DagAccess) WithTeamScope(ctx context.Context) context.Context {
	if d.team == "" {
		return ctx
	}
	return store.WithScope(ctx, &store.Scope{Teams: []string{d.team}})
}

// CanMoveDag reports whether file may declare the existing dag dagID, whose team is currentTeam. A file in a team's
// directory could otherwise acquire the history of any removed dag by reusing its id.
func (p *Policy) CanMoveDag(dagID, currentTeam, file string) bool {
	owner := p.FindFileOwner(file)
	return owner == "" || owner == currentTeam || slices.Contains(p.Teams[owner].AdoptedDags, dagID)
}
