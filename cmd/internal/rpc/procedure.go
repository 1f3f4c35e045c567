// Package rpc declares the service calls that the commands make, and runs each in this process or on a server.
//
// A command is written once, against a Client. A local client calls a procedure's handler directly. A remote client
// posts the input to NewHandler, which calls the same handler as the actor of the bearer token, so the service applies
// that actor's role and teams. A handler therefore takes only identifiers, never a record that the client has read, and
// returns no stored secret to a remote actor.
//
// The protocol is private to dagc. Other programs use the REST API.
package rpc

import (
	"context"
	jsonv2 "encoding/json/v2"
	"maps"
	"slices"

	"dagc/runtime/errcode"
	"dagc/runtime/service"
)

// None is the input or the output of a procedure that has none.
type None struct{}

// Stream is a service call that yields any number of items.
type Stream[In, Item any] struct {
	name   string
	handle func(ctx context.Context, svc *service.Service, in In, send func(Item) error) error
}

// Procedure is a service call with one result.
type Procedure[In, Out any] struct{ stream Stream[In, Out] }

// wireHandler is the handler of a Stream, with its input as JSON.
type wireHandler func(ctx context.Context, svc *service.Service, body []byte, send func(item any) error) error

// wireHandlers contains every Stream and Procedure, by name.
var wireHandlers = map[string]wireHandler{}

// ListNames returns the sorted names of the calls that a server accepts.
func ListNames() []string { return slices.Sorted(maps.Keys(wireHandlers)) }

func defineStream[In, Item any](
	name string, handle func(context.Context, *service.Service, In, func(Item) error) error,
) Stream[In, Item] {
	wireHandlers[name] = func(ctx context.Context, svc *service.Service, body []byte, send func(any) error) error {
		var in In
		// Ignoring a newer client's filter would give a wrong result.
		if err := jsonv2.Unmarshal(body, &in, getWireOptions(), jsonv2.RejectUnknownMembers(true)); err != nil {
			return errcode.New(errcode.ErrInvalid, "the server cannot decode the input of %s; %s: %v", name, versionHint, err)
		}
		return handle(ctx, svc, in, func(item Item) error { return send(&item) })
	}
	return Stream[In, Item]{name, handle}
}

func defineProcedure[In, Out any](name string, handle func(context.Context, *service.Service, In) (Out, error)) Procedure[In, Out] {
	return Procedure[In, Out]{defineStream(name, func(ctx context.Context, svc *service.Service, in In, send func(Out) error) error {
		out, err := handle(ctx, svc, in)
		if err != nil {
			return err
		}
		return send(out)
	})}
}

// defineMethod defines a procedure that calls method on the part of the service that getReceiver returns.
func defineMethod[Receiver, In, Out any](
	name string, getReceiver func(*service.Service) Receiver, method func(Receiver, context.Context, In) (Out, error),
) Procedure[In, Out] {
	return defineProcedure(name, func(ctx context.Context, svc *service.Service, in In) (Out, error) {
		return method(getReceiver(svc), ctx, in)
	})
}

// defineGetter is defineMethod for a method without an input.
func defineGetter[Receiver, Out any](
	name string, getReceiver func(*service.Service) Receiver, method func(Receiver, context.Context) (Out, error),
) Procedure[None, Out] {
	return defineProcedure(name, func(ctx context.Context, svc *service.Service, _ None) (Out, error) {
		return method(getReceiver(svc), ctx)
	})
}

// defineDeleter is defineMethod for a method that deletes the object with a name or an id.
func defineDeleter[Receiver any](
	name string, getReceiver func(*service.Service) Receiver, method func(Receiver, context.Context, string) error,
) Procedure[string, None] {
	return defineProcedure(name, func(ctx context.Context, svc *service.Service, id string) (None, error) {
		return None{}, method(getReceiver(svc), ctx, id)
	})
}

func getService(svc *service.Service) *service.Service { return svc }
