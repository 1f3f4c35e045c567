package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/connprobe"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
)

// ConnectionChecker tests connections from this machine.
type ConnectionChecker struct{ svc *Service }

// Connections returns the tests of connections. Vault has the connections themselves.
func (s *Service) Connections() ConnectionChecker { return ConnectionChecker{s} }

// SetActions sets the actions whose `sql` logs in to databases. It must be called before any check.
func (c ConnectionChecker) SetActions(actions *action.Registry) {
	c.svc.sqlAction = actions.Lookup("sql")
}

// ConnectionCheck is the result of a test of a connection.
type ConnectionCheck struct {
	IsSuccess bool
	// Message says what was tested, or why it failed. Its secrets are masked.
	Message string
}

// CheckStored is Check for the connection that a task would receive under name.
func (c ConnectionChecker) CheckStored(ctx context.Context, name string) (ConnectionCheck, error) {
	if err := auth.AuthorizeName(ctx, auth.TestConnection, auth.ConnectionResource, name); err != nil {
		return ConnectionCheck{}, err
	}
	connection, err := c.svc.vault.Connections().Get(ctx, name)
	if err != nil {
		return ConnectionCheck{}, err
	}
	return c.Check(ctx, name, connection)
}

// Check opens connection, which need not be stored, and records that in the audit log. A connection that fails is a
// result, not an error.
func (c ConnectionChecker) Check(ctx context.Context, name string, connection conn.Connection) (ConnectionCheck, error) {
	const op = auth.TestConnection
	if err := auth.AuthorizeName(ctx, op, auth.ConnectionResource, name); err != nil {
		return ConnectionCheck{}, err
	}
	err := auth.WriteAudited(auth.WithAuthorized(ctx, op), c.svc.store, op, &auth.Target{Name: name}, func(*store.Tx) error { return nil })
	if err != nil {
		return ConnectionCheck{}, err
	}
	probe := connprobe.Probe{Name: name, Connection: connection, SQLAction: c.svc.sqlAction, Try: &action.Try{
		Task: &ir.Task{}, Conns: map[string]conn.Connection{name: connection}, Log: io.Discard, Location: time.UTC, Context: &eval.Context{},
	}}
	description, err := probe.Connect(ctx)
	switch {
	case errors.As(err, new(connprobe.NotTriedError)):
		return ConnectionCheck{Message: fmt.Sprintf("the connection `%s` was not tested: %v", name, err)}, nil
	case err != nil:
		return ConnectionCheck{Message: fmt.Sprintf("the connection `%s` failed: %s", name, probe.Mask(err.Error()))}, nil
	default:
		return ConnectionCheck{IsSuccess: true, Message: description}, nil
	}
}
