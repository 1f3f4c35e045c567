package expand

import (
	"encoding/json"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/compiler/keyschema"
	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// test is the state of compiling one `test` block.
type test struct {
	*ir.Test
	dag *dag
	c   *typecheck.Checker
	// outputStmts maps a task or element to the first statement that specifies its output.
	outputStmts map[element]lang.Stmt
}

type element struct {
	task  *node
	index int
}

func (u *unit) compileTest(p scopedStmt[*lang.TestDecl]) {
	name := u.evaluateName(p.scope, p.stmt.Name)
	id := u.evaluateName(p.scope, p.stmt.Dag)
	if name == nil || id == nil {
		return
	}
	d := u.dags[id.Name]
	if d == nil {
		if u.dags[""] == nil {
			problem := u.errorf(p.scope.frame, id.Span(), "unknown-name", "this file has no dag `%s`", id.Name)
			u.Suggest(problem, id.Name, func() (list []symbols.Symbol) {
				for _, d := range u.dags {
					list = append(list, d.symbol())
				}
				return list
			})
		}
		return
	}
	u.Index.Add(id.Span(), d.symbol())
	s := &scope{outer: p.scope, body: d.body, exposesTasks: true, frame: p.scope.frame}
	if p.scope == d.scope.outer {
		s.outer = d.scope
	}
	t := &test{Test: &ir.Test{Name: name.Name, Dag: d.Dag.Dag, Span: u.toIRSpan(name.Span())}, dag: d, c: u.newChecker(s, d), outputStmts: map[element]lang.Stmt{}}
	getExprScope(t.c).inTest = true
	var set settings
	for _, stmt := range p.stmt.Body.Stmts {
		switch stmt := stmt.(type) {
		case *lang.Assign:
			u.addSetting(&set, &setting{Assign: stmt, scope: s})
		case *lang.Mock:
			t.compileMock(stmt)
		case *lang.Real:
			for _, e := range stmt.Tasks {
				for _, m := range getExprScope(t.c).resolveNodes(t.c, t.c.Task(e)) {
					t.compileReal(m.node, stmt)
				}
			}
		case *lang.Fail:
			t.compileFail(stmt)
		case *lang.Assert:
			t.compileAssert(stmt)
		case *lang.BadStmt:
		default:
			t.c.Errorf(firstLine(stmt.Span()), "misplaced", "a test has only keys, `mock`, `real`, `fail` and `assert`")
		}
	}
	t.compileKeys(set)
	d.flushReferences()
	u.Tests = append(u.Tests, t.Test)
}

func (t *test) compileKeys(set settings) {
	for _, s := range set {
		if key := keyschema.Test.Lookup(s.Key.Name); key != nil {
			t.c.Index.Add(s.Key.Span(), keySymbol(key))
		} else {
			t.dag.reportUnknownKey(s, "a test", func() []symbols.Symbol { return tableSymbols(keyschema.Test) })
		}
	}
	r := keyReader{t.dag.unit, keyschema.Test, set.get}
	t.Date = r.read[string]("date")
	if t.Date != "" {
		t.c.Assign(t.c.Constant(t.Date, set.get("date").Value.Span()), ir.TimeType, "`date`")
	}
	t.compilePartitionAndEvents(r)
	readTextMap := func(name string) map[string]string {
		out := map[string]string{}
		for key, v := range r.read[map[string]value.Value](name) {
			out[key], _ = value.Text(v)
		}
		return out
	}
	t.Vars = readTextMap("vars")
	t.Secrets = readTextMap("secrets")
	t.Conns = readTextMap("conns")
	for name, text := range t.Conns {
		if _, err := conn.Parse(text); err != nil {
			t.c.Errorf(set.get("conns").Value.Span(), "bad-value", "the connection `%s`: %v", name, err)
		}
	}
	t.compileWatcherOutputs(set.get("watchers"))
	if s := set.get("params"); s != nil {
		t.compileParams(s.Value)
	}
}

func (t *test) compileParams(e lang.Expr) {
	x := t.c.RequireConstant(t.c.Value(e), ir.MapOf(ir.AnyType), "`params`")
	if x == nil {
		return
	}
	t.Params = map[string]json.RawMessage{}
	entries := x.Value.(map[string]value.Value)
	for _, key := range value.Keys(entries) {
		name := lang.NewIdent(key, x.Span)
		paramValue := t.c.Constant(entries[key], x.Span)
		for i, fieldName := range x.Names {
			if fieldName.Name == key {
				name = fieldName
				paramValue = x.Elems[i]
			}
		}
		if p := t.dag.lookupParam(t.c, name); p != nil {
			t.Params[key] = t.encode(paramValue, getExprScope(t.c).useBinding(&p.binding, name).Type, "the param `"+key+"`")
		}
	}
}

func (t *test) encode(x *typecheck.Operand, typ *ir.Type, subject string) json.RawMessage {
	x = t.c.RequireConstant(x, typ, subject)
	if x == nil {
		return nil
	}
	data, _ := value.ToJSON(x.Value) // A constant of a declared type always has a JSON form.
	return data
}

// resolveTarget returns the task, or the element of one, that a statement names.
func (t *test) resolveTarget(e lang.Expr, stmt lang.Stmt) (element, bool) {
	target := element{index: ir.EveryElement}
	if index, ok := e.(*lang.Index); ok {
		x := t.c.RequireConstant(t.c.Value(index.Key), ir.IntType, "the index of an element")
		if x == nil {
			return target, false
		}
		e = index.X
		target.index = x.Value.(int)
		if target.index < 0 {
			t.c.Errorf(x.Span, "bad-value", "elements count from 0")
		}
	}
	matches := getExprScope(t.c).resolveNodes(t.c, t.c.Task(e))
	if len(matches) == 0 {
		return target, false
	}
	switch target.task = matches[0].node; {
	case len(matches) > 1 || target.task.decl.Group:
		t.c.Errorf(e.Span(), "not-a-task", "this must be one task, not a list or a group")
	case target.index >= 0 && !target.task.isReadAsList(getExprScope(t.c)):
		t.c.Errorf(stmt.Span(), "bad-value", "`%s` is not mapped, so it has no elements", target.task.id)
	default:
		return target, true
	}
	return target, false
}

// recordOutputStmt records that stmt specifies the output of target, and reports whether it is the first to
// do so.
func (t *test) recordOutputStmt(target element, stmt lang.Stmt) bool {
	first := t.outputStmts[target]
	t.outputStmts[target] = stmt
	if first != nil {
		t.c.Errorf(stmt.Span(), "duplicate-key", "the test already says what `%s` gives", target.task.id).AddRelated(first.Span(), "here")
	}
	return first == nil
}

func (t *test) compileReal(n *node, stmt lang.Stmt) {
	tasks := []*node{n}
	if n.body != nil {
		tasks = n.body.appendTasks(nil)
	}
	for _, n := range tasks {
		if t.recordOutputStmt(element{n, ir.EveryElement}, stmt) {
			t.Real = append(t.Real, n.id)
		}
	}
}

func (t *test) compileMock(stmt *lang.Mock) {
	target, ok := t.resolveTarget(stmt.Task, stmt)
	if !ok || !t.recordOutputStmt(target, stmt) {
		return
	}
	n := target.task
	x := t.c.Value(stmt.Value)
	typ := n.resolveOutput().typ
	subject := "the output of `" + n.id + "`"
	if typ == nil {
		n.outputOperand(t.c, stmt.Task.Span())
		return
	}
	list, isList := x.Value.([]value.Value)
	isPerElement := target.index < 0 && n.isReadAsList(getExprScope(t.c))
	isPerIteration := !isPerElement && n.parent.findLoop() != nil && len(list) > 0 && !typecheck.IsAssignable(x.Type, typ)
	if !isList || !isPerElement && !isPerIteration || typecheck.IsAssignable(x.Type, typ) && !typecheck.IsAssignable(x.Type, ir.ListOf(typ)) {
		t.Mocks = append(t.Mocks, ir.Mock{Task: n.id, Element: target.index, Output: t.encode(x, typ, subject)})
		return
	}
	for i := range list {
		mock := ir.Mock{Task: n.id, Element: target.index, Output: t.encode(t.c.Element(x, i), typ, subject)}
		if isPerElement {
			mock.Element = i
		}
		t.Mocks = append(t.Mocks, mock)
	}
}

func (t *test) compileFail(stmt *lang.Fail) {
	target, ok := t.resolveTarget(stmt.Task, stmt)
	if !ok {
		return
	}
	fail := ir.Fail{Task: target.task.id, Element: target.index}
	if stmt.Times != nil {
		if x := t.c.RequireConstant(t.c.Value(stmt.Times), ir.IntType, "the count of failures"); x != nil {
			fail.Times = x.Value.(int)
			if fail.Times < 1 {
				t.c.Errorf(x.Span, "bad-value", "a task fails at least once")
			}
		}
	}
	if stmt.Failure != nil {
		t.compileFailureFields(stmt.Failure, &fail)
	}
	t.Fails = append(t.Fails, fail)
}

func (t *test) compileAssert(stmt *lang.Assert) {
	fullSpan := t.c.Assign(t.c.Value(stmt.Condition), ir.BoolType, "`assert`")
	if fullSpan.IsInvalid() {
		return
	}
	needs := &dependencySet{node: &node{parent: t.dag.body, declScope: t.dag.scope, abstract: true}}
	needs.add(fullSpan)
	assert := ir.Assert{Span: t.dag.toIRSpan(stmt.Span()), Needs: needs.finish()}
	c := *t.c // Each part may rely on those before it, and later assertions may not.
	var split func(e lang.Expr)
	split = func(e lang.Expr) {
		operation, _ := e.(*lang.Binary)
		if operation != nil && operation.Op == "&&" {
			split(operation.X)
			split(operation.Y)
			return
		}
		x := c.Value(e)
		check := ir.Check{Text: e.Span().Text(), Condition: x.Lower()}
		if operation != nil && operation.Op != "||" && operation.Op != "??" {
			for _, side := range []lang.Expr{operation.X, operation.Y} {
				check.Sides = append(check.Sides, ir.Side{Text: side.Span().Text(), Value: c.Value(side).Lower()})
			}
		}
		assert.Checks = append(assert.Checks, check)
		c.Assume(x)
	}
	split(stmt.Condition)
	t.Asserts = append(t.Asserts, assert)
}
