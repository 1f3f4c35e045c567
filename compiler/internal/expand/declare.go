package expand

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

const maxIDLength = 250

// declare collects the statements of a block. Those that only bind a name come
// first, since the rest may need them.
func (u *unit) declare(s *scope, stmts []lang.Stmt) {
	var deferredStmts []lang.Stmt
	for _, stmt := range stmts {
		u.ChargeWork(1, stmt.Span())
		if !u.declareName(s, stmt) {
			deferredStmts = append(deferredStmts, stmt)
		}
	}
	for _, stmt := range deferredStmts {
		switch stmt := stmt.(type) {
		case *lang.TaskDecl:
			u.declareTask(s, stmt)
		case *lang.For:
			u.control.expandFor(s, stmt)
		case *lang.If:
			u.control.expandIf(s, stmt)
		}
	}
}

// declareName declares stmt if it requires no evaluation, and reports whether it did.
func (u *unit) declareName(s *scope, stmt lang.Stmt) bool {
	inFile := s.body == nil
	isInDag := !inFile && s.body.group == nil
	switch stmt := stmt.(type) {
	case *lang.TaskDecl, *lang.For, *lang.If:
		return false
	case *lang.BadStmt:
		u.declareInvalid(s, stmt)
	case *lang.LetDecl:
		u.declareLet(s, stmt)
	case *lang.TypeDecl:
		u.typeResolver.declareType(s, stmt)
	case *lang.AssetDecl:
		u.scheduleCheck(s, u.bind(s, &binding{name: stmt.Name, kind: symbols.Asset, doc: stmt.Doc, evaluate: func(d *dag) *typecheck.Operand {
			return u.compileAssetDecl(s, d, stmt)
		}}))
	case *lang.PoolDecl:
		poolCompiler{u}.declarePool(s, stmt)
	case *lang.Import:
		if u.checkPlacement(inFile, s, stmt, "an `import`", "at the top of the file") {
			u.loader.declareImport(s, stmt)
		}
	case *lang.DefineDecl:
		if u.checkPlacement(inFile, s, stmt, "a `define`", "at the top of the file") {
			u.declareDefine(s, stmt)
		}
	case *lang.DagDecl:
		if u.checkPlacement(inFile, s, stmt, "a dag", "at the top level of the file") && len(u.loader.importing) == 0 {
			u.pendingDags = append(u.pendingDags, scopedStmt[*lang.DagDecl]{stmt, s})
		}
	case *lang.TestDecl:
		if u.checkPlacement(inFile, s, stmt, "a test", "after the dag, outside its braces") && len(u.loader.importing) == 0 {
			u.pendingTests = append(u.pendingTests, scopedStmt[*lang.TestDecl]{stmt, s})
		}
	case *lang.ParamDecl:
		if u.checkPlacement(isInDag, s, stmt, "a `param`", "directly inside a dag") {
			s.body.dag.declareParam(s, stmt)
		}
	case *lang.Assign:
		if !inFile && !isInDag && isGroupKey(stmt.Key.Name) {
			u.addSetting(&s.body.groupKeys, &setting{Assign: stmt, scope: s})
		} else if u.checkPlacement(isInDag, s, stmt, "a key", "inside a dag, a task or `defaults { … }`; name a value with `let`") {
			u.addSetting(&s.body.dag.settings, &setting{Assign: stmt, scope: s, inlined: s})
		}
	case *lang.Defaults:
		if u.checkPlacement(!inFile, s, stmt, "`defaults`", "inside a dag or a group") && stmt.Body != nil {
			u.addBlock(&s.body.defaults, stmt.Body, s, s)
		}
	case *lang.Flow:
		if u.checkPlacement(!inFile, s, stmt, "wiring", "inside a dag or a group") {
			s.body.flows = append(s.body.flows, scopedStmt[*lang.Flow]{stmt, s})
		}
	case *lang.Return:
		if !u.checkPlacement(!inFile && !isInDag, s, stmt, "`return`", "inside a group") {
			break
		}
		if first := s.body.result.stmt; first != nil {
			u.errorf(s.frame, stmt.Span(), "duplicate-name", "a group has one `return`").AddRelated(first.Span(), "the first is here")
			break
		}
		s.body.result = scopedStmt[*lang.Return]{stmt, s}
	default:
		u.checkPlacement(false, s, stmt, "this", "inside a `test` block")
	}
	return true
}

// checkPlacement reports stmt as misplaced unless ok is set, and returns ok.
func (u *unit) checkPlacement(ok bool, s *scope, stmt lang.Stmt, subject, validLocation string) bool {
	if !ok {
		u.errorf(s.frame, firstLine(stmt.Span()), "misplaced", "%s is not allowed here", subject).Helpf("it belongs %s", validLocation)
		switch stmt.(type) {
		case *lang.Import, *lang.DefineDecl:
			s.incomplete = true
		}
	}
	return ok
}

func firstLine(span diag.Span) diag.Span {
	line, _, _ := strings.Cut(span.Text(), "\n")
	span.End = span.Start + int32(len(line))
	return span
}

// declareInvalid keeps the uses of a name from repeating the error in its declaration.
func (u *unit) declareInvalid(s *scope, stmt *lang.BadStmt) {
	u.Skipped[stmt.Span()] = true
	text := stmt.Span().Text()
	switch {
	case strings.HasPrefix(text, "for") || strings.HasPrefix(text, "if") || strings.HasPrefix(text, "import") || strings.HasPrefix(text, "param"):
		s.incomplete = true
		if s.body != nil {
			s.body.incomplete = true
		}
	case stmt.Name != nil && s.values[stmt.Name.Name] == nil:
		u.bind(s, &binding{name: stmt.Name, value: typecheck.NewInvalidOperand(stmt.Name.Span())})
	}
}

// scheduleCheck ensures that b is evaluated, and therefore checked, even if it is unused.
func (u *unit) scheduleCheck(s *scope, b *binding) {
	switch {
	case s.body != nil:
		s.body.dag.bindings = append(s.body.dag.bindings, b)
	case len(u.loader.importing) == 0:
		u.loader.modules[u.File].bindings = append(u.loader.modules[u.File].bindings, b)
	}
}

func (u *unit) declareLet(s *scope, stmt *lang.LetDecl) {
	u.scheduleCheck(s, u.bind(s, &binding{name: stmt.Name, kind: symbols.Let, doc: stmt.Doc, evaluate: func(d *dag) *typecheck.Operand {
		c := u.newChecker(s, d)
		x := c.Expr(stmt.Value)
		if stmt.Type != nil {
			x = c.AssignDeclared(x, u.typeResolver.resolveType(s, stmt.Type), stmt.Type.Span(), "`"+stmt.Name.Name+"`")
		}
		if ref, ok := x.Entity.(taskRef); ok {
			ref.alias = true
			x = typecheck.NewEntityOperand(ref, x.Span)
		}
		return x
	}}))
	if _, isTracked := u.used[stmt.Name]; !isTracked && len(u.loader.importing) == 0 {
		u.used[stmt.Name] = false
		u.lets = append(u.lets, stmt.Name)
	}
	if s.body != nil {
		s.body.lets = append(s.body.lets, scopedStmt[*lang.LetDecl]{stmt, s})
	}
}

func (u *unit) declareDefine(s *scope, stmt *lang.DefineDecl) {
	name := stmt.Name.Name
	u.Defines = append(u.Defines, name)
	u.scheduleCheck(s, u.bind(s, &binding{name: stmt.Name, kind: symbols.Define, doc: stmt.Doc, evaluate: func(d *dag) *typecheck.Operand {
		c := u.newChecker(s, d)
		t, x := u.resolveTypeAndDefault(c, s, &stmt.Param, "the define `"+name+"`")
		if stmt.Type != nil && t.Contains(ir.KindSecret) {
			c.Errorf(stmt.Type.Span(), "secret-in-clear", "the define `%s` is stored and shown in plain text, so it cannot be a secret", name).
				Helpf("store it with `dagc secrets set`, and read it as `secrets.%s`", name)
		}
		text, hasValue := u.defineValues[name]
		switch {
		case t == typecheck.Invalid:
			return typecheck.NewInvalidOperand(stmt.Span())
		case !hasValue && x == nil:
			c.Errorf(stmt.Name.Span(), "bad-define", "the define `%s` has no default", name).Helpf("give it with `--define %s=VALUE`", name)
			return typecheck.NewInvalidOperand(stmt.Span())
		case !hasValue:
			return x
		}
		v, err := value.Parse(text, t, c.Location())
		if err != nil {
			return c.Fail(stmt.Name.Span(), "bad-define", "`--define %s` is invalid: %v", name, err)
		}
		return c.Assign(c.Constant(v, stmt.Name.Span()), t, name)
	}}))
}

// resolveTypeAndDefault checks a `param` or `define`. The default is nil if there is none.
func (u *unit) resolveTypeAndDefault(c *typecheck.Checker, s *scope, p *lang.Param, subject string) (*ir.Type, *typecheck.Operand) {
	t := u.typeResolver.resolveStoredType(s, p.Type, subject)
	if p.Value == nil {
		if t.Optional {
			return t, c.Assign(c.Constant(nil, p.Name.Span()), t, subject)
		}
		return t, nil
	}
	x := c.Value(p.Value)
	if t == nil {
		t = typecheck.ToDeclarable(x.Type)
	}
	if isConstant := c.RequireConstant(x, t, "the default of "+subject); isConstant != nil {
		if p.Type == nil {
			isConstant = isConstant.WithSpan(isConstant.Span)
			isConstant.Spelling = x.Spelling // Only a declared type says that a number is meant.
		}
		return t, isConstant
	}
	return t, typecheck.NewInvalidOperand(x.Span)
}

// evaluateName evaluates the name in a declaration or after `as`. It is nil after an error.
func (u *unit) evaluateName(s *scope, e lang.Expr) *lang.Ident {
	if ident, ok := e.(*lang.Ident); ok && len(ident.Name) <= maxIDLength {
		return ident
	}
	c := u.newChecker(s, nil)
	id := e.Span().Text()
	if _, ok := e.(*lang.Ident); !ok {
		x := c.Value(e)
		if !x.IsConstant {
			c.CheckInterpolations(x, false)
			c.ReportNotConstant(x, "a name").Helpf("to make one task for each element of a run-time list, call a template with `each`")
			return nil
		}
		id = x.Value.(string)
	}
	if strings.TrimSpace(id) == "" || utf8.RuneCountInString(id) > maxIDLength || strings.ContainsFunc(id, unicode.IsControl) {
		c.Errorf(e.Span(), "bad-name", "a name has 1 to %d characters, and no line breaks or control characters", maxIDLength)
		return nil
	}
	if !ir.Addressable(id) {
		c.Errorf(e.Span(), "bad-name", "%q cannot be a name, since the URL of its page could not contain it", id).Helpf("add a word to it")
		return nil
	}
	return lang.NewIdent(id, e.Span())
}

func (u *unit) declareTask(s *scope, decl *lang.TaskDecl) {
	name := u.evaluateName(s, decl.Name)
	switch {
	case name == nil && s.body != nil:
		s.body.incomplete = true
	case name == nil:
	case s.body != nil && len(decl.Params) == 0:
		s.body.add(name, &node{decl: decl, declScope: s})
	case s.templates[name.Name] != nil:
		u.reportDuplicate(s, name, s.templates[name.Name].name.Span())
	default:
		t := &template{decl, name, s}
		if s.templates == nil {
			s.templates = map[string]*template{}
		}
		s.templates[name.Name] = t
		if u.Index != nil {
			u.Index.Add(name.Span(), t.symbol())
		}
		if s.body != nil {
			s.body.dag.templates = append(s.body.dag.templates, t)
		} else if len(u.loader.importing) == 0 {
			u.templates = append(u.templates, t)
		}
	}
}
