package expand

import (
	"slices"
	"sync"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
)

// literalPool is a valid top-level pool declaration whose keys are literals. It is the same in every file that imports
// it, so those files share it, and must not modify it.
type literalPool struct {
	pool    *Pool
	binding *binding
}

type literalPools = map[*lang.PoolDecl]literalPool

// moduleKey identifies an imported file and its name in the IR, which depends on the importing file's directory.
type moduleKey struct {
	file *lang.File
	name string
}

// loadLiteralPools returns the literal pools of an imported file.
func (u poolCompiler) loadLiteralPools(file *lang.File) literalPools {
	compile, _ := u.data.literalPools.LoadOrStore(moduleKey{file, u.Files.Name(file.Source)}, sync.OnceValue(func() literalPools {
		return compileLiteralPools(Input{File: file, Files: u.Files, Data: u.data, Actions: u.Actions})
	}))
	return compile.(func() literalPools)()
}

// compileLiteralPools omits a pool with a diagnostic, which each importing file then compiles and reports itself.
func compileLiteralPools(in Input) literalPools {
	pools := literalPools{}
	u := newUnit(in)
	for _, stmt := range in.File.Stmts {
		decl, isPool := stmt.(*lang.PoolDecl)
		if !isPool || slices.ContainsFunc(decl.Body.Stmts, isComputedKey) {
			continue
		}
		name, isIdent := decl.Name.(*lang.Ident)
		if !isIdent {
			continue
		}
		u.Diagnostics = nil
		if pool := (poolCompiler{u}).compilePool(&scope{}, decl); len(u.Diagnostics) == 0 {
			pools[decl] = literalPool{pool, newPoolBinding(name, decl.Doc)}
		}
	}
	return pools
}

// isComputedKey reports whether stmt is anything but `key = literal`.
func isComputedKey(stmt lang.Stmt) bool {
	assign, isAssign := stmt.(*lang.Assign)
	if !isAssign {
		return true
	}
	switch value := assign.Value.(type) {
	case *lang.Basic:
		return false
	case *lang.String:
		return len(value.Interpolations) > 0
	}
	return true
}

// newPoolBinding returns a file-level binding of name to its own text, which is already evaluated.
func newPoolBinding(name *lang.Ident, doc string) *binding {
	constant := new(typecheck.Session).Constant(name.Name, name.Span())
	return &binding{name: name, kind: symbols.Pool, doc: doc, value: constant, isFileLevel: true}
}
