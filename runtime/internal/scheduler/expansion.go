package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/internal/mask"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// expansion contains the lists that a task or group is mapped over. They are
// computed once and recorded, since a variable that they read may change.
type expansion struct {
	axes    [][]value.Value
	secrets []string
}

// getElements returns the element of each axis that an instance reads. The last axis varies fastest.
func (e *expansion) getElements(index int) ([]value.Value, error) {
	if count, _ := e.countElements(); index >= count {
		return nil, fmt.Errorf("it has no element %d", index)
	}
	each := make([]value.Value, len(e.axes))
	for i, axis := range slices.Backward(e.axes) {
		each[i] = axis[index%len(axis)]
		index /= len(axis)
	}
	return each, nil
}

// countElements returns the size of the product of the axes.
func (e *expansion) countElements() (int, error) {
	product := 1.0 // A float cannot wrap around.
	for _, axis := range e.axes {
		product *= float64(len(axis))
	}
	if product > ir.MaxElements {
		return 0, fmt.Errorf("`each` gives %.0f elements, and the limit is %d; give each element a batch of the work", product, ir.MaxElements)
	}
	return int(product), nil
}

// reportExpansion reports the result of expandMapping to the engine.
func reportExpansion(ctx context.Context, s *Scheduler, r *run, mapping engine.Expansion) {
	count, err := s.expandMapping(ctx, r, mapping)
	r.Engine.ReportExpansion(mapping.ID, count, err, s.cfg.Clock.Now())
}

// expandMapping computes a mapping's lists, and returns the number of its elements.
func (s *Scheduler) expandMapping(ctx context.Context, r *run, mapping engine.Expansion) (int, error) {
	w := worker.Workload{Task: &ir.Task{ID: mapping.ID}}
	if err := s.loadNeeds(ctx, r, mapping.Map.Needs, "", engine.Unmapped, &w); err != nil {
		return 0, err
	}
	if err := r.loadRepeatInputs(ctx, &s.cfg, engine.Key{Task: mapping.ID, Index: engine.Unmapped}, mapping.Map.Needs, &w); err != nil {
		return 0, err
	}
	w.Env.Context.TaskID = mapping.ID
	env, masker := w.Scope()
	e := new(expansion)
	var constants []ir.Expr
	for _, axis := range mapping.Map.Each {
		v, err := env.Eval(axis)
		list, isList := v.([]value.Value)
		if err == nil && !isList {
			err = fmt.Errorf("`each` needs a list, and was given %s", value.KindName(v))
		}
		if err != nil {
			return 0, errors.New(masker.String(err.Error()))
		}
		e.axes = append(e.axes, list)
	}
	count, err := e.countElements()
	if err != nil {
		return 0, err
	}
	for _, axis := range e.axes {
		constants = append(constants, eval.ConstExpr(axis))
	}
	data, err := json.Marshal(constants)
	if err != nil {
		return 0, err
	}
	for _, axis := range e.axes {
		e.secrets = append(e.secrets, masker.FindSecrets(axis)...)
	}
	payload, err := Seal(ctx, s.cfg.Vault, data, mask.Placeholder, e.secrets)
	if err != nil {
		return 0, fmt.Errorf("the list contains a secret, and cannot be encrypted: %w", err)
	}
	if err := s.cfg.Store.CheckPayloadSize(ctx, payload); err != nil {
		return 0, fmt.Errorf("the list of `each` cannot be stored: %w", err)
	}
	r.expansions[mapping.ID] = e
	r.writes = append(r.writes, func(tx *store.Tx) error { return tx.PutExpansion(r.Record.ID, mapping.ID, payload) })
	return count, nil
}

// loadExpansion returns the lists of a mapping that has been expanded, perhaps by an earlier owner.
func (s *Scheduler) loadExpansion(ctx context.Context, r *run, id string) (*expansion, error) {
	if e := r.expansions[id]; e != nil {
		return e, nil
	}
	payload, err := s.cfg.Store.GetExpansion(ctx, r.Record.ID, id)
	if err != nil {
		return nil, err
	}
	data, secrets, err := Unseal(ctx, s.cfg.Vault, *payload)
	if err != nil {
		return nil, err
	}
	var constants []ir.Expr
	if err := json.Unmarshal(data, &constants); err != nil {
		return nil, err
	}
	e := &expansion{secrets: secrets}
	env := &eval.Env{Context: r.RunContext.context}
	for _, constant := range constants {
		v, err := env.Eval(constant)
		if err != nil {
			return nil, err
		}
		list, _ := v.([]value.Value)
		e.axes = append(e.axes, list)
	}
	r.expansions[id] = e
	return e, nil
}
