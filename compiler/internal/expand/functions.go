package expand

import (
	"slices"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/funcs"
)

func newStringFunc(name, parameter string, result *ir.Type, doc string) *funcs.Func {
	return &funcs.Func{Name: name, Doc: doc, Signatures: []funcs.Signature{{Params: []funcs.Param{{Name: parameter, Type: ir.StringType}}, Result: result}}}
}

// Functions declares the functions that the compiler itself evaluates. Each takes one constant string.
var Functions = []*funcs.Func{
	newStringFunc("asset", "uri", ir.AnyType, "The asset with this URI, without a declaration."),
	newStringFunc("asset_alias", "name", ir.AnyType, "The alias with this name: an outlet for the assets that a task's output names, on which a dag can be scheduled."),
	newStringFunc("include", "path", ir.StringType, "The text of a file beside this one, embedded at compile time. Its interpolations are checked like those of a literal."),
	newStringFunc("read", "path", ir.AnyType, "The data in a YAML or JSON file beside this one, read at compile time."),
	newStringFunc("task", "id", ir.AnyType, "The task or group with this id, for an id that is not an identifier: `task(\"load-eu\").output`."),
	newStringFunc("todo", "why", ir.AnyType, "A placeholder for code that is not written yet. `dagc check` reports it as an error."),
}

// evaluateCompileTimeCall evaluates a call of one of Functions, or returns nil for any other.
func (s *exprScope) evaluateCompileTimeCall(c *typecheck.Checker, name *lang.Ident, call *lang.Call) *typecheck.Operand {
	index := slices.IndexFunc(Functions, func(f *funcs.Func) bool { return f.Name == name.Name })
	if index < 0 {
		return nil
	}
	c.Index.Add(name.Span(), typecheck.FunctionSymbol(Functions[index]))
	if !c.CheckPlainCall(call) {
		return typecheck.NewInvalidOperand(call.Span())
	}
	if len(call.Args) != 1 {
		return c.Fail(call.Span(), "bad-call", "`%s` takes one argument: %s", name.Name, Functions[index].Usage())
	}
	e := call.Args[0].Value
	if reason, ok := e.(*lang.String); ok && name.Name == "todo" {
		return c.Fail(call.Span(), "todo", "this is not written yet: %s", reason.Verbatim)
	}
	if name.Name == "asset" {
		return compileAsset(c, e)
	}
	x := c.RequireConstant(c.Value(e), ir.StringType, "the argument of `"+name.Name+"`")
	if x == nil {
		return typecheck.NewInvalidOperand(call.Span())
	}
	switch text := x.Value.(string); name.Name {
	case "asset_alias":
		return compileAlias(c, x, call.Span())
	case "task":
		return s.lookupByID(text, x.Span)
	case "include":
		if included := s.includeFile(x); included != nil {
			s.including = append(s.including, included.Span().Source)
			defer func() { s.including = s.including[:len(s.including)-1] }()
			return c.Expr(included)
		}
	case "read":
		return s.readDataFile(x)
	default:
		c.Errorf(call.Span(), "todo", "this is not written yet: %s", text)
	}
	return typecheck.NewInvalidOperand(call.Span())
}

// lookupByID returns the task or group that a string names.
func (s *exprScope) lookupByID(id string, span diag.Span) *typecheck.Operand {
	s.dagReads++
	if s.dag == nil {
		return typecheck.NewInvalidOperand(span) // It is checked in each dag that uses it.
	}
	n := s.scope.lookupNode(id)
	if n == nil {
		n = s.dag.nodes[id]
	}
	if n != nil {
		return n.newReference(span)
	}
	if !s.scope.mayHaveLostName(id) && !s.dag.isSynthetic && !s.dag.body.incomplete {
		s.Suggest(s.Errorf(span, "unknown-name", "there is no task %q", id), id, func() []symbols.Symbol {
			list := s.scope.listNodeSymbols()
			for _, n := range s.dag.tasks {
				if n.parent.group != nil {
					list = append(list, symbols.Symbol{Name: n.id, Kind: symbols.Task})
				}
			}
			return list
		})
	}
	return typecheck.NewInvalidOperand(span)
}

// openFile returns the file that a constant names, relative to where the constant was written.
func (s *exprScope) openFile(path *typecheck.Operand) *diag.Source {
	baseSource := path.Span.Source
	if path.Literal != nil {
		baseSource = path.Literal.Span().Source
	}
	source, err := s.Files.Read(baseSource, path.Value.(string))
	if err != nil {
		s.Errorf(path.Span, "bad-file", "%v", err)
		return nil
	}
	s.Index.Add(path.Span, symbols.Symbol{Name: source.Path, Kind: symbols.File, Def: source.Span(0, 0)})
	if problem := s.data.checkEncoding(source); problem != nil {
		s.Errorf(problem.Span, problem.Code, "%s", problem.Message).Helpf("%s", problem.Help).AddRelated(path.Span, "read here")
		return nil
	}
	return source
}

func (s *exprScope) includeFile(path *typecheck.Operand) *lang.String {
	source := s.openFile(path)
	if source != nil && s.included[source] == nil {
		s.included[source] = lang.ParseTemplate(source)
		s.Included = append(s.Included, source)
	}
	if slices.Contains(s.including, source) {
		s.Errorf(path.Span, "circular-definition", "%s includes itself", source.Path)
		return nil
	}
	return s.included[source]
}

func (s *exprScope) readDataFile(path *typecheck.Operand) *typecheck.Operand {
	source := s.openFile(path)
	if source == nil {
		return typecheck.NewInvalidOperand(path.Span)
	}
	constant, problem := s.data.decodeFile(source)
	if problem != nil {
		s.Errorf(problem.Span, problem.Code, "%s", problem.Message).AddRelated(path.Span, "read here")
		return typecheck.NewInvalidOperand(path.Span)
	}
	return constant.WithSpan(path.Span)
}
