package expand

import (
	"dagc/compiler/internal/typecheck"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// dependencySet collects the run-time values that a node's expressions read, and validates each read.
type dependencySet struct {
	ir.Needs
	node *node
	// previousOutput is the span of the first read of `previous_output`.
	previousOutput diag.Span
}

func (s *dependencySet) add(x *typecheck.Operand) {
	n := s.node
	d := n.dag()
	for _, r := range x.Reads {
		switch r.Kind {
		case typecheck.ReadOutput, typecheck.ReadState:
			s.Tasks = append(s.Tasks, r.Name)
			if mapped := n.parent.mapped; r.ReadsAllElements && mapped != nil && d.nodes[r.Name].parent.mapped == mapped {
				d.errorf(n.frame(), r.Span, "misplaced", "this is the list of all the elements of `%s`, which `%s` cannot read from inside the same mapped group", r.Name, n.id)
			}
			n.sourceInfo.Reads = append(n.sourceInfo.Reads, r)
		case typecheck.ReadVar:
			s.Vars = append(s.Vars, r.Name)
		case typecheck.ReadSecret:
			s.Secrets = append(s.Secrets, r.Name)
		case typecheck.ReadConn:
			s.Conns = append(s.Conns, r.Name)
		case typecheck.ReadContext:
			s.addContextRead(r)
			s.addLoopRead(r)
		}
	}
}

func (s *dependencySet) addContextRead(r typecheck.Read) {
	n := s.node
	switch {
	case r.Name == "events":
		s.Events = true
	case n.abstract || n.dag().isSynthetic:
	case r.Name == "failure" && !n.receivesFailure:
		n.dag().errorf(n.frame(), r.Span, "misplaced", "`failure` is known only to the hooks `on_failure`, `on_retry`, `on_kill`, `on_deadline` and `on_late`")
	case r.Name == "run_state":
		n.dag().errorf(n.frame(), r.Span, "misplaced", "`run_state` is known only to the assertions of a test")
	case r.Name == previousOutput && n.isHook:
		n.dag().errorf(n.frame(), r.Span, "misplaced", "a hook has no `previous_output`")
	case r.Name == previousOutput && !s.PreviousOutput:
		s.PreviousOutput = true
		s.previousOutput = r.Span
	}
}

func (s *dependencySet) finish() ir.Needs {
	s.Tasks = sortedSet(s.Tasks)
	s.Vars = sortedSet(s.Vars)
	s.Secrets = sortedSet(s.Secrets)
	s.Conns = sortedSet(s.Conns)
	return s.Needs
}

// connectArgument adds an edge from each task whose output an argument passes as a value.
func (n *node) connectArgument(x *typecheck.Operand) {
	if n.isHook || n.decl.Group {
		return
	}
	for _, r := range x.Reads {
		if r.Kind == typecheck.ReadOutput && !r.Reference {
			n.dag().connect(n.dag().nodes[r.Name], n, r.Span, explicitEdge)
		}
	}
}
