package expand

import (
	"strings"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// node is a task or a group of one dag, or a hook.
type node struct {
	id     string
	name   diag.Span
	parent *body
	decl   *lang.TaskDecl
	// declScope is the scope of the declaration.
	declScope *scope
	// call is the call that created the node, in the scope caller. Both are nil for a node that is only
	// declared.
	call   *lang.Call
	caller *scope
	// abstract marks a template that is checked without a call.
	abstract bool
	// isHook marks a hook, and receivesFailure a hook that can read `failure`.
	isHook, receivesFailure bool
	// isWatcher marks a hook that the `watch` of an asset calls.
	isWatcher bool

	instance *instance
	// body is set for a group after it is expanded.
	body *body
	// output is computed lazily; isResolving is set during that computation.
	output      *output
	isResolving bool

	task       *ir.Task
	sourceInfo TaskSourceInfo
	// index is the task's position in dag.tasks.
	index    int32
	upstream []edge
}

// body is the contents of a dag or of a group.
type body struct {
	dag *dag
	// group is nil for the dag itself.
	group *node
	// mapped is the mapped group that is or contains this one, or nil.
	mapped *node
	depth  int
	// prefix starts the id of each member.
	prefix        string
	members       []*node
	flows         []scopedStmt[*lang.Flow]
	resolvedSteps [][]resolvedStep
	lets          []scopedStmt[*lang.LetDecl]
	result        scopedStmt[*lang.Return]
	defaults      settings
	// groupKeys contains the keys of keyschema.Group. gate is nil unless the group is a loop.
	groupKeys settings
	gate      *node
	// incomplete is set if an error may have hidden some members.
	incomplete bool
	// roots and leaves are set by wiring.
	roots, leaves []*node
	// iterationLeaves contains the leaves of a loop without its gate.
	iterationLeaves []*node
}

type callSite struct {
	call  *lang.Call
	scope *scope
}

func (n *node) dag() *dag { return n.parent.dag }

// shortID returns the node's id within its group.
func (n *node) shortID() string { return strings.TrimPrefix(n.id, n.parent.prefix) }

// frame returns the innermost expansion frame of the node.
func (n *node) frame() *expansionFrame {
	if n.caller != nil {
		return n.caller.frame
	}
	return n.declScope.frame
}

// firstEach returns the span of the first `each` of the node's call, or the zero span.
func (n *node) firstEach() diag.Span {
	if n.call != nil {
		for _, arg := range n.call.Args {
			if arg.IsEach() {
				return arg.Each
			}
		}
	}
	return diag.Span{}
}

func (n *node) isMapped() bool { return n.firstEach().Source != nil }

func (n *node) symbol() symbols.Symbol {
	symbol := symbols.Symbol{Name: n.shortID(), Kind: symbols.Task, Def: n.name, Doc: n.decl.Doc}
	if n.decl.Group {
		symbol.Kind = symbols.Group
	}
	if n.call != nil && n.call.As == nil {
		symbol.Def = n.decl.Name.Span() // It is named after its template.
	}
	if n.output != nil && n.output.typ != typecheck.Invalid {
		symbol.Type = n.output.typ
	}
	return symbol
}

// newReference returns the operand for a reference to n at span.
func (n *node) newReference(span diag.Span) *typecheck.Operand {
	if d := n.dag(); d.Index != nil {
		d.references = append(d.references, nodeReference{n, span})
	}
	return typecheck.NewEntityOperand(taskRef{node: n}, span)
}

func (b *body) symbols() []symbols.Symbol {
	list := make([]symbols.Symbol, len(b.members))
	for i, n := range b.members {
		list[i] = n.symbol()
	}
	return list
}

// add makes n a member with this name, and reports whether the name was free.
func (b *body) add(name *lang.Ident, n *node) bool {
	d := b.dag
	n.id = b.prefix + name.Name
	n.name = name.Span()
	n.parent = b
	if first := d.nodes[n.id]; first != nil {
		problem := d.errorf(n.frame(), n.name, "duplicate-task", "there are two tasks with the id `%s`", n.id)
		if first.name != n.name {
			problem.AddRelated(first.name, "the first is here")
		}
		switch {
		case n.call != nil && n.call.As == nil:
			problem.Helpf("each call of a template makes a task: name this one with `as`, or share one call through a `let`")
		case first.name == n.name:
			problem.Helpf("put the loop's variable in the name, as in \"%s_{{ x }}\"", name.Name)
		}
		return false
	}
	if len(d.nodes) == ir.MaxTasks {
		d.abortTooManyTasks(n.name)
	}
	d.ChargeWork(4, n.name)
	d.nodes[n.id] = n
	b.members = append(b.members, n)
	if !n.decl.Group {
		n.index = int32(len(d.tasks))
		d.tasks = append(d.tasks, n)
	}
	if n.call == nil || n.call.As != nil {
		n.newReference(n.name)
	}
	return true
}

func (d *dag) abortTooManyTasks(span diag.Span) {
	typecheck.AbortCompilation(span, "too-many-tasks", "the dag `%s` has more than %d tasks", d.ID, ir.MaxTasks)
}

// discoverCalls creates a node for each template call in b, and then expands its groups.
func (b *body) discoverCalls() {
	for _, p := range b.lets {
		b.discoverCallsIn(p.scope, p.stmt.Value)
	}
	var steps func(*scope, []lang.Step)
	steps = func(s *scope, list []lang.Step) {
		for _, step := range list {
			b.discoverCallsIn(s, step.Expr)
			for _, item := range step.List {
				steps(s, item)
			}
		}
	}
	for _, p := range b.flows {
		steps(p.scope, p.stmt.Steps)
	}
	if b.result.stmt != nil {
		b.discoverCallsIn(b.result.scope, b.result.stmt.Value)
	}
	for _, n := range b.members {
		if n.decl.Group {
			n.expandGroup()
		}
	}
}

func (b *body) discoverCallsIn(s *scope, e lang.Expr) {
	d := b.dag
	lang.Walk(e, func(e lang.Expr) bool {
		call, ok := e.(*lang.Call)
		if !ok {
			// A task called in a conditional expression would run regardless of the condition.
			_, conditional := e.(*lang.Conditional)
			return !conditional
		}
		t, name := d.resolveCallee(s, call.Callee)
		if t == nil {
			return true
		}
		d.markCalled(t, name)
		if call.As != nil {
			name = d.evaluateName(s, call.As)
		}
		n := &node{decl: t.decl, declScope: t.declScope, call: call, caller: s}
		if name == nil || !b.add(name, n) {
			b.incomplete = b.incomplete || name == nil
			n = nil
		} else if n.isMapped() && b.mapped != nil {
			d.errorf(s.frame, n.firstEach(), "nested-each", "`each` is not allowed inside a group that is itself mapped").
				AddRelated(b.mapped.firstEach(), "mapped here").Helpf("map once, over the product or a flattened list")
		}
		d.calls[callSite{call, s}] = n
		return true
	})
}
