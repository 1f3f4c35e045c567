package action

import (
	"fmt"
	"slices"
)

// Registry is the set of actions that a compiler accepts and a worker runs.
// It is immutable.
type Registry struct{ actions []*Action }

// NewRegistry returns a registry of actions. It panics if two have the same name, which is a bug in the
// program that embeds dagc.
func NewRegistry(actions ...*Action) *Registry {
	r := &Registry{}
	for _, a := range actions {
		if r.Lookup(a.Name()) != nil {
			panic(fmt.Sprintf("action: %q is registered twice", a.Name()))
		}
		r.actions = append(r.actions, a)
	}
	return r
}

// With returns a copy of r that also contains actions.
func (r *Registry) With(actions ...*Action) *Registry {
	return NewRegistry(slices.Concat(r.actions, actions)...)
}

// Lookup returns the action that the key selects, or nil.
func (r *Registry) Lookup(name string) *Action {
	for _, a := range r.actions {
		if a.Name() == name {
			return a
		}
	}
	return nil
}

// All returns the actions in the order in which they were registered.
func (r *Registry) All() []*Action { return slices.Clone(r.actions) }
