package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

// maxLoginBytes limits the only body that an unauthenticated client may send.
const maxLoginBytes = 4 << 10

// userHandlers implements the routes for users, tokens and the audit log.
type userHandlers struct{ *API }

func (a userHandlers) addUserRoutes() {
	users := a.svc.Auth()
	a.addJSONRoute(route{
		id: "create_token", pattern: "POST /auth/token", operation: noAuthRequired, status: http.StatusCreated, middleware: normalizeLoginBody,
	}, a.logIn)
	a.addJSONRoute(route{
		id: "create_token_cli", pattern: "POST /auth/token/cli", operation: noAuthRequired, status: http.StatusCreated, middleware: normalizeLoginBody,
	}, a.logIn)
	a.addJSONRoute(newRoute("GET", "/users", "get_users", auth.ReadUsers), func(ctx context.Context, in *struct{ Paging }) (userCollection, error) {
		items, err := users.ListUsers(ctx)
		return userCollection{paginate(items, in.Paging), Total{len(items)}}, err
	})
	a.addJSONRoute(newRoute("POST", "/users", "post_user", auth.CreateUser).withCreatedStatus(), func(ctx context.Context, in *struct{ Body userBody }) (auth.User, error) {
		return users.CreateUser(ctx, in.Body.Username, in.Body.Role, in.Body.Password)
	})
	a.addJSONRoute(newRoute("PATCH", "/users/{username}", "patch_user", auth.UpdateUser), func(ctx context.Context, in *struct {
		UserPath
		Body userPatchBody
	}) (auth.User, error) {
		return users.UpdateUser(ctx, in.Name, auth.UserChange{Role: in.Body.Role, Password: in.Body.Password})
	})
	a.addNoContentRoute(newRoute("DELETE", "/users/{username}", "delete_user", auth.DeleteUser), func(ctx context.Context, in *UserPath) error {
		return users.DeleteUser(ctx, in.Name)
	})
	a.addNoContentRoute(newRoute("PUT", "/password", "change_password", auth.ChangePassword), func(ctx context.Context, in *struct{ Body passwordBody }) error {
		return users.ChangePassword(ctx, in.Body.Current, in.Body.Password)
	})
	a.addJSONRoute(newRoute("GET", "/tokens", "get_tokens", auth.Read), a.listTokens)
	a.addJSONRoute(newRoute("POST", "/tokens", "post_token", auth.CreateToken).withCreatedStatus(), a.createToken)
	a.addNoContentRoute(newRoute("DELETE", "/tokens/{token_id}", "delete_token", auth.RevokeToken), func(ctx context.Context, in *struct {
		ID string `path:"token_id"`
	}) error {
		return users.RevokeToken(ctx, in.ID)
	})
	a.addJSONRoute(newRoute("GET", "/audit", "get_audit", auth.ReadAudit), a.listAudit)
}

type loginBody struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

type loginRequest struct {
	remoteAddr string
	Body       loginBody
}

// Resolve records the client's address.
func (r *loginRequest) Resolve(c huma.Context) []error {
	r.remoteAddr = c.RemoteAddr()
	return nil
}

type loginResponse struct {
	AccessToken string `json:"access_token"`
}

func (a userHandlers) logIn(ctx context.Context, in *loginRequest) (loginResponse, error) {
	if in.Body.Username == "" || in.Body.Password == "" {
		return loginResponse{}, newProblem(http.StatusBadRequest, "username and password cannot be empty")
	}
	token, err := a.svc.Auth().LogIn(ctx, in.Body.Username, in.Body.Password, in.remoteAddr)
	return loginResponse{token}, err
}

// normalizeLoginBody limits the size of a login body, and converts a form, which Airflow also accepts, to
// JSON.
func normalizeLoginBody(c huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(c)
	r.Body = http.MaxBytesReader(nil, r.Body, maxLoginBytes)
	if strings.HasPrefix(c.Header("Content-Type"), "application/x-www-form-urlencoded") {
		text, readErr := io.ReadAll(r.Body)
		form, err := url.ParseQuery(string(text))
		if err = cmp.Or(readErr, err); err != nil {
			newValidationError("body", "it is not a form of at most 4 KiB").write(w)
			return
		}
		data, _ := json.Marshal(loginBody{form.Get("username"), form.Get("password")})
		r.Body = io.NopCloser(bytes.NewReader(data))
		r.Header.Set("Content-Type", "application/json")
	}
	next(c)
}

// UserPath names a user.
type UserPath struct {
	Name string `path:"username"`
}

type userBody struct {
	Username string    `json:"username"`
	Role     auth.Role `json:"role" enum:"viewer,operator,admin,none"`
	Password string    `json:"password"`
}

type userPatchBody struct {
	Role     auth.Role `json:"role,omitempty" enum:"viewer,operator,admin,none"`
	Password string    `json:"password,omitempty" minLength:"1"`
}

type passwordBody struct {
	Current  string `json:"current_password"`
	Password string `json:"password"`
}

type userCollection struct {
	Users []auth.User `json:"users"`
	Total
}

type tokenCollection struct {
	Tokens []auth.Token `json:"tokens"`
	Total
}

func (a userHandlers) listTokens(ctx context.Context, in *struct {
	Paging
	User string `query:"username" doc:"By default the caller. Others, or ~ for all, need the role admin."`
}) (tokenCollection, error) {
	items, err := a.svc.Auth().ListTokens(ctx, wildcardToEmpty(cmp.Or(in.User, auth.ActorFromContext(ctx).Name)))
	return tokenCollection{paginate(items, in.Paging), Total{len(items)}}, err
}

type tokenBody struct {
	Name    string    `json:"name"`
	User    string    `json:"username,omitempty" doc:"By default the caller. Others need the role admin."`
	Expires time.Time `json:"expires_at,omitzero"`
}

func (a userHandlers) createToken(ctx context.Context, in *struct{ Body tokenBody }) (auth.Token, error) {
	var lifetime time.Duration
	if !in.Body.Expires.IsZero() {
		lifetime = cmp.Or(time.Until(in.Body.Expires), -1)
	}
	return a.svc.Auth().CreateToken(ctx, cmp.Or(in.Body.User, auth.ActorFromContext(ctx).Name), in.Body.Name, lifetime)
}

type auditCollection struct {
	Audit []store.AuditEntry `json:"audit"`
	Total
}

func (a userHandlers) listAudit(ctx context.Context, in *struct {
	Paging
	User      string    `query:"user"`
	Via       string    `query:"via" enum:"cli,api,ui,task,git"`
	Operation string    `query:"operation"`
	DagID     string    `query:"dag_id"`
	RunID     string    `query:"run_id"`
	Since     time.Time `query:"at_gte"`
	Until     time.Time `query:"at_lte"`
}) (auditCollection, error) {
	listing, err := a.svc.Auth().ListAuditEntries(ctx, store.AuditFilter{
		User: in.User, Via: in.Via, Operation: in.Operation, DagID: in.DagID, RunID: in.RunID, At: store.TimeRange{From: in.Since, To: in.Until}, Page: in.toPage(),
	})
	return auditCollection{listing.Items, Total{listing.Total}}, err
}
