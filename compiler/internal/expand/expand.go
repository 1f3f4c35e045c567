// Package expand turns a parsed .dag file into typed task graphs.
//
// Each dag goes through four passes. Declaration collects names and unrolls `for` and `if`. Discovery
// creates a node for each template call, and expands groups. Checking resolves each task's keys. The last
// pass adds the edges. Names are resolved lazily, so declarations may appear in any order.
//
// If no error is reported, each dag is acyclic, every name and type is valid, and every task that a task
// reads is upstream of it. The package reads no clock, network or environment, and its work is bounded.
package expand

import (
	"sync"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// Files loads the files that a program references. Its errors are shown to the user.
type Files interface {
	// Import returns the module at path, as written in the file from.
	Import(from *diag.Source, path string) (*lang.File, error)
	// Read returns the text at path, as written in the file from.
	Read(from *diag.Source, path string) (*diag.Source, error)
	// Name returns how the IR names a source.
	Name(source *diag.Source) string
}

// Input is what compiling one file depends on.
type Input struct {
	File    *lang.File
	Files   Files
	Data    *DataCache
	Actions *action.Registry
	// Defines contains the values given for `define`s, as typed.
	Defines map[string]string
	// Index is filled if it is not nil.
	Index *symbols.Index
}

// Output is a compiled file. Dags and Tests are valid only if Diagnostics has no error.
type Output struct {
	Dags        []*Dag
	Tests       []*ir.Test
	Diagnostics diag.List
	// Pools contains the pools that the file declares or imports.
	Pools []*Pool
	// Modules contains the file and all that it imports, and Included the files
	// whose text it embeds.
	Modules  []*lang.File
	Included []*diag.Source
	// Defines names every `define` that they declare.
	Defines []string
	// LateHookKeys contains the `on_late` key of each asset that the file declares or uses.
	LateHookKeys []diag.Span
}

// Dag is a compiled dag with the source spans that later checks report.
type Dag struct {
	*ir.Dag
	Name diag.Span
	// Keys contains the value of each key that the dag sets.
	Keys map[string]diag.Span
	// SourceInfos describes each of Dag.Tasks, in the same order.
	SourceInfos []TaskSourceInfo

	crossDagOnce  sync.Once
	crossDagTasks []LocatedTask
}

// TaskSourceInfo is the source information of a task that is not in its IR.
type TaskSourceInfo struct {
	Name diag.Span
	// Action is the value of the action's key.
	Action diag.Span
	// IsReferenced is set if a call or a flow names the task.
	IsReferenced bool
	// HasNoEffect is the result of action.Action.HasNoEffect.
	HasNoEffect bool
	// Reads contains its reads of other tasks.
	Reads []typecheck.Read
	// Choices lists the ids that a branch can return, if all are known at compile time.
	Choices []string
}

// unit is the state of compiling one file.
type unit struct {
	Output
	*typecheck.Session
	File    *lang.File
	Files   Files
	Actions *action.Registry
	// defineValues contains the command-line values of `define`s.
	defineValues map[string]string

	loader       *moduleLoader
	control      *controlExpander
	typeResolver typeResolver

	reported map[diagnosticKey]bool
	dags     map[string]*dag
	// pendingDags and pendingTests are compiled after all file-level declarations.
	pendingDags  []scopedStmt[*lang.DagDecl]
	pendingTests []scopedStmt[*lang.TestDecl]
	pendingPools []pendingPool
	poolsByName  map[string]*Pool
	// templates lists the file-level templates of the root file.
	templates []*template
	// used contains the declared names that something refers to.
	used     map[*lang.Ident]bool
	lets     []*lang.Ident
	called   map[*lang.TaskDecl]bool
	data     *DataCache
	included map[*diag.Source]*lang.String
	// depth counts the lazy evaluations in progress.
	depth int
	// dagReads grows whenever an expression depends on the dag it is used in.
	dagReads int
}

// scopedStmt is a statement with its enclosing scope.
type scopedStmt[S lang.Stmt] struct {
	stmt  S
	scope *scope
}

type diagnosticKey struct {
	span diag.Span
	code string
}

func newUnit(in Input) *unit {
	u := &unit{
		File: in.File, Files: in.Files, Actions: in.Actions, defineValues: in.Defines,
		Session: &typecheck.Session{
			Index: in.Index, FieldSpans: map[*ir.Field]diag.Span{}, Skipped: map[diag.Span]bool{}, Manifests: &in.Data.manifests,
		},
		reported: map[diagnosticKey]bool{}, dags: map[string]*dag{},
		used: map[*lang.Ident]bool{}, called: map[*lang.TaskDecl]bool{},
		data: in.Data, included: map[*diag.Source]*lang.String{},
	}
	u.loader = &moduleLoader{unit: u, modules: map[*lang.File]*module{}}
	u.control = &controlExpander{unit: u}
	u.typeResolver = typeResolver{unit: u}
	return u
}

// CompileFile compiles a file.
func CompileFile(in Input) (out *Output) {
	u := newUnit(in)
	if in.Index != nil {
		in.Index.Unchecked = u.Skipped
	}
	defer func() {
		switch stop := recover().(type) {
		case nil:
		case typecheck.Abort:
			out = &u.Output
			out.Diagnostics = append(out.Diagnostics, stop.Diagnostic)
			out.Dags = nil
			out.Tests = nil
		default:
			panic(stop)
		}
	}()
	root := u.loader.loadModule(in.File)
	for _, p := range u.pendingDags {
		u.compileDag(p)
	}
	poolCompiler{u}.compilePools()
	poolCompiler{u}.attachPools()
	u.compileLateDags(root)
	for _, p := range u.pendingTests {
		u.compileTest(p)
	}
	for _, t := range u.templates {
		if !u.called[t.decl] {
			u.checkUncalledTemplate(t)
		}
	}
	u.checkUnused(root)
	return &u.Output
}

// errorf reports an error once per span and code, however often a loop or template is expanded. The
// expansion frames of from are added as related locations.
func (u *unit) errorf(from *expansionFrame, span diag.Span, code, format string, args ...any) *diag.Diagnostic {
	if u.reported[diagnosticKey{span, code}] {
		return &diag.Diagnostic{Span: span} // A duplicate: it has no code and is discarded.
	}
	u.reported[diagnosticKey{span, code}] = true
	d := u.Diagnostics.Errorf(span, code, format, args...)
	for shown := 0; from != nil && shown < 8; from, shown = from.outer, shown+1 {
		d.AddRelated(from.span, from.label())
	}
	return d
}

// runNested calls evaluate, which may recursively trigger other lazy evaluations. Deep recursion continues
// on a new goroutine, since a stack overflow would terminate the process.
func (u *unit) runNested(evaluate func()) {
	const framesPerStack = 1000
	u.depth++
	defer func() { u.depth-- }()
	if u.depth%framesPerStack != 0 {
		evaluate()
		return
	}
	done := make(chan any)
	go func() {
		defer func() { done <- recover() }()
		evaluate()
	}()
	if stop := <-done; stop != nil {
		panic(stop)
	}
}

// toIRSpan converts s to an IR span.
func (u *unit) toIRSpan(s diag.Span) ir.Span {
	from := s.StartPosition()
	return ir.Span{File: u.Files.Name(s.Source), Line: from.Line, Column: from.Column}
}
