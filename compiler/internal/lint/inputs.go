package lint

import (
	"slices"

	"dagc/compiler/internal/typecheck"
	"dagc/spec/ir"
)

// maxPairs limits the search of checkMissingInputs, which reports nothing beyond it.
const maxPairs = 1_000_000

// checkMissingInputs warns of an output that a task needs, but may start without:
// under its own trigger rule, or under that of a task between the two.
func (l *linter) checkMissingInputs() {
	if !slices.ContainsFunc(l.Tasks, func(t *ir.Task) bool { return t.TriggerRule != ir.AllSuccess }) {
		return
	}
	l.ensureGraph()
	s := successAnalyzer{l, map[[2]int]bool{}}
	for i, t := range l.Tasks {
		for _, r := range l.SourceInfos[i].Reads {
			source, isTask := l.graph.Index(r.Name)
			if r.Kind != typecheck.ReadOutput || r.Guarded || r.ReadsAllElements || !isTask || s.requiresSuccess(i, source) {
				continue
			}
			if t.TriggerRule == ir.AllSuccess {
				l.warnf(r.Span, "missing-input", "under the trigger rule of a task between them, `%s` can run when `%s` has given no output, and then fails", t.ID, r.Name).
					Helpf("give it a default with `??`, or wire `%s >> %s` to run only with it", ir.QuoteName(r.Name), ir.QuoteName(t.ID))
				continue
			}
			l.warnf(r.Span, "missing-input", "under %q, `%s` can run when `%s` has given no output, and then fails", t.TriggerRule, t.ID, r.Name).
				Helpf("give it a default with `??`, or declare the parameter's type with `?`")
		}
	}
}

// successAnalyzer computes which tasks must have succeeded for another to run.
type successAnalyzer struct {
	*linter
	cache map[[2]int]bool
}

// requiresSuccess reports whether task runs only if source has succeeded.
func (s successAnalyzer) requiresSuccess(task, source int) bool {
	if s.graph.Depth(task) <= s.graph.Depth(source) {
		return false
	}
	isRequired, isKnown := s.cache[[2]int{task, source}]
	if !isKnown {
		isRequired = len(s.cache) > maxPairs || s.evaluateTriggerRule(task, source)
		s.cache[[2]int{task, source}] = isRequired
	}
	return isRequired
}

func (s successAnalyzer) evaluateTriggerRule(task, source int) bool {
	t := s.Tasks[task]
	parents := s.graph.Parents(task)
	impliesSuccess := func(parent int) bool { return parent == source || s.requiresSuccess(parent, source) }
	allImplySuccess := func() bool {
		return !slices.ContainsFunc(parents, func(parent int) bool { return !impliesSuccess(parent) })
	}
	rule := t.TriggerRule
	if t.Loop != nil { // Its rule only tolerates the leaves that a branch skips.
		rule = ir.AllSuccess
	}
	switch rule {
	case ir.AllSuccess:
		return slices.Contains(parents, source) || slices.ContainsFunc(parents, impliesSuccess)
	case ir.OneSuccess, ir.NoneFailedMinOneSuccess, ir.AllDoneMinOneSuccess:
		return allImplySuccess()
	case ir.NoneFailed: // Only a skip of what every path starts from could get past it, which is rare.
		return !slices.Contains(parents, source) && allImplySuccess()
	case ir.AllDoneSetupSuccess:
		return len(t.Setups) > 0 && !slices.ContainsFunc(t.Setups, func(id string) bool {
			setup, _ := s.graph.Index(id)
			return !impliesSuccess(setup)
		})
	default:
		return false
	}
}
