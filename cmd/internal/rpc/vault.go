package rpc

import (
	"context"
	"os"

	"dagc/runtime/auth"
	"dagc/runtime/service"
	"dagc/runtime/vault"
	"dagc/stdlib/conn"
)

// Collection contains the procedures that variables, connections and secrets have in common. None returns a value.
type Collection[T any] struct {
	ListNames Procedure[None, []string]
	Put       Procedure[PutInput[T], PutResult]
	Delete    Procedure[string, None]
}

// PutInput contains the entries to store, by name.
type PutInput[T any] struct {
	Entries    map[string]T
	OnConflict vault.OnConflict
}

// PutResult describes the entries of a PutInput that do not take effect.
type PutResult struct {
	SkippedNames []string
	// Overrides contains, by entry name, the environment variable of the service's process that overrides the entry.
	Overrides map[string]string
}

// The collections of the vault.
var (
	Variables   = defineCollection("Variable", (*vault.Vault).Variables)
	Connections = defineCollection("Connection", (*vault.Vault).Connections)
	Secrets     = defineCollection("Secret", (*vault.Vault).Secrets)
)

func defineCollection[T any](noun string, selectCollection func(*vault.Vault) vault.Collection[T]) Collection[T] {
	getCollection := func(svc *service.Service) vault.Collection[T] { return selectCollection(svc.Vault()) }
	return Collection[T]{
		ListNames: defineGetter("List"+noun+"Names", getCollection, vault.Collection[T].ListNames),
		Delete:    defineDeleter("Delete"+noun, getCollection, vault.Collection[T].Delete),
		Put: defineProcedure("Put"+noun+"s", func(ctx context.Context, svc *service.Service, in PutInput[T]) (PutResult, error) {
			return putEntries(ctx, getCollection(svc), in)
		}),
	}
}

func putEntries[T any](ctx context.Context, collection vault.Collection[T], in PutInput[T]) (PutResult, error) {
	skippedNames, err := collection.Put(ctx, in.Entries, in.OnConflict)
	result := PutResult{skippedNames, map[string]string{}}
	for name := range in.Entries {
		if _, isOverridden := os.LookupEnv(collection.EnvName(name)); isOverridden {
			result.Overrides[name] = collection.EnvName(name)
		}
	}
	return result, err
}

// Variable is a variable as the actor may read it.
type Variable struct {
	vault.Variable
	// IsSecret is true if the value must not be printed. A remote actor then gets conn.Placeholder as the value.
	IsSecret bool
}

func describeVariable(ctx context.Context, name string, variable vault.Variable) Variable {
	isSecret := variable.IsSensitive(name)
	if auth.ActorFromContext(ctx).Via == auth.CLI {
		return Variable{variable, isSecret}
	}
	redacted := variable.Redacted(name)
	return Variable{redacted, isSecret || redacted.Value != variable.Value}
}

func redactConnection(_ context.Context, _ string, connection conn.Connection) conn.Connection {
	return connection.Redacted()
}

// The procedures that read values. A Get resolves a name as a task does, and a List returns the stored entries.
//
//nolint:revive // One call defines each pair.
var (
	GetVariable, ListVariables     = defineReaders("Variable", (*vault.Vault).Variables, describeVariable)
	GetConnection, ListConnections = defineReaders("Connection", (*vault.Vault).Connections, redactConnection)
)

func defineReaders[T, View any](
	noun string, selectCollection func(*vault.Vault) vault.Collection[T], redact func(context.Context, string, T) View,
) (Procedure[string, View], Procedure[None, map[string]View]) {
	getEntry := func(ctx context.Context, svc *service.Service, name string) (View, error) {
		entry, err := selectCollection(svc.Vault()).Get(ctx, name)
		return redact(ctx, name, entry), err
	}
	listEntries := func(ctx context.Context, svc *service.Service, _ None) (map[string]View, error) {
		entries, err := selectCollection(svc.Vault()).ListEntries(ctx)
		views := make(map[string]View, len(entries))
		for name, entry := range entries {
			views[name] = redact(ctx, name, entry)
		}
		return views, err
	}
	return defineProcedure("Get"+noun, getEntry), defineProcedure("List"+noun+"s", listEntries)
}
