package vault

import (
	"cmp"
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// SetPolicy sets the teams that own the entries. It must be called before any other use of v.
func (v *Vault) SetPolicy(policy *auth.Policy) { v.policy = policy }

// authorizeNeeds returns an error if needs names an entry of a team other than that of auth.DagFromContext.
func (v *Vault) authorizeNeeds(ctx context.Context, needs ir.Needs) error {
	access, err := v.policy.GetDagAccess(ctx, v.store, auth.DagFromContext(ctx))
	return cmp.Or(err,
		access.AuthorizeNames(auth.VariableResource, needs.Vars...),
		access.AuthorizeNames(auth.SecretResource, needs.Secrets...),
		access.AuthorizeNames(auth.ConnectionResource, needs.Conns...))
}

func (c Collection[T]) authorizeName(ctx context.Context, op auth.Operation, name string) error {
	return auth.AuthorizeName(ctx, op, auth.ResourceKind(c.kind), name)
}

// writeAudited is auth.WriteAudited for a change of the entries called names.
func (c Collection[T]) writeAudited(ctx context.Context, op auth.Operation, names []string, target *auth.Target, change func(*store.Tx) error) error {
	err := auth.AuthorizeAny(ctx, op)
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.authorizeName(ctx, op, names[i])
	}
	if err != nil {
		return err
	}
	return auth.WriteAudited(auth.WithAuthorized(ctx, op), c.vault.store, op, target, change)
}
