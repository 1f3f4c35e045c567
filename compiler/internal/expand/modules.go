package expand

import (
	"maps"
	"path"
	"slices"
	"strings"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// module is a file's top level. An import exposes its types, constants, assets and templates.
type module struct {
	*unit
	file  *lang.File
	scope *scope
	// bindings contains the file-level names to check even if nothing uses them.
	bindings []*binding
}

// moduleLoader loads each imported file once and detects import cycles.
type moduleLoader struct {
	unit    *unit
	modules map[*lang.File]*module
	// importing contains the imports being followed, outermost first.
	importing []*lang.Import
}

func (ml *moduleLoader) loadModule(file *lang.File) *module {
	m := &module{unit: ml.unit, file: file, scope: &scope{}}
	ml.modules[file] = m
	ml.unit.Modules = append(ml.unit.Modules, file)
	ml.unit.Diagnostics = append(ml.unit.Diagnostics, file.Errors...)
	m.scope.incomplete = len(file.Stmts) == 0 && len(file.Errors) > 0
	if len(ml.importing) > 0 && ml.unit.Index == nil { // An index records the keys of each pool.
		m.scope.literalPools = poolCompiler{ml.unit}.loadLiteralPools(file)
		m.scope.values = make(map[string]*binding, len(m.scope.literalPools))
		ml.unit.pendingPools = slices.Grow(ml.unit.pendingPools, len(m.scope.literalPools))
	}
	ml.unit.declare(m.scope, file.Stmts)
	return m
}

func (ml *moduleLoader) declareImport(s *scope, stmt *lang.Import) {
	name := stmt.As
	if name == nil {
		name = lang.NewIdent(strings.TrimSuffix(path.Base(stmt.Path.Verbatim), ".dag"), stmt.Path.Span())
	}
	b := ml.unit.bind(s, &binding{name: name, kind: symbols.Module, doc: stmt.Doc, value: typecheck.NewInvalidOperand(stmt.Span())})
	ml.unit.Index.Add(name.Span(), b.symbol())
	if !ir.IsIdentifier(name.Name) {
		ml.unit.errorf(s.frame, name.Span(), "bad-name", "`%s` cannot name a module", name.Name).Helpf("give it a name with `as`")
	}
	if len(stmt.Path.Interpolations) > 0 {
		ml.unit.errorf(s.frame, stmt.Path.Span(), "not-constant", "the path of an import has no interpolations")
		return
	}
	file, err := ml.unit.Files.Import(stmt.Span().Source, stmt.Path.Verbatim)
	if err != nil {
		ml.unit.errorf(s.frame, stmt.Path.Span(), "bad-file", "%v", err)
		return
	}
	ml.unit.Index.Add(stmt.Path.Span(), symbols.Symbol{Name: name.Name, Kind: symbols.File, Def: file.Source.Span(0, 0)})
	ml.importing = append(ml.importing, stmt)
	defer func() { ml.importing = ml.importing[:len(ml.importing)-1] }()
	if start := slices.IndexFunc(ml.importing, func(i *lang.Import) bool { return i.Span().Source == file.Source }); start >= 0 {
		ml.reportImportCycle(ml.importing[start:])
		return
	}
	if len(ml.importing) > ir.MaxNesting {
		typecheck.AbortCompilation(stmt.Path.Span(), "too-deep", "imports are nested more than %d levels deep", ir.MaxNesting)
	}
	m := ml.modules[file]
	if m == nil {
		m = ml.loadModule(file)
	}
	b.value = typecheck.NewEntityOperand(m, stmt.Span())
}

func (ml *moduleLoader) reportImportCycle(cycle []*lang.Import) {
	var names []string
	for _, stmt := range cycle {
		names = append(names, ml.unit.Files.Name(stmt.Span().Source))
	}
	d := ml.unit.errorf(nil, cycle[0].Path.Span(), "import-cycle", "these files import each other: %s -> %s", strings.Join(names, " -> "), names[0]).
		Helpf("move what they share into a file of its own")
	for _, stmt := range cycle[1:] {
		d.AddRelated(stmt.Path.Span(), "imported here")
	}
}

// Value implements typecheck.Entity.
func (m *module) Value(c *typecheck.Checker, span diag.Span) *typecheck.Operand {
	return c.Fail(span, "type-mismatch", "`%s` is a module, and has no value of its own", span.Text())
}

// Member implements typecheck.Entity.
func (m *module) Member(c *typecheck.Checker, name *lang.Ident, fullSpan diag.Span) *typecheck.Operand {
	if b := m.scope.values[name.Name]; b != nil {
		return getExprScope(c).useBinding(b, name).WithSpan(fullSpan)
	}
	if t := m.scope.templates[name.Name]; t != nil {
		return getExprScope(c).reportUncalled(t, name)
	}
	if !m.scope.incomplete {
		d := c.Errorf(name.Span(), "unknown-name", "%s declares no `%s`", m.Files.Name(m.file.Source), name.Name)
		c.Suggest(d, name.Name, func() []symbols.Symbol { return slices.Concat(m.scope.listLocalValues(), m.scope.listLocalTemplates()) })
	}
	return typecheck.NewInvalidOperand(fullSpan)
}

func (s *scope) listLocalValues() (list []symbols.Symbol) {
	for _, name := range slices.Sorted(maps.Keys(s.values)) {
		if b := s.values[name]; b.kind != "" {
			list = append(list, b.symbol())
		}
	}
	return list
}

func (s *scope) listLocalTemplates() (list []symbols.Symbol) {
	for _, name := range slices.Sorted(maps.Keys(s.templates)) {
		list = append(list, s.templates[name].symbol())
	}
	return list
}

// resolveCallee returns the template that a call names, or nil, and the name itself.
func (u *unit) resolveCallee(s *scope, e lang.Expr) (t *template, name *lang.Ident) {
	switch e := e.(type) {
	case *lang.Ident:
		t = s.lookupTemplate(e.Name)
		name = e
	case *lang.Member:
		prefix, ok := e.X.(*lang.Ident)
		if !ok {
			return nil, nil
		}
		if b := s.lookupValue(prefix.Name); b != nil && b.kind == symbols.Module && b.value.Entity != nil {
			t = b.value.Entity.(*module).scope.templates[e.Name.Name]
			name = e.Name
			u.Index.Add(prefix.Span(), b.symbol())
		}
	}
	return t, name
}

// markCalled records a call of template t at name.
func (u *unit) markCalled(t *template, name *lang.Ident) {
	u.called[t.decl] = true
	if u.Index != nil {
		u.Index.Add(name.Span(), t.symbol())
	}
}
