package expand

import (
	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
)

const previousOutput = "previous_output"

// Namespaces declares the built-in names beside eval.Names, for the reference and for editors.
var Namespaces = []symbols.Symbol{
	{Name: "params", Kind: symbols.Builtin, Doc: "The run's params, each with its declared type."},
	{Name: "vars", Kind: symbols.Builtin, Doc: "The variables: `vars.name` is a string."},
	{Name: "secrets", Kind: symbols.Builtin, Doc: "The secrets: `secrets.name` is masked wherever it is shown."},
	{Name: "conns", Kind: symbols.Builtin, Doc: "The connections: `conns.name` has `uri`, `host`, `port`, `schema`, `login`, `password` and `extra`."},
	{Name: previousOutput, Kind: symbols.Builtin, Doc: "This task's output in the last earlier run where it succeeded, or nil. It implies `depends_on_past`."},
}

// untrustedContextNames lists the context variables that may contain untrusted text.
var untrustedContextNames = map[string]bool{"run_id": true, "run_url": true, "events": true, "failure": true, "run_dir": true, "dag_dir": true}

func contextSymbol(n eval.Name) symbols.Symbol {
	return symbols.Symbol{Name: n.Name, Kind: symbols.Builtin, Type: n.Type, Doc: n.Doc}
}

func (s *exprScope) contextNames() []symbols.Symbol {
	list := append([]symbols.Symbol(nil), Namespaces...)
	if s.findLoop() != nil {
		list = append(list, LoopNames...)
	}
	if s.keyVariable != nil {
		list = append(list, *s.keyVariable)
	}
	for _, n := range eval.Names() {
		if n.Name != "run_state" || s.inTest {
			list = append(list, contextSymbol(n))
		}
	}
	return list
}

// lookupContextName returns a built-in name, or nil.
func (s *exprScope) lookupContextName(name *lang.Ident) *typecheck.Operand {
	span := name.Span()
	read := typecheck.Read{Kind: typecheck.ReadContext, Name: name.Name, Span: span}
	for _, n := range eval.Names() {
		if n.Name == name.Name {
			s.Index.Add(span, contextSymbol(n))
			x := typecheck.NewRunTimeOperand(n.Name, n.Type, span, read)
			x.FreeText = untrustedContextNames[n.Name]
			if n.Name == "run_state" {
				x.Type = runStates
			}
			return x
		}
	}
	for _, symbol := range Namespaces {
		if symbol.Name == name.Name {
			s.Index.Add(span, symbol)
		}
	}
	switch name.Name {
	case "params":
		s.dagReads++
		return typecheck.NewEntityOperand(paramsRef{s.dag}, span)
	case "vars":
		return typecheck.NewEntityOperand(settingStore{"vars", typecheck.ReadVar, ir.StringType}, span)
	case "secrets":
		return typecheck.NewEntityOperand(settingStore{"secrets", typecheck.ReadSecret, ir.SecretType}, span)
	case "conns":
		return typecheck.NewEntityOperand(settingStore{"conns", typecheck.ReadConn, eval.ConnType}, span)
	case previousOutput:
		t := ir.AnyType
		if s.task != nil && s.task.instance != nil {
			if declared := s.task.instance.declared; declared != nil {
				t = declared
			}
		}
		return typecheck.NewRunTimeOperand(previousOutput, t.OrNil(), span, read)
	}
	return s.lookupLoopName(name)
}

// settingStore is `vars`, `secrets` or `conns`. A task receives only the entries that it references, so a
// name cannot be computed at run time.
type settingStore struct {
	name string
	read typecheck.ReadKind
	elem *ir.Type
}

// Value implements typecheck.Entity.
func (s settingStore) Value(c *typecheck.Checker, span diag.Span) *typecheck.Operand {
	c.Errorf(span, "not-constant", "`%s` is read one entry at a time, by a name that is known at compile time", s.name).Helpf("write `%s.name`", s.name)
	return typecheck.NewInvalidOperand(span)
}

// Member implements typecheck.Entity.
func (s settingStore) Member(_ *typecheck.Checker, name *lang.Ident, fullSpan diag.Span) *typecheck.Operand {
	return typecheck.NewRunTimeOperand(typecheck.FormatMemberPath(s.name, name.Name), s.elem, fullSpan, typecheck.Read{Kind: s.read, Name: name.Name, Span: fullSpan})
}
