package expand

import (
	"slices"
	"strings"
	"time"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/stdlib/funcs"
)

// exprScope is the context of an expression. It implements typecheck.Scope.
type exprScope struct {
	*unit
	scope *scope
	// dag is the dag that the expression is used in, or nil at file level.
	dag *dag
	// task is set in a task's own keys and arguments.
	task *node
	// keyVariable, if it is not nil, is the variable that only the current key can read: `output` or `reply`.
	keyVariable *symbols.Symbol
	// inTest allows what only an assertion may read.
	inTest bool
	// including contains the files whose interpolations are being checked.
	including []*diag.Source
}

// newChecker returns a checker for a scope. The dag matters only at file level.
func (u *unit) newChecker(s *scope, d *dag) *typecheck.Checker {
	if s.body != nil {
		d = s.body.dag
	}
	return &typecheck.Checker{Session: u.Session, Scope: &exprScope{unit: u, scope: s, dag: d}}
}

func getExprScope(c *typecheck.Checker) *exprScope { return c.Scope.(*exprScope) }

// Errorf implements typecheck.Scope.
func (s *exprScope) Errorf(span diag.Span, code, format string, args ...any) *diag.Diagnostic {
	return s.errorf(s.scope.frame, span, code, format, args...)
}

// Location implements typecheck.Scope.
func (s *exprScope) Location() *time.Location {
	s.dagReads++
	if s.dag == nil {
		return time.UTC
	}
	return s.dag.timezone()
}

func (s *exprScope) useBinding(b *binding, name *lang.Ident) *typecheck.Operand {
	x := s.evaluateBinding(b, s.dag, name.Span())
	if b.kind == symbols.Let {
		s.used[b.name] = true
	}
	if s.Index != nil {
		s.Index.Add(name.Span(), b.symbol())
	}
	return x
}

// Lookup implements typecheck.Scope. The precedence is value, run context, then task, unless asTask is set.
func (s *exprScope) Lookup(name *lang.Ident, asTask bool) *typecheck.Operand {
	if s.keyVariable != nil && s.keyVariable.Name == name.Name && !asTask {
		return s.useKeyVariable(name)
	}
	b := s.scope.lookupValue(name.Name)
	if b != nil && !b.isEvaluating && !asTask {
		return s.useBinding(b, name)
	}
	n := s.scope.lookupNode(name.Name)
	if b != nil && (n == nil || !b.isEvaluating && s.evaluateBinding(b, s.dag, name.Span()).Entity != nil) {
		if b.isEvaluating && !asTask {
			// In `let ds = ds_add(ds, -1)` the inner name refers to the shadowed variable.
			if x := s.lookupContextName(name); x != nil {
				return x
			}
		}
		return s.useBinding(b, name)
	}
	if n == nil || !asTask {
		if x := s.lookupContextName(name); x != nil {
			return x
		}
	}
	if n != nil {
		return n.newReference(name.Span())
	}
	if t := s.scope.lookupTemplate(name.Name); t != nil {
		return s.reportUncalled(t, name)
	}
	return nil
}

// reportUncalled reports a template where a task or a value is needed.
func (s *exprScope) reportUncalled(t *template, name *lang.Ident) *typecheck.Operand {
	s.markCalled(t, name)
	d := s.Errorf(name.Span(), "uncalled-template", "`%s` is a template, and no call of it has this name here", name.Name).AddRelated(t.name.Span(), "declared here")
	d.Helpf("call it as `%s`, or use the name that `as` gave its call", t.symbol().Signature)
	return typecheck.NewInvalidOperand(name.Span())
}

// foreignNames maps the words of Python and Jinja to what to write here.
var foreignNames = map[string]string{
	"True": "write `true`", "False": "write `false`", "None": "write `nil`", "null": "write `nil`",
	"execution_date": "write `logical_date`", "var": "write `vars.name`", "conn": "write `conns.name`",
	"macros": "call the function directly, as in `ds_add(ds, -1)`", "ti": "read another task with `name.output`",
	"task_instance": "read another task with `name.output`", "dag_run": "write `params.name` or `run_id`",
	"now":       "a run never reads the clock: use `logical_date` or `data_interval_end`",
	"env":       "compiling never reads the environment: use a `define`, or `vars.name` during the run",
	"iteration": outsideLoopHelp, "previous_result": outsideLoopHelp,
	"str": "write `string(…)`", "range": "write `0..n`, which includes both ends",
}

// ReportUnknown implements typecheck.Scope.
func (s *exprScope) ReportUnknown(name *lang.Ident, role typecheck.NameRole, locals []symbols.Symbol) {
	candidates := func() []symbols.Symbol { return append(locals, s.listVisibleSymbols(role)...) }
	if s.scope.mayHaveLostName(name.Name) {
		s.Index.AddUnresolved(name.Span(), candidates)
		return
	}
	called := role == typecheck.AsCallee
	noun := [...]string{typecheck.AsValue: "nothing is named", typecheck.AsTask: "there is no task", typecheck.AsCallee: "there is no template or function"}[role]
	d := s.Errorf(name.Span(), "unknown-name", "%s `%s`", noun, name.Name)
	s.Suggest(d, name.Name, candidates)
	switch {
	case !called && s.dag != nil && s.dag.params[name.Name] != nil:
		d.Helpf("did you mean `params.%s`?", name.Name).ProposeFix("params." + name.Name)
	case !called && funcs.Lookup(name.Name) != nil && d.Help == "":
		d.Helpf("`%s` is a function: write `%[1]s(x)`, or `x | %[1]s()`", name.Name)
	case called && s.scope.lookupValue(name.Name) != nil:
		d.Helpf("`%s` is a value, and cannot be called", name.Name)
	case foreignNames[name.Name] != "":
		d.Helpf("%s", foreignNames[name.Name])
		if word, ok := strings.CutPrefix(d.Help, "write `"); ok && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz_") == "`" {
			d.ProposeFix(strings.TrimSuffix(word, "`"))
		}
	}
}

// listVisibleSymbols returns every name in scope that is valid for role.
func (s *exprScope) listVisibleSymbols(role typecheck.NameRole) []symbols.Symbol {
	called := role == typecheck.AsCallee
	list := s.scope.listNodeSymbols()
	for in := s.scope; in != nil; in = in.outer {
		list = append(list, in.listLocalTemplates()...)
		if !called {
			list = append(list, in.listLocalValues()...)
		}
	}
	if role == typecheck.AsTask {
		return list
	}
	if !called {
		list = append(list, s.contextNames()...)
		list = append(list, symbols.NewSymbols(symbols.Builtin, "true", "false", "nil")...)
	}
	if called || s.Index != nil {
		for _, f := range slices.Concat(funcs.All(), Functions) {
			list = append(list, typecheck.FunctionSymbol(f))
		}
	}
	return list
}

// Call implements typecheck.Scope.
func (s *exprScope) Call(c *typecheck.Checker, call *lang.Call) *typecheck.Operand {
	if s.dag != nil {
		if n, discovered := s.dag.calls[callSite{call, s.scope}]; n != nil {
			return typecheck.NewEntityOperand(taskRef{node: n, alias: true}, call.Span())
		} else if discovered {
			return typecheck.NewInvalidOperand(call.Span())
		}
	}
	name, plain := call.Callee.(*lang.Ident)
	function := plain && funcs.Lookup(name.Name) != nil
	if t, name := s.resolveCallee(s.scope, call.Callee); t != nil && !function {
		s.markCalled(t, name)
		s.Errorf(call.Callee.Span(), "misplaced", "a call of `%s` makes a task, and is not allowed here", name.Name).
			Helpf("call it in the wiring or a `let` of a dag or group; choose between tasks with `if`, `when` or `@task.branch`")
		return typecheck.NewInvalidOperand(call.Span())
	}
	if plain && len(call.Args) > 0 {
		if x := s.evaluateCompileTimeCall(c, name, call); x != nil || function {
			return x
		}
	}
	if n := s.scope.lookupNode(formatDottedName(call.Callee)); n != nil {
		if len(call.Args) > 0 {
			s.Errorf(call.Span(), "bad-call", "`%s` has no parameters", n.id).AddRelated(n.name, "declared here").
				Helpf("declare them, as in `@task %s(x: int)`, or wire it with `>>`", n.shortID())
		} else if call.As != nil || call.Keys != nil {
			s.Errorf(call.Span(), "bad-call", "`%s` has no parameters, so it is one task, and its keys belong in its own block", n.id).
				AddRelated(n.name, "declared here").Helpf("to use it several times, declare it at the top level of the file")
		}
		x := c.Task(call.Callee)
		if ref, ok := x.Entity.(taskRef); ok {
			ref.alias = true
			return typecheck.NewEntityOperand(ref, call.Span())
		}
		return n.newReference(call.Span())
	}
	if member, ok := call.Callee.(*lang.Member); ok {
		if prefix, ok := member.X.(*lang.Ident); ok && s.scope.lookupValue(prefix.Name) != nil && s.scope.lookupValue(prefix.Name).kind == symbols.Module {
			if x := c.Expr(member); !x.IsInvalid() {
				s.Errorf(member.Span(), "bad-call", "`%s` is a value, and cannot be called", member.Span().Text())
			}
			return typecheck.NewInvalidOperand(call.Span())
		}
	}
	if plain {
		return s.evaluateCompileTimeCall(c, name, call)
	}
	return nil
}

// formatDottedName returns the id that `a.b.c` spells, or "".
func formatDottedName(e lang.Expr) string {
	switch e := e.(type) {
	case *lang.Ident:
		return e.Name
	case *lang.Member:
		if prefix := formatDottedName(e.X); prefix != "" {
			return prefix + "." + e.Name.Name
		}
	}
	return ""
}
