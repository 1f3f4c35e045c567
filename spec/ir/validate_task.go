package ir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// validator checks the tasks of a dag whose graph and groups are valid.
type validator struct {
	*Graph
	// edgeBudget is the number of edges that searches for ancestors may still follow.
	edgeBudget int
}

// validateNode checks a task of the graph.
func (v *validator) validateNode(t *Task) error {
	err := cmp.Or(
		v.Dag.validateMember(t.ID, t.Group),
		validateSortedNames("upstream", t.Upstream),
		v.validateTask(t),
		v.validateMapping(t.Map, t.Group),
		v.validateSetups(t),
		v.Dag.validateLoop(t),
	)
	if err != nil {
		return err
	}
	mapping := t.Map
	if group := v.Dag.MappedGroup(t.Group); group != nil {
		mapping = group.Map
	}
	err = v.validateAncestors(t, t.Needs.Tasks)
	if mapping != nil {
		err = cmp.Or(err, wrapError("map", v.validateAncestors(t, mapping.Needs.Tasks)))
	}
	if h := t.Hooks; h != nil {
		err = cmp.Or(err, v.validateHooks("on_failure", h.OnFailure), v.validateHooks("on_retry", h.OnRetry),
			v.validateHooks("on_success", h.OnSuccess), v.validateHooks("on_kill", h.OnKill))
	}
	return err
}

func (v *validator) validateHooks(key string, hooks []*Task) error {
	if slices.Contains(hooks, nil) {
		return fmt.Errorf("%s: a hook is null", key)
	}
	return cmp.Or(
		validateUnique(key, hooks, func(t *Task) string { return t.ID }),
		validateEach(key, hooks, func(t *Task) (string, error) {
			if len(t.Upstream) > 0 || len(t.Setups) > 0 || t.Group != "" || t.Map != nil || t.Hooks != nil {
				return t.ID, errors.New("a hook has no upstream, setups, group, map or hooks")
			}
			if t.Loop != nil {
				return t.ID, errors.New("a hook has no loop")
			}
			return t.ID, cmp.Or(validateID(t.ID), v.validateTask(t))
		}),
	)
}

// validateTask checks what nodes and hooks have in common.
func (v *validator) validateTask(t *Task) error {
	switch {
	case t.Role != "" && !slices.Contains(Roles, t.Role):
		return validateOneOf("role", t.Role, Roles...)
	case (t.Sensor != nil) != (t.Role == RoleSensor):
		return errors.New(`a task with the role "sensor", and no other, has a "sensor"`)
	case t.RespectTriggerRules && t.Role != RoleShortCircuit:
		return errors.New("only a short circuit has respect_trigger_rules")
	case t.Action == "" && len(t.Fields) > 0:
		return errors.New("it has fields but no action")
	}
	err := cmp.Or(
		validateOneOf("trigger_rule", t.TriggerRule, TriggerRules...),
		validateNonNegative("retry.count", t.Retry.Count),
		validateNonNegative("retry.delay", t.Retry.Delay),
		validateNonNegative("retry.max_delay", t.Retry.MaxDelay),
		validateNonNegative("timeout", t.Timeout),
		validateNonNegative("pool_slots", t.PoolSlots),
		validateNonNegative("max_active", t.MaxActive),
		validateNonNegative("cache", t.Cache),
		wrapError("when", t.When.validate(0)),
		wrapError("retry.when", t.Retry.When.validate(0)),
		wrapError("outlet_partition", t.OutletPartition.validate(0)),
		wrapError("label", t.Label.validate(0)),
		wrapError("sources", t.Sources.validate(0)),
		v.validateNeeds(t.Needs),
		validateUnique("args", t.Args, func(a Arg) string { return a.Name }),
		validateEach("arg", t.Args, func(a Arg) (string, error) { return a.Name, cmp.Or(a.Type.validate(0), a.Value.validate(0)) }),
		validateEach("field", slices.Sorted(maps.Keys(t.Fields)), func(name string) (string, error) { return name, new(t.Fields[name]).validate(0) }),
	)
	for _, condition := range t.Expect {
		err = cmp.Or(err, wrapError("expect", condition.validate(0)))
	}
	if t.Output != nil {
		err = cmp.Or(err, wrapError("output", t.Output.validate(0)))
	}
	if s := t.Sensor; s != nil {
		err = cmp.Or(err, validateNonNegative("poke_interval", s.PokeInterval), validateNonNegative("wait_timeout", s.WaitTimeout))
	}
	return err
}

func (v *validator) validateSetups(t *Task) error {
	if len(t.Setups) > 0 && t.Role != RoleTeardown {
		return errors.New("only a teardown has setups")
	}
	return validateEach("setup", t.Setups, func(id string) (string, error) {
		if _, ok := slices.BinarySearch(t.Upstream, id); !ok || v.Dag.Task(id).Role != RoleSetup {
			return id, errors.New("it is not a setup among the upstream tasks")
		}
		return id, nil
	})
}

// validateMapping checks the optional mapping m of a task or group whose enclosing group is group.
func (v *validator) validateMapping(m *Mapping, group string) error {
	if m == nil {
		return nil
	}
	if mappedGroup := v.Dag.MappedGroup(group); mappedGroup != nil {
		return fmt.Errorf("it is mapped inside the mapped group %q, and mappings do not nest", mappedGroup.ID)
	}
	if len(m.Each) == 0 {
		return errors.New("map: each is empty")
	}
	err := v.validateNeeds(m.Needs)
	for _, axis := range m.Each {
		err = cmp.Or(err, axis.validate(0))
	}
	return wrapError("map", err)
}

func (v *validator) validateNeeds(n Needs) error {
	for _, id := range n.Tasks {
		if _, ok := v.Index(id); !ok {
			return fmt.Errorf("it reads the task %q, which does not exist", id)
		}
	}
	return cmp.Or(validateSortedNames("needs.tasks", n.Tasks), validateSortedNames("needs.vars", n.Vars),
		validateSortedNames("needs.secrets", n.Secrets), validateSortedNames("needs.conns", n.Conns))
}

func (v *validator) validateAncestors(t *Task, ids []string) error {
	task, _ := v.Index(t.ID)
	for _, id := range ids {
		if ancestor, _ := v.Index(id); !v.isDescendant(task, ancestor) {
			return fmt.Errorf("it reads the task %q, which is not upstream of it", id)
		}
	}
	return nil
}

// isDescendant reports whether task is downstream of ancestor. Searching for every pair could take quadratic
// time, so once edgeBudget is exhausted it only compares depths, which still rules out a deadlock.
func (v *validator) isDescendant(task, ancestor int) bool {
	if v.Depth(ancestor) >= v.Depth(task) {
		return false
	}
	visited := map[int]bool{}
	for stack := []int{task}; len(stack) > 0; {
		parents := v.Parents(stack[len(stack)-1])
		stack = stack[:len(stack)-1]
		if _, isParent := slices.BinarySearch(parents, ancestor); isParent || v.edgeBudget < 0 {
			return true
		}
		v.edgeBudget -= len(parents)
		for _, parent := range parents {
			if !visited[parent] && v.Depth(parent) > v.Depth(ancestor) {
				visited[parent] = true
				stack = append(stack, parent)
			}
		}
	}
	return false
}
