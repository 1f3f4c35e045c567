package expand

import (
	"maps"
	"slices"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/compiler/keyschema"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// Pool is a compiled pool declaration.
type Pool struct {
	ir.Pool
	NameSpan diag.Span
}

// NewPoolConflictError returns the error for a pool that first and second declare with different limits.
func NewPoolConflictError(first, second *Pool) *diag.Diagnostic {
	return diag.Errorf(second.NameSpan, "conflicting-pool", "the pool `%s` is declared twice, with different limits", second.Name).
		AddRelated(first.NameSpan, "the first is here").Helpf("declare it in one file, and import that file")
}

// pendingPool is a pool declaration that compilePools has not processed yet.
type pendingPool struct {
	scopedStmt[*lang.PoolDecl]
	// compiled is set for a literalPool.
	compiled *Pool
}

// poolCompiler compiles the pool declarations of a unit.
type poolCompiler struct{ *unit }

// declarePool queues stmt for compilePools. An unquoted name is bound to the pool's name as a string.
func (u poolCompiler) declarePool(s *scope, stmt *lang.PoolDecl) {
	if !u.checkPlacement(s.body == nil, s, stmt, "a pool", "at the top level of the file, since dags share it") {
		return
	}
	literal, isLiteral := s.literalPools[stmt]
	u.pendingPools = append(u.pendingPools, pendingPool{scopedStmt[*lang.PoolDecl]{stmt, s}, literal.pool})
	if isLiteral {
		u.bind(s, literal.binding)
	} else if name, isIdent := stmt.Name.(*lang.Ident); isIdent {
		u.scheduleCheck(s, u.bind(s, &binding{name: name, kind: symbols.Pool, doc: stmt.Doc, evaluate: func(d *dag) *typecheck.Operand {
			return u.newChecker(s, d).Constant(name.Name, name.Span())
		}}))
	}
}

// compilePools compiles the pools of the file and of its imports.
func (u poolCompiler) compilePools() {
	u.poolsByName = make(map[string]*Pool, len(u.pendingPools))
	u.Pools = make([]*Pool, 0, len(u.pendingPools))
	for _, pending := range u.pendingPools {
		pool := pending.compiled
		if pool == nil {
			pool = u.compilePool(pending.scope, pending.stmt)
		}
		if pool == nil {
			continue
		}
		if first := u.poolsByName[pool.Name]; first == nil {
			u.poolsByName[pool.Name] = pool
			u.Pools = append(u.Pools, pool)
		} else if !first.HasSameLimits(pool.Pool) {
			u.Diagnostics = append(u.Diagnostics, NewPoolConflictError(first, pool))
		}
	}
}

// compilePool returns nil if the name of stmt is invalid.
func (u poolCompiler) compilePool(s *scope, stmt *lang.PoolDecl) *Pool {
	name := u.evaluateName(s, stmt.Name)
	if name == nil {
		return nil
	}
	keys := readDeclarationKeys(u.unit, s, stmt.Body, "a pool", keyschema.Pool)
	if len(stmt.Body.Stmts) == 0 {
		u.errorf(s.frame, name.Span(), "missing-key", "the pool `%s` needs `slots`, `rate` or both", name.Name)
	}
	if name.Name == defaultPoolName {
		u.errorf(s.frame, name.Span(), "bad-name", "`%s` belongs to the server, and cannot be declared", name.Name).
			Helpf("declare another pool, and name it in `defaults { pool = … }`")
	}
	reader := keyReader{u.unit, keyschema.Pool, keys.get}
	pool := &Pool{NameSpan: name.Span()}
	pool.Pool = ir.Pool{Name: name.Name, Slots: reader.read[int]("slots"), Meta: ir.Meta{Span: u.toIRSpan(name.Span()), Doc: stmt.Doc}}
	if text, isSet := u.evaluateConstantKey(keys.get("rate"), keyschema.Pool.Lookup("rate")).(string); isSet {
		var err error
		if pool.Rate, err = ir.ParseRate(text); err != nil {
			u.errorf(s.frame, keys.get("rate").Value.Span(), "bad-value", "%v", err)
		}
	}
	return pool
}

// defaultPoolName is the pool of the tasks that name none.
const defaultPoolName = "default_pool"

// attachPools sets the Pools of each dag to the declared pools that its tasks and hooks name.
func (u poolCompiler) attachPools() {
	if len(u.Pools) == 0 {
		return
	}
	for _, d := range u.Dags {
		usedPools := map[string]ir.Pool{}
		for task, span := range d.TasksAndHooks() {
			pool := u.poolsByName[task.Pool]
			if pool == nil {
				continue
			}
			usedPools[pool.Name] = pool.Pool
			if pool.Slots > 0 && task.PoolSlots > pool.Slots {
				u.errorf(nil, span, "bad-value", "`%s` can never start: its `pool_slots` is %d, and the `slots` of its pool is %d",
					task.ID, task.PoolSlots, pool.Slots).AddRelated(pool.NameSpan, "the pool is declared here")
			}
		}
		for _, name := range slices.Sorted(maps.Keys(usedPools)) {
			d.Pools = append(d.Pools, usedPools[name])
		}
	}
}
