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

var basicTypes = []*ir.Type{ir.StringType, ir.IntType, ir.FloatType, ir.BoolType, ir.TimeType, ir.DurationType, ir.SecretType, ir.AnyType}

// foreignTypes maps the names of other languages to ours.
var foreignTypes = map[string]string{
	"str": "string", "text": "string", "integer": "int", "long": "int", "number": "float", "double": "float", "boolean": "bool",
	"date": "time", "datetime": "time", "timestamp": "time", "timedelta": "duration", "dict": "map", "object": "map", "array": "list",
	"sql": "code", "ident": "code", "fragment": "code",
}

func builtinType(name string) *ir.Type {
	for _, t := range basicTypes {
		if string(t.Kind) == name {
			return t
		}
	}
	return nil
}

// typeResolver declares named types and resolves type expressions to IR types.
type typeResolver struct {
	unit *unit
}

func (tr typeResolver) declareType(s *scope, decl *lang.TypeDecl) {
	name := decl.Name.Name
	switch {
	case builtinType(name) != nil || name == "list" || name == "map":
		tr.unit.errorf(s.frame, decl.Name.Span(), "duplicate-name", "`%s` is a built-in type", name)
	case s.types[name] != nil:
		tr.unit.reportDuplicate(s, decl.Name, s.types[name].decl.Name.Span())
	default:
		if s.types == nil {
			s.types = map[string]*namedType{}
		}
		named := &namedType{decl: decl, declScope: s}
		s.types[name] = named
		tr.unit.scheduleCheck(s, &binding{name: decl.Name, kind: symbols.Type, doc: decl.Doc, evaluate: func(*dag) *typecheck.Operand {
			return &typecheck.Operand{Type: tr.expandNamed(named, decl.Name.Span())}
		}})
	}
}

// resolveType returns the type that t names, or nil for no type.
func (tr typeResolver) resolveType(s *scope, t lang.Type) *ir.Type {
	if t == nil {
		return nil
	}
	resolved := tr.buildType(s, t)
	if typecheck.IsTooLarge(resolved) {
		tr.unit.errorf(s.frame, t.Span(), "too-deep", "this type has more than %d levels or %d parts", ir.MaxNesting, typecheck.MaxTypeParts)
		return typecheck.Invalid
	}
	if resolved.Contains(typecheck.Invalid.Kind) {
		return typecheck.Invalid
	}
	return resolved
}

// resolveStoredType is resolveType for a value that is stored, which cannot be code. subject names it in the error.
func (tr typeResolver) resolveStoredType(s *scope, t lang.Type, subject string) *ir.Type {
	resolved := tr.resolveType(s, t)
	if resolved != nil && resolved.Contains(funcs.KindCode) {
		tr.unit.errorf(s.frame, t.Span(), "type-mismatch", "%s is data, so its type cannot contain `code`", subject).
			Helpf("declare a `string`, and pass it to `ident(…)` where it is used")
		return typecheck.Invalid
	}
	return resolved
}

// lowerArgumentType returns the IR type of a parameter of type t. The IR has no type for code, which needs no
// run-time check because only an expression of the program can produce it.
func lowerArgumentType(t *ir.Type) *ir.Type {
	declarable := typecheck.ToDeclarable(t)
	if declarable.Contains(funcs.KindCode) {
		return ir.AnyType
	}
	return declarable
}

func (tr typeResolver) buildType(s *scope, t lang.Type) *ir.Type {
	switch t := t.(type) {
	case *lang.OptionalType:
		return tr.buildType(s, t.Type).OrNil()
	case *lang.EnumType:
		var values []string
		for _, choice := range t.Values {
			if !slices.Contains(values, choice.Verbatim) {
				values = append(values, choice.Verbatim)
			}
		}
		return ir.EnumOf(values...)
	case *lang.RecordType:
		record := ir.RecordOf(make([]ir.Field, len(t.Fields))...)
		first := map[string]diag.Span{}
		for i, f := range t.Fields {
			if firstSpan, isDuplicate := first[f.Name.Name]; isDuplicate {
				tr.unit.reportDuplicate(s, f.Name, firstSpan)
			}
			first[f.Name.Name] = f.Name.Span()
			record.Fields[i] = ir.Field{Name: f.Name.Name, Type: tr.buildType(s, f.Type)}
			tr.unit.FieldSpans[&record.Fields[i]] = f.Name.Span()
			tr.unit.Index.Add(f.Name.Span(), symbols.Symbol{Name: f.Name.Name, Kind: symbols.Field, Def: f.Name.Span(), Type: record.Fields[i].Type})
		}
		return record
	}
	return tr.lookupType(s, t.(*lang.NamedType))
}

func (tr typeResolver) lookupType(s *scope, t *lang.NamedType) *ir.Type {
	name := t.Name.Name
	from := s
	if t.Module != nil {
		x := tr.unit.newChecker(s, nil).Expr(t.Module)
		m, ok := x.Entity.(*module)
		if !ok {
			if !x.IsInvalid() {
				tr.unit.errorf(s.frame, t.Module.Span(), "unknown-type", "`%s` is not an imported module", t.Module.Name)
			}
			return typecheck.Invalid
		}
		from = m.scope
	} else if name == "list" || name == "map" {
		if t.Arg == nil {
			tr.unit.errorf(s.frame, t.Span(), "unknown-type", "`%s` needs the type of its elements", name).
				Helpf("write `%s<string>`, or `%[1]s<any>` for anything", name).ProposeFix(name + "<any>")
			return typecheck.Invalid
		}
		return &ir.Type{Kind: ir.Kind(name), Elem: tr.buildType(s, t.Arg)}
	}
	resolved := builtinType(name)
	for in := from; in != nil && resolved == nil; in = in.outer {
		if named := in.types[name]; named != nil {
			resolved = tr.expandNamed(named, t.Name.Span())
			tr.unit.Index.Add(t.Name.Span(), symbols.Symbol{Name: name, Kind: symbols.Type, Def: named.decl.Name.Span(), Type: resolved, Doc: named.decl.Doc})
		}
	}
	// Unlike the other built-in types, `code` can be shadowed, since it is a natural name for a program's own type.
	if resolved == nil && t.Module == nil && name == string(funcs.KindCode) {
		resolved = funcs.Code
	}
	switch {
	case resolved != nil && t.Arg != nil:
		tr.unit.errorf(s.frame, t.Arg.Span(), "unknown-type", "only `list` and `map` take a type in `< >`")
	case resolved != nil:
		return resolved
	case !from.mayHaveLostName(name):
		d := tr.unit.errorf(s.frame, t.Name.Span(), "unknown-type", "there is no type `%s`", name)
		tr.unit.Suggest(d, name, func() []symbols.Symbol { return visibleTypes(from, t.Module == nil) })
		if replacement := foreignTypes[name]; replacement != "" {
			d.Helpf("did you mean `%s`?", replacement).ProposeFix(replacement)
		}
	}
	return typecheck.Invalid
}

func visibleTypes(s *scope, builtin bool) []symbols.Symbol {
	var list []symbols.Symbol
	if builtin {
		list = symbols.NewSymbols(symbols.Type, ir.KindList, ir.KindMap, funcs.KindCode)
		for _, t := range basicTypes {
			list = append(list, symbols.Symbol{Name: string(t.Kind), Kind: symbols.Type})
		}
	}
	for ; s != nil; s = s.outer {
		for name, named := range s.types {
			list = append(list, symbols.Symbol{Name: name, Kind: symbols.Type, Def: named.decl.Name.Span(), Type: named.resolved, Doc: named.decl.Doc})
		}
	}
	return list
}

func (tr typeResolver) expandNamed(named *namedType, span diag.Span) *ir.Type {
	if named.isEvaluating {
		tr.unit.errorf(nil, span, "circular-definition", "the type `%s` contains itself", named.decl.Name.Name).Helpf("use `any` for the part that nests")
		return typecheck.Invalid
	}
	if named.resolved == nil {
		named.isEvaluating = true
		tr.unit.runNested(func() { named.resolved = tr.resolveType(named.declScope, named.decl.Type) })
		named.isEvaluating = false
	}
	return named.resolved
}
