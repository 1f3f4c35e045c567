package engine_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

// newRandomRepeatingDag is newRandomDag with a group g that is a loop, has retries, or both. The group may be mapped
// or contain mapped tasks, and may be nested in a group with retries.
func newRandomRepeatingDag(random *rand.Rand) *ir.Dag {
	for {
		dag := newRandomDag(random)
		group := dag.Group("g")
		if group == nil {
			continue
		}
		members := slices.DeleteFunc(slices.Clone(dag.Tasks), func(t *ir.Task) bool { return t.Group == "" })
		if random.IntN(2) == 0 {
			group.Map = nil
			if random.IntN(2) == 0 {
				withMapping("t0")(members[0])
			}
		}
		variant := random.IntN(3)
		if variant > 0 {
			group.Retries = 2
			group.RetryDelay = ir.Duration(time.Duration(random.IntN(2)) * time.Minute)
		}
		if variant < 2 {
			addGate(dag, 3, random.IntN(4) > 0, members[len(members)-1].ID)
		}
		if random.IntN(3) == 0 {
			nestGroup(dag)
		}
		if dag.Validate() == nil {
			return dag
		}
	}
}

// addGate makes the group g a loop.
func addGate(dag *ir.Dag, maxIterations int, hasCondition bool, upstream ...string) *ir.Dag {
	gate := newTask("g.repeat_until < " + strings.Join(upstream, " "))
	gate.Loop = &ir.Loop{MaxIterations: maxIterations}
	if hasCondition {
		gate.Loop.Until = &ir.Expr{Code: "output"}
	}
	dag.Tasks = append(dag.Tasks, gate)
	sortTasks(dag)
	return dag
}

func sortTasks(dag *ir.Dag) {
	slices.SortFunc(dag.Tasks, func(a, b *ir.Task) int { return strings.Compare(a.ID, b.ID) })
}

// nestGroup moves the tasks of g, with its loop and retries, to g.inner, and gives g one retry and one other task.
func nestGroup(dag *ir.Dag) {
	rename := func(ids []string) (renamed []string) {
		for _, id := range ids {
			renamed = append(renamed, strings.Replace(id, "g.", "g.inner.", 1))
		}
		return renamed
	}
	for _, t := range dag.Tasks {
		if t.Group != "" {
			t.ID = rename([]string{t.ID})[0]
			t.Group = "g.inner"
		}
		t.Upstream = rename(t.Upstream)
		t.Needs.Tasks = rename(t.Needs.Tasks)
		if t.Map != nil {
			t.Map.Needs.Tasks = rename(t.Map.Needs.Tasks)
		}
	}
	outer := dag.Group("g")
	dag.Groups = append(dag.Groups, &ir.Group{ID: "g.inner", Parent: "g", Retries: outer.Retries, RetryDelay: outer.RetryDelay})
	outer.Retries = 1
	dag.Tasks = append(dag.Tasks, newTask("g.sibling < t0"))
	sortTasks(dag)
}

// isOtherElement reports whether other is in the mapped group of key, at another map index.
func (s *simulation) isOtherElement(key, other engine.Key) bool {
	mapping, isMapped := s.run.Plan().Mapping(key.Task)
	otherMapping, _ := s.run.Plan().Mapping(other.Task)
	return isMapped && mapping.ID == otherMapping.ID && other.Index != engine.Unmapped && other.Index != key.Index
}

// listGroupInstances returns the task instances of group, without the elements that are independent of key.
func (s *simulation) listGroupInstances(group string, key engine.Key) (instances []engine.Instance) {
	isMappedGroup := s.run.Plan().Dag().MappedGroup(group) != nil
	for i := range s.run.Instances() {
		if i.Hook == "" && strings.HasPrefix(i.Task, group+".") && (!isMappedGroup || !s.isOtherElement(key, i.Key)) {
			instances = append(instances, i)
		}
	}
	return instances
}

// checkRepeatedGroups verifies that key, which is about to start, waits for each repeated group that it must.
func (s *simulation) checkRepeatedGroups(key engine.Key) {
	dag := s.run.Plan().Dag()
	t := s.run.Plan().Task(key)
	if key.Hook != "" || !s.records[key].Started.IsZero() || t.TriggerRule == ir.Always {
		return
	}
	var awaited []string
	for _, id := range t.Upstream {
		awaited = append(awaited, dag.RepeatedGroups(dag.Task(id))...)
	}
	awaited = slices.DeleteFunc(awaited, func(group string) bool { return strings.HasPrefix(t.ID, group+".") })
	if t.Loop != nil {
		awaited = append(awaited, t.Group)
	}
	for _, group := range awaited {
		for _, i := range s.listGroupInstances(group, key) {
			if i.Key != key && (!i.State.IsTerminal() || i.RetryGroup == group) {
				s.t.Fatalf("%s starts while %s is %s, and its group may repeat", key, i.Key, i.State)
			}
		}
	}
}

// checkRepetitions verifies the history of a complete run that no user has edited and no timeout has stopped.
func (s *simulation) checkRepetitions() {
	dag := s.run.Plan().Dag()
	for i := range s.run.Instances() {
		if i.Hook != "" {
			continue
		}
		t := dag.Task(i.Task)
		position := s.run.GetRepeatPosition(i.Key)
		if i.Iteration != 0 && i.Iteration != position.Iteration || position.Iteration > position.MaxIterations {
			s.t.Fatalf("%s has a result from iteration %d, but its loop is at %+v", i.Key, i.Iteration, position)
		}
		isRetryable := i.State == engine.Failed && i.Try > 0 && !t.AllowFailure && t.Loop == nil && t.Group != ""
		if isRetryable && position.RetryCount != dag.Group(t.Group).Retries && dag.Group(t.Group).Retries > 0 {
			s.t.Fatalf("%s has failed, but its group is at %+v", i.Key, position)
		}
		if t.Loop == nil || i.State != engine.Success {
			continue
		}
		if t.Loop.Until != nil && !s.lastReports[i.Key].Halt || t.Loop.Until == nil && i.Iteration != t.Loop.MaxIterations {
			s.t.Fatalf("%s succeeded in iteration %d, before the end of its loop", i.Key, i.Iteration)
		}
	}
}

func TestRestore_DoesNotChangeRandomRepeatingRuns(t *testing.T) {
	checkRandomRuns(t, newRandomRepeatingDag, *seedCount/2)
}
