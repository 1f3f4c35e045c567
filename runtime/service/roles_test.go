package service_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/vault"
	"dagc/spec/ir"
)

func getError[T any](_ T, err error) error { return err }

// No HTTP route is involved, so each operation must check the role itself.
func TestOperations_CheckRoleOfActor(t *testing.T) {
	t.Parallel()
	svc := must(service.Open(t.Context(), must(home.At(t.TempDir()))))
	defer svc.Close()
	variables := svc.Vault().Variables()
	must(variables.Put(t.Context(), map[string]vault.Variable{"v": {}}, vault.Fail))
	for name, c := range map[string]struct {
		minRole auth.Role
		perform func(ctx context.Context) error
	}{
		"Lookup": {auth.Viewer, func(ctx context.Context) error {
			return getError(svc.Vault().Lookup(ctx, ir.Needs{Vars: []string{"v"}}))
		}},
		"SetPool": {auth.Operator, func(ctx context.Context) error {
			return getError(request.Do(ctx, svc, "", request.SetPool{Name: "p", Slots: new(1)}))
		}},
		"Get":            {auth.Operator, func(ctx context.Context) error { return getError(variables.Get(ctx, "v")) }},
		"GetStored":      {auth.Operator, func(ctx context.Context) error { return getError(variables.GetStored(ctx, "v")) }},
		"ListNames":      {auth.Operator, func(ctx context.Context) error { return getError(variables.ListNames(ctx)) }},
		"ListEntries":    {auth.Operator, func(ctx context.Context) error { return getError(variables.ListEntries(ctx)) }},
		"ListJoinTokens": {auth.Admin, func(ctx context.Context) error { return getError(svc.Auth().ListJoinTokens(ctx)) }},
		"Backup": {auth.Admin, func(ctx context.Context) error {
			return svc.Database().Backup(ctx, filepath.Join(t.TempDir(), "backup"))
		}},
	} {
		var expected error = errcode.ErrForbidden
		for _, role := range auth.Roles() {
			if role == c.minRole {
				expected = nil
			}
			ctx := auth.WithActor(t.Context(), auth.Actor{Name: "ada", Role: role})
			if actual := c.perform(ctx); !errors.Is(actual, expected) {
				t.Errorf("%s as %s returned %v, expected %v", name, role, actual, expected)
			}
		}
	}
}
