package auth

import (
	"context"
	"maps"
	"slices"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// teamOperations contains the operations that a role in a team allows on that team's resources. Every other
// operation needs a server-wide role.
var teamOperations = []Operation{
	Read, Login, ChangePassword, CreateToken, RevokeToken,
	PauseDag, UnpauseDag, DeleteDag, ResetSchedule,
	TriggerRun, CancelRun, MarkRun, NoteRun, DeleteRun,
	ClearTasks, MarkTasks, Approve, WriteXCom, WriteTaskState,
	CreateBackfill, PauseBackfill, CancelBackfill,
	PostAssetEvent, DeleteQueuedEvents,
	SetPool, DeletePool,
	ReadSettings, SetVariable, DeleteVariable, SetConnection, DeleteConnection, TestConnection, SetSecret, DeleteSecret,
}

// resourceFreeOperations contains the team operations that name no resource: the store filters what Read returns,
// and the others concern the actor's own account.
var resourceFreeOperations = []Operation{Read, Login, ChangePassword, CreateToken, RevokeToken}

// membership contains an actor's role in each of their teams.
type membership struct {
	policy *Policy
	roles  map[string]Role
}

// newMembership returns the roles that getRole finds in the teams of p, or nil if it finds none.
func (p *Policy) newMembership(getRole func(*Team) Role) *membership {
	roles := map[string]Role{}
	for _, name := range p.findTeams(func(team *Team) bool { return getRole(team).includes(Viewer) }) {
		roles[name] = getRole(new(p.Teams[name]))
	}
	if len(roles) == 0 {
		return nil
	}
	return &membership{p, roles}
}

// TeamRoles returns the actor's role in each of their teams.
func (a Actor) TeamRoles() map[string]Role {
	if a.membership == nil {
		return nil
	}
	return maps.Clone(a.membership.roles)
}

// GetScope returns the teams on whose resources the actor may perform op, or nil if their server-wide role allows it
// on everything. Every authorization and every row filter derives from its result.
func (a Actor) GetScope(op Operation) *store.Scope {
	if a.Role.includes(op.RequiredRole()) {
		return nil
	}
	scope := &store.Scope{}
	if a.membership == nil || !slices.Contains(teamOperations, op) {
		return scope
	}
	for _, name := range slices.Sorted(maps.Keys(a.membership.roles)) {
		if a.membership.roles[name].includes(op.RequiredRole()) {
			team := a.membership.policy.Teams[name]
			scope.Teams = append(scope.Teams, name)
			scope.Directories = append(scope.Directories, team.Directories...)
			scope.Pools = append(scope.Pools, team.Pools...)
		}
	}
	return scope
}

// IsAllowed reports whether the actor may perform op on at least some resources.
func (a Actor) IsAllowed(op Operation) bool {
	scope := a.GetScope(op)
	return scope == nil || len(scope.Teams) > 0
}

// IsAllowedInTeam reports whether the actor may perform op on the resources of team, which is "" for those of no team.
func (a Actor) IsAllowedInTeam(op Operation, team string) bool {
	scope := a.GetScope(op)
	return scope == nil || slices.Contains(scope.Teams, team)
}

// IsAllowedOnName reports whether the actor may perform op on the connection, variable, secret or pool called name.
func (a Actor) IsAllowedOnName(op Operation, kind ResourceKind, name string) bool {
	var owner string
	if a.membership != nil {
		owner = a.membership.policy.FindNameOwner(kind, name)
	}
	return a.IsAllowedInTeam(op, owner)
}

// AuthorizeAny returns errcode.ErrForbidden unless the context's actor may perform op on at least some resources. It
// rejects a request early, and does not replace the authorization of the request's resources.
func AuthorizeAny(ctx context.Context, op Operation) error {
	if actor := ActorFromContext(ctx); !actor.IsAllowed(op) {
		return newRoleError(actor, op)
	}
	return nil
}

// Authorize returns errcode.ErrForbidden unless the context's actor may perform op on any resource.
func Authorize(ctx context.Context, op Operation) error {
	if slices.Contains(resourceFreeOperations, op) {
		return AuthorizeAny(ctx, op)
	}
	if actor := ActorFromContext(ctx); actor.GetScope(op) != nil {
		return newRoleError(actor, op)
	}
	return nil
}

// AuthorizeName returns errcode.ErrForbidden unless the context's actor may perform op on the connection, variable,
// secret or pool called name. The result does not depend on whether it exists.
func AuthorizeName(ctx context.Context, op Operation, kind ResourceKind, name string) error {
	if err := AuthorizeAny(ctx, op); err != nil {
		return err
	}
	if actor := ActorFromContext(ctx); !actor.IsAllowedOnName(op, kind, name) {
		return newResourceError(actor, op, Resource{kind, name})
	}
	return nil
}

// WithAuthorized returns a context in which the actor has the server-wide role that op needs. It is for performing
// op once its resources have been authorized.
func WithAuthorized(ctx context.Context, op Operation) context.Context {
	actor := ActorFromContext(ctx)
	if actor.GetScope(op) == nil {
		return ctx
	}
	actor.Role = op.RequiredRole()
	return WithActor(ctx, actor)
}

func newRoleError(actor Actor, op Operation) error {
	if actor.membership != nil {
		return errcode.New(errcode.ErrForbidden, "%s needs the role %s, and the team roles of `%s` do not allow it",
			op.describe(), op.RequiredRole(), actor.Name)
	}
	return errcode.New(errcode.ErrForbidden, "%s needs the role %s, and `%s` has the role %s",
		op.describe(), op.RequiredRole(), actor.Name, actor.Role)
}

func newResourceError(actor Actor, op Operation, resource Resource) error {
	return errcode.New(errcode.ErrForbidden, "%s needs the role %s in a team that owns the %s `%s`, which `%s` does not have",
		op.describe(), op.RequiredRole(), resource.Kind, resource.Name, actor.Name)
}
