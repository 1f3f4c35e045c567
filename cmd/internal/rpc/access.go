package rpc

import (
	"context"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// UserInput is a user to create, or the change of one, in which an empty field is unchanged.
type UserInput struct {
	Name     string
	Role     auth.Role
	Password string
}

// TokenInput is an API token to create. A zero Lifetime never ends.
type TokenInput struct {
	User, Name string
	Lifetime   time.Duration
}

// The calls on users, credentials and the audit log. Each calls the service's method of the same name.
var (
	ListUsers  = defineGetter("ListUsers", (*service.Service).Auth, (*auth.Auth).ListUsers)
	CreateUser = defineProcedure("CreateUser", func(ctx context.Context, svc *service.Service, in UserInput) (auth.User, error) {
		return svc.Auth().CreateUser(ctx, in.Name, in.Role, in.Password)
	})
	UpdateUser = defineProcedure("UpdateUser", func(ctx context.Context, svc *service.Service, in UserInput) (auth.User, error) {
		return svc.Auth().UpdateUser(ctx, in.Name, auth.UserChange{Role: in.Role, Password: in.Password})
	})
	DeleteUser = defineDeleter("DeleteUser", (*service.Service).Auth, (*auth.Auth).DeleteUser)

	// ListTokens returns the tokens of every user to an admin, and their own to anyone else.
	ListTokens = defineProcedure("ListTokens", func(ctx context.Context, svc *service.Service, _ None) ([]auth.Token, error) {
		if actor := auth.ActorFromContext(ctx); !actor.IsAllowed(auth.ReadUsers) {
			return svc.Auth().ListTokens(ctx, actor.Name)
		}
		return svc.Auth().ListTokens(ctx, "")
	})
	CreateToken = defineProcedure("CreateToken", func(ctx context.Context, svc *service.Service, in TokenInput) (auth.Token, error) {
		return svc.Auth().CreateToken(ctx, in.User, in.Name, in.Lifetime)
	})
	RevokeToken = defineDeleter("RevokeToken", (*service.Service).Auth, (*auth.Auth).RevokeToken)

	ListJoinTokens  = defineGetter("ListJoinTokens", (*service.Service).Auth, (*auth.Auth).ListJoinTokens)
	CreateJoinToken = defineMethod("CreateJoinToken", (*service.Service).Auth, (*auth.Auth).CreateJoinToken)
	RevokeJoinToken = defineDeleter("RevokeJoinToken", (*service.Service).Auth, (*auth.Auth).RevokeJoinToken)

	ListWebhooks  = defineGetter("ListWebhooks", (*service.Service).Webhooks, service.Webhooks.ListWebhooks)
	CreateWebhook = defineProcedure("CreateWebhook", func(ctx context.Context, svc *service.Service, webhook store.Webhook) (string, error) {
		return svc.Webhooks().CreateWebhook(ctx, &webhook)
	})
	DeleteWebhook = defineDeleter("DeleteWebhook", (*service.Service).Webhooks, service.Webhooks.DeleteWebhook)

	ListAuditEntries = defineMethod("ListAuditEntries", (*service.Service).Auth, (*auth.Auth).ListAuditEntries)
)
