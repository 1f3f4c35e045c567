package vault

import (
	"context"
	"errors"

	"dagc/runtime/errcode"
	"dagc/spec/ir"
	"dagc/stdlib/conn"
)

// Values contains the entries that an ir.Needs names. An undefined name is absent, and an empty map is nil.
type Values struct {
	Vars    map[string]string
	Secrets map[string]string
	Conns   map[string]conn.Connection
}

// Lookup finds the variables, secrets and connections in needs, in the environment, the secret store and then the
// database. It does no I/O if needs is empty.
// It resolves them for a task, and so checks no role; an entry of a team is
// errcode.ErrForbidden unless auth.WithDag names a dag of that team.
func (v *Vault) Lookup(ctx context.Context, needs ir.Needs) (values Values, err error) {
	if len(needs.Vars)+len(needs.Secrets)+len(needs.Conns) == 0 {
		return values, nil
	}
	if err := v.authorizeNeeds(ctx, needs); err != nil {
		return values, err
	}
	if values.Vars, err = resolveEntries(ctx, v.Variables(), needs.Vars, func(v Variable) string { return v.Value }); err != nil {
		return values, err
	}
	if values.Secrets, err = resolveEntries(ctx, v.Secrets(), needs.Secrets, identity); err != nil {
		return values, err
	}
	values.Conns, err = resolveEntries(ctx, v.Connections(), needs.Conns, identity)
	return values, err
}

func identity[T any](entry T) T { return entry }

func resolveEntries[T, U any](ctx context.Context, collection Collection[T], names []string, convert func(T) U) (values map[string]U, _ error) {
	for _, name := range names {
		entry, err := collection.resolveEntry(ctx, name)
		if errors.Is(err, errcode.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		if values == nil {
			values = map[string]U{}
		}
		values[name] = convert(entry)
	}
	return values, nil
}
