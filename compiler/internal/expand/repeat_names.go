package expand

import (
	"strings"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
)

// LoopNames declares the built-in names that exist only inside a loop, for the reference and for editors.
var LoopNames = []symbols.Symbol{
	{Name: eval.IterationVariable, Kind: symbols.Builtin, Type: ir.IntType, Doc: "In a loop, the number of the iteration, from 1."},
	{Name: eval.PreviousResultVariable, Kind: symbols.Builtin, Doc: "In a loop, the group's `return` in the previous iteration, or nil in the first."},
}

const outsideLoopHelp = "only a loop has it: set `max_iterations` on the group's call"

// loopReadSeparator separates the variable from the loop's id in the Name of a typecheck.Read.
const loopReadSeparator = " of "

// findLoop returns the loop whose variables the expression can read, or nil.
func (s *exprScope) findLoop() *body {
	for in := s.scope; in != nil; in = in.outer {
		if in.loop != nil {
			return in.loop
		}
	}
	return s.scope.body.findLoop()
}

// lookupLoopName returns a name of LoopNames, or nil. A template that nothing calls may be meant for a loop.
func (s *exprScope) lookupLoopName(name *lang.Ident) *typecheck.Operand {
	if name.Name != eval.IterationVariable && name.Name != eval.PreviousResultVariable {
		return nil
	}
	span := name.Span()
	loop := s.findLoop()
	if loop == nil {
		if s.scope.body != nil && s.dag.isSynthetic && s.scope.lookupNode(name.Name) == nil {
			return typecheck.NewInvalidOperand(span)
		}
		return nil
	}
	group := loop.group
	symbol := LoopNames[0]
	if name.Name == eval.PreviousResultVariable {
		symbol = LoopNames[1]
		switch declared := group.instance.declared; declared {
		case nil:
			s.Errorf(span, "no-output", "the group `%s` declares no output, so it has no `previous_result`", group.id).
				AddRelated(group.decl.Name.Span(), "declared here").Helpf("declare its type after the group's name, as in `-> int`")
			return typecheck.NewInvalidOperand(span)
		case typecheck.Invalid:
			return typecheck.NewInvalidOperand(span)
		default:
			symbol.Type = declared.OrNil()
		}
	}
	s.Index.Add(span, symbol)
	read := typecheck.Read{Kind: typecheck.ReadContext, Name: name.Name + loopReadSeparator + group.id, Span: span}
	return typecheck.NewRunTimeOperand(name.Name, symbol.Type, span, read)
}

// addLoopRead records r if it reads a variable of a loop. Such a read leaves its loop in the `return` of a nested group.
func (s *dependencySet) addLoopRead(r typecheck.Read) {
	name, loopID, isLoopRead := strings.Cut(r.Name, loopReadSeparator)
	if !isLoopRead {
		return
	}
	n := s.node
	if loop := n.parent.findLoop(); !n.isHook && (loop == nil || loop.group.id != loopID) {
		n.dag().errorf(n.frame(), r.Span, "misplaced", "this reads the `%s` of the loop `%s` from outside it", name, loopID).
			Helpf("make it a part of the loop's `return`")
	}
	s.PreviousResult = s.PreviousResult || name == eval.PreviousResultVariable
}
