package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"dagc/runtime/errcode"
)

// bulkEntity is an unparsed entity of a bulk action.
type bulkEntity struct{ json.RawMessage }

func (bulkEntity) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "An object like the body of the single operation, or to delete also a name."}
}

type bulkAction struct {
	Action     string       `json:"action" enum:"create,update,delete"`
	Entities   []bulkEntity `json:"entities" maxItems:"10000"`
	OnExisting string       `json:"action_on_existence,omitempty" enum:"fail,skip,overwrite"`
	OnMissing  string       `json:"action_on_non_existence,omitempty" enum:"fail,skip"`
	UpdateMask []string     `json:"update_mask,omitempty"`
}

// BulkRequest is the input of a bulk operation.
type BulkRequest struct {
	Body struct {
		Actions []bulkAction `json:"actions" maxItems:"100"`
	}
}

type bulkError struct {
	Message string `json:"error"`
	Status  int    `json:"status_code"`
}

type bulkActionResponse struct {
	Success []string    `json:"success"`
	Errors  []bulkError `json:"errors"`
}

// bulkResponse contains the results by the kind of action.
type bulkResponse map[string]*bulkActionResponse

// bulkResource defines the bulk actions on entities of type E. An action whose function is nil is not supported.
type bulkResource[E any] struct {
	noun string
	// parseName returns the entity that a name stands for.
	parseName func(name string) E
	// getName returns the name under which an entity is reported.
	getName func(E) string
	// find returns a not-found error if the entity does not exist.
	find   func(context.Context, E) error
	create func(ctx context.Context, entity E, mayOverwrite bool) error
	update func(context.Context, E, Mask) error
	delete func(context.Context, E) error
}

// addBulkRoute adds a route whose body has actions on the resource that newResource returns for the request.
func (a *API) addBulkRoute[In, E any](r route, newResource func(*In) (*BulkRequest, bulkResource[E])) {
	getSchema := sync.OnceValues(func() (huma.Registry, *huma.Schema) {
		registry := a.newHumaAPI().OpenAPI().Components.Schemas
		return registry, registry.Schema(reflect.TypeFor[E](), true, "")
	})
	a.addJSONRoute(r, func(ctx context.Context, in *In) (bulkResponse, error) {
		registry, schema := getSchema()
		input, resource := newResource(in)
		actions := input.Body.Actions
		entities := make([][]E, len(actions))
		for i, action := range actions {
			for j, raw := range action.Entities {
				entity, err := resource.decodeEntity(registry, schema, raw.RawMessage, action.Action, fmt.Sprintf("body.actions.%d.entities.%d", i, j))
				if err != nil {
					return nil, err
				}
				entities[i] = append(entities[i], entity)
			}
		}
		response := bulkResponse{}
		for i, action := range actions {
			result := cmp.Or(response[action.Action], &bulkActionResponse{[]string{}, []bulkError{}})
			response[action.Action] = result
			if err := resource.applyAction(ctx, &action, entities[i], result); err != nil {
				p := a.toProblem(ctx, r.id, err)
				result.Errors = append(result.Errors, bulkError{p.Error(), p.status})
			}
		}
		return response, nil
	})
}

func (r *bulkResource[E]) decodeEntity(registry huma.Registry, schema *huma.Schema, data []byte, action, location string) (entity E, _ error) {
	var decoded any
	_ = json.Unmarshal(data, &decoded) // huma has parsed the body.
	if name, isName := decoded.(string); isName && action == "delete" {
		return r.parseName(name), nil
	}
	var result huma.ValidateResult
	path := huma.NewPathBuffer([]byte(location), len(location))
	huma.Validate(registry, schema, path, huma.ModeWriteToServer, decoded, &result)
	if len(result.Errors) > 0 {
		return entity, huma.NewError(http.StatusUnprocessableEntity, "", result.Errors...)
	}
	if json.Unmarshal(data, &entity) != nil {
		return entity, newValidationError(location, "a number is out of range")
	}
	return entity, nil
}

// applyAction appends the name of each entity that it has changed to result. It stops at the first error.
func (r *bulkResource[E]) applyAction(ctx context.Context, action *bulkAction, entities []E, result *bulkActionResponse) error {
	var change func(context.Context, E) error
	switch {
	case action.Action == "create" && r.create != nil:
		change = func(ctx context.Context, entity E) error {
			return r.create(ctx, entity, action.OnExisting == "overwrite")
		}
	case action.Action == "update":
		change = func(ctx context.Context, entity E) error { return r.update(ctx, entity, Mask{action.UpdateMask}) }
	case action.Action == "delete" && r.delete != nil:
		change = r.delete
	default:
		return newProblem(http.StatusMethodNotAllowed, "a bulk action cannot %s a %s", action.Action, r.noun)
	}
	selected, err := r.selectEntities(ctx, action, entities)
	if err != nil {
		return err
	}
	for _, entity := range selected {
		if err := change(ctx, entity); err != nil {
			return err
		}
		result.Success = append(result.Success, r.getName(entity))
	}
	return nil
}

// selectEntities returns the entities that action does not skip, or an error if it must fail for one of them.
func (r *bulkResource[E]) selectEntities(ctx context.Context, action *bulkAction, entities []E) (selected []E, _ error) {
	isCreate := action.Action == "create"
	for _, entity := range entities {
		switch err := r.find(ctx, entity); {
		case err != nil && !errors.Is(err, errcode.ErrNotFound):
			return nil, err
		case err != nil && !isCreate:
			if action.OnMissing != "skip" {
				return nil, err
			}
		case err == nil && isCreate && action.OnExisting != "overwrite":
			if action.OnExisting != "skip" {
				return nil, newProblem(http.StatusConflict, "the %s `%s` already exists", r.noun, r.getName(entity))
			}
		default:
			selected = append(selected, entity)
		}
	}
	return selected, nil
}

// getError returns the error of a call whose result is not needed.
func getError[T any](_ T, err error) error { return err }
