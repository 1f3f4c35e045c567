package engine_test

import (
	"slices"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

// listInputs returns the instances that reader reads. It omits setups and teardowns, which run again around
// a cleared task without their readers.
func (s *simulation) listInputs(reader engine.Key) (inputs []engine.Instance) {
	plan := s.run.Plan()
	t := plan.Task(reader)
	if reader.Hook != "" || t.Role == ir.RoleTeardown {
		return nil
	}
	mapping, isMapped := plan.Mapping(t.ID)
	ids := t.Needs.Tasks
	if isMapped {
		ids = slices.Concat(ids, mapping.Map.Needs.Tasks)
	}
	for _, id := range ids {
		source := plan.Dag().Task(id)
		if source.Role == ir.RoleSetup || source.Role == ir.RoleTeardown {
			continue
		}
		for input := range s.run.Elements(id) {
			if sourceMapping, _ := plan.Mapping(id); !isMapped || sourceMapping.ID != mapping.ID || input.Index == reader.Index {
				inputs = append(inputs, input)
			}
		}
	}
	return inputs
}

// recordInputs records the inputs of reader, which is about to start. After a clear, all must have ended.
func (s *simulation) recordInputs(reader engine.Key) {
	inputs := map[engine.Key]engine.Instance{}
	for _, input := range s.listInputs(reader) {
		if s.hasCleared && !input.State.IsTerminal() && s.records[reader].Started.IsZero() {
			s.t.Fatalf("%s starts while its input %s is %s", reader, input.Key, input.State)
		}
		inputs[input.Key] = input
	}
	s.inputsByReader[reader] = inputs
}

// checkInputsAreCurrent verifies that no successful instance has read an outdated output. It excludes the
// inputs that had not ended when a rule such as one_success started the reader.
func (s *simulation) checkInputsAreCurrent() {
	hasOutput := func(i engine.Instance) bool { return i.State == engine.Success && i.Cause != engine.ByMarkSuccess }
	for reader := range s.run.Instances() {
		if !hasOutput(reader) {
			continue
		}
		for _, current := range s.listInputs(reader.Key) {
			read, ok := s.inputsByReader[reader.Key][current.Key]
			if !ok {
				read = s.inputsByReader[reader.Key][engine.Key{Task: current.Task, Index: engine.Unmapped}]
			}
			wasUnfinished := read.State != "" && !read.State.IsTerminal()
			if hasOutput(current) && !wasUnfinished && read.Try != current.Try {
				s.t.Fatalf("%s read try %d of %s, whose output is from try %d", reader.Key, read.Try, current.Key, current.Try)
			}
		}
	}
}
