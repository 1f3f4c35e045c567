// Package request declares the requests that the scheduling process accepts, and their replies.
//
// Each request and reply is plain data with a JSON form, so that it can be applied in this process or sent to another.
// A request that fails with a code of package errcode has changed nothing.
//
// A request is declared in one place: a struct that embeds withReply, a call of register, and a Declare method. The
// controller registers one handler for it.
package request

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"dagc/runtime/auth"
)

// Request is any of this package's requests.
type Request interface {
	// Declare returns the properties of the request. Its Kind must not depend on the request's fields.
	Declare() Declaration
	newReply() any
}

// Declaration contains all that routing, authorization and auditing need to know about a request.
type Declaration struct {
	// Kind is the wire name, which must not change between releases.
	Kind string
	// IsReadOnly is true if the request changes nothing, and so needs no lock without a server.
	IsReadOnly bool
	// Operation determines the role that the sender needs.
	Operation auth.Operation
	// AuditTargets contains one target for each audit entry to write. It must omit params, notes and posted data,
	// which may contain secrets.
	AuditTargets []auth.Target
	// Resources contains everything that the request reads or changes, unless that is the dags of AuditTargets.
	Resources []auth.Resource
}

// ListResources returns the resources on which the sender needs the role of Operation. It returns nil, which stands
// for the whole server, if the declaration does not identify them.
func (d Declaration) ListResources() (resources []auth.Resource) {
	if d.Resources != nil {
		return d.Resources
	}
	for _, target := range d.AuditTargets {
		if target.DagID == "" {
			return nil
		}
		resources = append(resources, auth.Resource{Kind: auth.DagResource, Name: target.DagID})
	}
	return resources
}

// withResources returns d with the resources of this kind that are called names.
func (d Declaration) withResources(kind auth.ResourceKind, names ...string) Declaration {
	d.Resources = make([]auth.Resource, len(names))
	for i, name := range names {
		d.Resources[i] = auth.Resource{Kind: kind, Name: name}
	}
	return d
}

func newAudited(kind string, operation auth.Operation, targets ...auth.Target) Declaration {
	return Declaration{Kind: kind, Operation: operation, AuditTargets: targets}
}

// Typed is a request whose reply is an R.
type Typed[R any] interface {
	Request
	zeroReply() R
}

// withReply is embedded in a request to declare its reply type R.
type withReply[R any] struct{}

func (withReply[R]) zeroReply() (r R) { return r }
func (withReply[R]) newReply() any    { return new(R) }

// Done is the empty reply.
type Done struct{}

// Dispatcher applies requests, or forwards them to a process that does. reply is a pointer to a value of the request's
// reply type.
type Dispatcher interface {
	Dispatch(ctx context.Context, actor string, req Request) (reply any, err error)
}

// DispatchFunc is a function that is a Dispatcher.
type DispatchFunc func(ctx context.Context, actor string, req Request) (reply any, err error)

// Dispatch implements Dispatcher.
func (f DispatchFunc) Dispatch(ctx context.Context, actor string, req Request) (any, error) {
	return f(ctx, actor, req)
}

// Actor returns the actor of ctx, with name as its name unless name is empty.
func Actor(ctx context.Context, name string) auth.Actor {
	actor := auth.ActorFromContext(ctx)
	actor.Name = cmp.Or(name, actor.Name)
	return actor
}

// Do dispatches req on behalf of Actor(ctx, actor), and returns once its effects and audit entries are committed.
func Do[R any](ctx context.Context, d Dispatcher, actor string, req Typed[R]) (R, error) {
	reply, err := d.Dispatch(ctx, actor, req)
	if err != nil {
		return req.zeroReply(), err
	}
	return *reply.(*R), nil
}

// Kind returns the wire name of req, such as "Trigger".
func Kind(req Request) string { return req.Declare().Kind }

// IsReadOnly reports whether req changes nothing.
func IsReadOnly(req Request) bool { return req.Declare().IsReadOnly }

// decoders maps each wire name to the function that decodes an Envelope.Body of that kind.
var decoders = map[string]func(body []byte) (Request, error){}

// register adds R to decoders. It has a result so that it can be called next to the declaration of R.
func register[R Request]() struct{} {
	var zero R
	kind := Kind(zero)
	if decoders[kind] != nil {
		panic("duplicate request kind " + kind)
	}
	decoders[kind] = func(body []byte) (Request, error) {
		var req R
		err := json.Unmarshal(body, &req)
		return req, err
	}
	return struct{}{}
}

// ListKinds returns the wire names of all requests, sorted.
func ListKinds() []string { return slices.Sorted(maps.Keys(decoders)) }
