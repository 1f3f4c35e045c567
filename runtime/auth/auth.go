// Package auth implements authentication, authorization and the audit log.
//
// It resolves a password, an API token or a session cookie to an Actor, which is then passed in a context. A context
// without an Actor represents the owner of the state directory at the command line, who is an admin. One table,
// requiredRoles, gives the role of each Operation, and the function that performs an operation calls Authorize. A
// change and its audit entry are written in one transaction.
//
// A Policy adds teams, whose members have a role on the team's dags and named resources only. Actor.GetScope decides
// which teams an operation covers; whatever does not consult it needs a server-wide role.
//
// Users, tokens and sessions are in the store, so servers that share it see a change immediately. Only hashes of
// passwords and tokens are stored.
package auth

import (
	"context"
	"net/netip"
	"os"
	"os/user"
	"strconv"

	"dagc/runtime/store"
)

// Auth manages the users, tokens and audit log of one store. It is safe for concurrent use.
type Auth struct {
	tokens       tokenLookup
	store        *store.Store
	policy       *Policy
	oidc         *OIDC
	loginLimiter rateLimiter
	// hashSemaphore allows one password verification at a time, so that logins cannot starve tasks of CPU.
	hashSemaphore chan struct{}
}

// New returns the Auth of s. It does no I/O.
func New(s *store.Store) *Auth {
	return &Auth{store: s, loginLimiter: rateLimiter{windows: map[netip.Addr]*failureCounts{}}, hashSemaphore: make(chan struct{}, 1)}
}

// SetPolicy sets the teams and the group mappings. It must be called before any other use of a.
func (a *Auth) SetPolicy(policy *Policy) { a.policy = policy }

// Via is the interface through which a request arrived.
type Via string

// The interfaces.
const (
	CLI Via = "cli"
	API Via = "api"
	UI  Via = "ui"
	// Task is a running try, whose Actor is named after its task instance.
	Task Via = "task"
	// Git is a commit that a server has found in its repository.
	Git Via = "git"
)

// Actor is the user who makes a request.
type Actor struct {
	Name string
	// Role is the server-wide role.
	Role Role
	Via  Via
	// Address is the client's IP address, for a request over the network.
	Address string
	// membership is nil for an actor without a team.
	membership *membership
	isOIDC     bool
}

// newLocalActor returns the actor of the local user called name, with the user's roles in teams.
func (a *Auth) newLocalActor(name string, role Role, via Via, address string) Actor {
	membership := a.policy.newMembership(func(team *Team) Role { return team.Users[name] })
	return Actor{Name: name, Role: role, Via: via, Address: address, membership: membership}
}

type actorKey struct{}

// WithActor returns a context whose operations are authorized and audited as actor, and whose store queries
// return only the rows that actor may read.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return store.WithScope(context.WithValue(ctx, actorKey{}, actor), actor.GetScope(Read))
}

// ActorFromContext returns the actor of a context, or else the user of this process.
func ActorFromContext(ctx context.Context) Actor {
	if actor, ok := ctx.Value(actorKey{}).(Actor); ok {
		return actor
	}
	name := "uid " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	return Actor{Name: name, Role: Admin, Via: CLI}
}
