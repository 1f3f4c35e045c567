package ir

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
)

// Seal sets the dag's Hash: the SHA-256 of everything in it but its Meta fields.
func (d *Dag) Seal() { d.Hash = d.computeHash() }

func (d *Dag) computeHash() string {
	header := *d
	header.Hash = ""
	header.Meta = DagMeta{}
	header.Groups = nil
	header.Tasks = nil
	header.Hooks = DagHooks{
		stripHookMeta(d.Hooks.OnFailure), stripHookMeta(d.Hooks.OnSuccess), stripHookMeta(d.Hooks.OnDeadline), stripHookMeta(d.Hooks.OnLate),
	}
	header.Assets = stripAssetMeta(d.Assets)
	header.Params = slices.Clone(d.Params)
	for i := range header.Params {
		header.Params[i].Meta = ParamMeta{}
	}
	header.Pools = slices.Clone(d.Pools)
	for i := range header.Pools {
		header.Pools[i].Meta = Meta{}
	}
	return hashJSON(func(add func(any)) {
		add(&header)
		for _, g := range d.Groups {
			add(&Group{ID: g.ID, Parent: g.Parent, Map: g.Map, Retries: g.Retries, RetryDelay: g.RetryDelay})
		}
		var task Task
		for _, t := range d.Tasks {
			task = t.withoutMeta()
			add(&task)
		}
	})
}

// Hash identifies the task's definition: its position in the graph and everything that determines its
// result. Its hooks and the keys that only control when, where and how often it is tried are excluded, so
// that raising retries invalidates no success.
func (t *Task) Hash() string {
	return hashJSON(func(add func(any)) {
		if t.Loop != nil {
			add(t.Loop.withoutLimit())
		}
		add(&Task{
			ID: t.ID, Upstream: t.Upstream, Group: t.Group, Role: t.Role,
			Action: t.Action, Fields: t.Fields, Args: t.Args, Output: t.Output, When: t.When, Expect: t.Expect,
			Needs: t.Needs, Map: t.Map, TriggerRule: t.TriggerRule, Sources: t.Sources, Image: t.Image,
			Setups: t.Setups, RespectTriggerRules: t.RespectTriggerRules,
		})
	})
}

// hashJSON hashes the JSON of each value that emitValues passes to add.
func hashJSON(emitValues func(add func(any))) string {
	hasher := sha256.New()
	encoder := jsontext.NewEncoder(hasher, deterministicOptions)
	emitValues(func(v any) {
		// Only a value that Validate rejects can fail, and its error is hashed instead.
		if err := json.MarshalEncode(encoder, v); err != nil {
			fmt.Fprintln(hasher, err)
		}
	})
	return hex.EncodeToString(hasher.Sum(nil))
}

// withoutMeta returns the task without its Meta, or that of its hooks.
func (t *Task) withoutMeta() Task {
	stripped := *t
	stripped.Meta = TaskMeta{}
	if h := t.Hooks; h != nil {
		stripped.Hooks = &TaskHooks{stripHookMeta(h.OnFailure), stripHookMeta(h.OnRetry), stripHookMeta(h.OnSuccess), stripHookMeta(h.OnKill)}
	}
	return stripped
}

func stripHookMeta(hooks []*Task) []*Task {
	var stripped []*Task
	for _, t := range hooks {
		stripped = append(stripped, new(t.withoutMeta()))
	}
	return stripped
}
