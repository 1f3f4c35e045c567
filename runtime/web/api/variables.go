package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/runtime/vault"
)

// variableHandlers implements the routes for variables.
type variableHandlers struct{ *API }

func (a variableHandlers) addVariableRoutes() {
	const itemPath = "/variables/{variable_key}"
	collection := a.svc.Vault().Variables()
	a.addFilteredRoute(newRoute("GET", "/variables", "get_variables", auth.ReadSettings), func(ctx context.Context, in *Listing, conditions store.Conditions) (variableCollectionResponse, error) {
		page, total, err := listVaultEntries(ctx, collection, *in, conditions, "key", a.describeVariable)
		return variableCollectionResponse{page, total}, err
	}, matchPatterns("variable_key", "name"))
	a.addJSONRoute(newRoute("GET", itemPath, "get_variable", auth.ReadSettings), func(ctx context.Context, in *VariablePath) (variableResponse, error) {
		variable, err := collection.GetStored(ctx, in.Key)
		return a.describeVariable(in.Key, variable), err
	})
	a.addJSONRoute(newRoute("POST", "/variables", "post_variable", auth.SetVariable).withCreatedStatus(), func(ctx context.Context, in *struct{ Body variableBody }) (variableResponse, error) {
		return a.putVariable(ctx, &in.Body, vault.Fail)
	})
	a.addJSONRoute(newRoute("PATCH", itemPath, "patch_variable", auth.SetVariable), a.patchVariable)
	a.addNoContentRoute(newRoute("DELETE", itemPath, "delete_variable", auth.DeleteVariable), func(ctx context.Context, in *VariablePath) error {
		return collection.Delete(ctx, in.Key)
	})
}

// listVaultEntries returns a page of collection's entries. nameField is the response field that contains an
// entry's name.
func listVaultEntries[T, R any](ctx context.Context, collection vault.Collection[T], l Listing, conditions store.Conditions, nameField string, describe func(string, T) R) ([]R, Total, error) {
	entries, err := collection.ListEntries(ctx)
	if err != nil {
		return nil, Total{}, err
	}
	names := filterByName(slices.Sorted(maps.Keys(entries)), conditions, func(name string) string { return name })
	names, total, err := sortAndPaginate(names, l, comparisons[string]{"id": strings.Compare, nameField: strings.Compare})
	return mapSlice(names, func(name string) R { return describe(name, entries[name]) }), total, err
}

// VariablePath names a variable.
type VariablePath struct {
	Key string `path:"variable_key"`
}

type variableBody struct {
	TeamField
	Key         string           `json:"key" minLength:"1" maxLength:"250"`
	Value       json.RawMessage  `json:"value"`
	Description optional[string] `json:"description,omitzero"`
}

type variableResponse struct {
	Key         string  `json:"key"`
	Value       string  `json:"value" doc:"*** if it is or holds a secret."`
	Description *string `json:"description"`
	IsEncrypted bool    `json:"is_encrypted"`
	Team        *string `json:"team_name"`
}

type variableCollectionResponse struct {
	Variables []variableResponse `json:"variables"`
	Total
}

func (a variableHandlers) describeVariable(key string, v vault.Variable) variableResponse {
	return variableResponse{key, v.Redacted(key).Value, nilIfZero(v.Description), true, a.findTeam(auth.VariableResource, key)}
}

func (a variableHandlers) patchVariable(ctx context.Context, in *struct {
	VariablePath
	Mask
	Body variableBody
}) (variableResponse, error) {
	if in.Body.Key != in.Key {
		return variableResponse{}, newProblem(http.StatusBadRequest, "key: it differs from the one in the path")
	}
	return a.updateVariable(ctx, &in.Body, in.Mask)
}

func (a variableHandlers) putVariable(ctx context.Context, b *variableBody, onConflict vault.OnConflict) (variableResponse, error) {
	if err := a.validateTeam(ctx, b.TeamField, auth.VariableResource, b.Key); err != nil {
		return variableResponse{}, err
	}
	collection := a.svc.Vault().Variables()
	variable, err := getOverwritten(ctx, collection, b.Key, onConflict)
	if err != nil {
		return variableResponse{}, err
	}
	variable.SetFromRedacted(b.Key, b.text())
	variable.Description = b.Description.value
	_, err = collection.Put(ctx, map[string]vault.Variable{b.Key: variable}, onConflict)
	return a.describeVariable(b.Key, variable), err
}

// getOverwritten returns the stored entry that a Put of name with onConflict would replace, or the zero entry. Its
// secrets replace those that the new entry has masked, so that importing an export loses none.
func getOverwritten[T any](ctx context.Context, collection vault.Collection[T], name string, onConflict vault.OnConflict) (entry T, err error) {
	if onConflict == vault.Overwrite {
		entry, err = collection.GetStored(ctx, name)
	}
	if errors.Is(err, errcode.ErrNotFound) {
		return entry, nil
	}
	return entry, err
}

func (a variableHandlers) updateVariable(ctx context.Context, b *variableBody, mask Mask) (variableResponse, error) {
	err := cmp.Or(mask.validateFields("key", "value", "description"), a.validateTeam(ctx, b.TeamField, auth.VariableResource, b.Key))
	if err != nil {
		return variableResponse{}, err
	}
	variable, err := a.svc.Vault().Variables().Update(ctx, b.Key, func(v *vault.Variable) {
		if mask.includesField("value") {
			v.SetFromRedacted(b.Key, b.text())
		}
		mask.patchField("description", b.Description, &v.Description)
	})
	return a.describeVariable(b.Key, variable), err
}

func (b *variableBody) text() string {
	text := string(b.Value)
	_ = json.Unmarshal(b.Value, &text) // Anything but a string is kept as JSON.
	return text
}
