package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"dagc/runtime/auth"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/stdlib/conn"
)

// connectionHandlers implements the routes for connections.
type connectionHandlers struct{ *API }

func (a connectionHandlers) addConnectionRoutes() {
	const itemPath = "/connections/{connection_id}"
	collection := a.svc.Vault().Connections()
	a.addConnectionCheckRoutes()
	a.addFilteredRoute(newRoute("GET", "/connections", "get_connections", auth.ReadSettings), func(ctx context.Context, in *Listing, conditions store.Conditions) (connectionCollectionResponse, error) {
		page, total, err := listVaultEntries(ctx, collection, *in, conditions, "connection_id", a.describeConnection)
		return connectionCollectionResponse{page, total}, err
	}, matchPatterns("connection_id", "name"))
	a.addJSONRoute(newRoute("GET", itemPath, "get_connection", auth.ReadSettings), func(ctx context.Context, in *ConnectionPath) (connectionResponse, error) {
		c, err := collection.GetStored(ctx, in.ID)
		return a.describeConnection(in.ID, c), err
	})
	a.addJSONRoute(newRoute("POST", "/connections", "post_connection", auth.SetConnection).withCreatedStatus(), func(ctx context.Context, in *struct{ Body connectionBody }) (connectionResponse, error) {
		return a.putConnection(ctx, &in.Body, vault.Fail)
	})
	a.addJSONRoute(newRoute("PATCH", itemPath, "patch_connection", auth.SetConnection), a.patchConnection)
	a.addNoContentRoute(newRoute("DELETE", itemPath, "delete_connection", auth.DeleteConnection), func(ctx context.Context, in *ConnectionPath) error {
		return collection.Delete(ctx, in.ID)
	})
}

// ConnectionPath names a connection.
type ConnectionPath struct {
	ID string `path:"connection_id"`
}

type connectionBody struct {
	ID   string `json:"connection_id" pattern:"^[\\pL\\pN_.-]+$" maxLength:"200"`
	Type string `json:"conn_type"`
	ConnectionSettings
}

// ConnectionSettings contains the optional fields of a connection in a request body.
type ConnectionSettings struct {
	TeamField
	Description optional[string] `json:"description,omitzero"`
	Host        optional[string] `json:"host,omitzero"`
	Login       optional[string] `json:"login,omitzero"`
	Schema      optional[string] `json:"schema,omitzero"`
	Port        optional[int]    `json:"port,omitzero" minimum:"0" maximum:"65535"`
	Password    optional[string] `json:"password,omitzero"`
	Extra       optional[string] `json:"extra,omitzero" doc:"The text of a JSON object."`
}

type connectionResponse struct {
	ID          string  `json:"connection_id"`
	Type        string  `json:"conn_type"`
	Description *string `json:"description"`
	Host        *string `json:"host"`
	Login       *string `json:"login"`
	Schema      *string `json:"schema"`
	Port        *int    `json:"port"`
	Password    *string `json:"password" doc:"*** if there is one."`
	Extra       *string `json:"extra"`
	Team        *string `json:"team_name"`
}

type connectionCollectionResponse struct {
	Connections []connectionResponse `json:"connections"`
	Total
}

func (a connectionHandlers) describeConnection(id string, c conn.Connection) connectionResponse {
	c = c.Redacted()
	var extra []byte
	if len(c.Extra) > 0 {
		extra, _ = json.Marshal(c.Extra) // It was read from JSON.
	}
	return connectionResponse{
		id, c.Type, nilIfZero(c.Description), nilIfZero(c.Host), nilIfZero(c.Login), nilIfZero(c.Schema), nilIfZero(c.Port), nilIfZero(c.Password), nilIfZero(string(extra)),
		a.findTeam(auth.ConnectionResource, id),
	}
}

func (a connectionHandlers) patchConnection(ctx context.Context, in *struct {
	ConnectionPath
	Mask
	Body connectionBody
}) (connectionResponse, error) {
	if in.Body.ID != in.ID {
		return connectionResponse{}, newProblem(http.StatusBadRequest, "connection_id: it differs from the one in the path")
	}
	return a.updateConnection(ctx, &in.Body, in.Mask)
}

func (a connectionHandlers) updateConnection(ctx context.Context, b *connectionBody, mask Mask) (connectionResponse, error) {
	edit, err := b.buildUpdate(mask)
	err = cmp.Or(mask.validateFields("connection_id", "conn_type", "description", "host", "login", "schema", "port", "password", "extra"),
		err, a.validateTeam(ctx, b.TeamField, auth.ConnectionResource, b.ID))
	if err != nil {
		return connectionResponse{}, err
	}
	c, err := a.svc.Vault().Connections().Update(ctx, b.ID, edit)
	return a.describeConnection(b.ID, c), err
}

// buildConnection returns the connection that has only the fields of b.
func (a connectionHandlers) buildConnection(ctx context.Context, b *connectionBody) (c conn.Connection, _ error) {
	edit, err := b.buildUpdate(Mask{})
	if err = cmp.Or(err, a.validateTeam(ctx, b.TeamField, auth.ConnectionResource, b.ID)); err == nil {
		edit(&c)
	}
	return c, err
}

func (a connectionHandlers) putConnection(ctx context.Context, b *connectionBody, onConflict vault.OnConflict) (connectionResponse, error) {
	collection := a.svc.Vault().Connections()
	c, buildErr := a.buildConnection(ctx, b)
	stored, err := getOverwritten(ctx, collection, b.ID, onConflict)
	if err = cmp.Or(buildErr, err); err != nil {
		return connectionResponse{}, err
	}
	c = c.Unredacted(stored)
	_, err = collection.Put(ctx, map[string]conn.Connection{b.ID: c}, onConflict)
	return a.describeConnection(b.ID, c), err
}

// buildUpdate returns a function that applies the fields of b that mask includes to a connection.
func (b *connectionBody) buildUpdate(mask Mask) (func(*conn.Connection), error) {
	extra, err := conn.ParseExtra(b.Extra.value)
	if err != nil {
		return nil, newValidationError("body.extra", "it is not the text of a JSON object")
	}
	return func(c *conn.Connection) {
		stored := *c
		mask.patchField("conn_type", optional[string]{true, conn.NormalizeType(b.Type)}, &c.Type)
		mask.patchField("description", b.Description, &c.Description)
		mask.patchField("host", b.Host, &c.Host)
		mask.patchField("login", b.Login, &c.Login)
		mask.patchField("schema", b.Schema, &c.Schema)
		mask.patchField("port", b.Port, &c.Port)
		mask.patchField("password", b.Password, &c.Password)
		mask.patchField("extra", optional[conn.Extra]{b.Extra.present, extra}, &c.Extra)
		*c = c.Unredacted(stored)
	}, nil
}
