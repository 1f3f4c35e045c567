package api

import (
	"context"

	"dagc/runtime/auth"
)

// TeamField is the team of a connection, a variable or a pool in a request body.
type TeamField struct {
	Team string `json:"team_name,omitempty" doc:"Only the team that owns the name in the server's access file."`
}

// findTeam returns the team that owns the resource of this kind and name, or nil.
func (a *API) findTeam(kind auth.ResourceKind, name string) *string {
	return nilIfZero(a.svc.Auth().FindNameOwner(kind, name))
}

// validateTeam rejects a team that does not own name, since only the access file assigns names to teams. Its result
// does not depend on the owner unless the actor in ctx can read name.
func (a *API) validateTeam(ctx context.Context, field TeamField, kind auth.ResourceKind, name string) error {
	if field.Team == "" {
		return nil
	}
	if err := auth.AuthorizeName(ctx, auth.Read, kind, name); err != nil {
		return err
	}
	if field.Team != a.svc.Auth().FindNameOwner(kind, name) {
		return newValidationError("body.team_name", "the server's access file does not give this name to that team")
	}
	return nil
}
