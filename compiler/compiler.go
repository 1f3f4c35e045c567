// Package compiler turns .dag files into IR, or into the list of diagnostics
// that they cause.
//
// Compiling is pure: the same files and defines give the same IR, whatever the
// time, the environment or the order in which files finish. It runs nothing
// that a file says, reads only inside the project's tree, and is bounded.
package compiler

import (
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dagc/compiler/internal/expand"
	"dagc/compiler/internal/lint"
	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// Options is what a compilation depends on besides its files.
type Options struct {
	// Actions contains the actions that tasks may use.
	Actions *action.Registry
	// Defines contains the values of `define`s, as typed after --define.
	Defines map[string]string
	// Buffers contains the text to use in place of some files, by absolute path:
	// an editor's unsaved changes, or standard input.
	Buffers map[string][]byte
	// Now lets a warning say how many runs `catchup` would make. It never changes the IR.
	Now time.Time
	// Index asks for each Unit's Index and Syntax, for an editor.
	Index bool
}

// Unit is one compiled file.
type Unit struct {
	// Path is the file's path, as given or as found in a directory.
	Path string
	// Syntax is the parsed file. Without Options.Index it keeps only its Source,
	// since a tree is several times the size of its IR.
	Syntax *lang.File
	// Dags and Tests are sound only if Diagnostics has no error.
	Dags  []*expand.Dag
	Tests []*ir.Test
	// Diagnostics contains the problems of the file and of what it imports, in order.
	Diagnostics diag.List
	// Inputs contains the absolute path of each file that was read or looked for, its own too.
	Inputs []string
	// Defines names the `define`s that it declares or imports.
	Defines []string
	Index   *symbols.Index

	sources     map[string]*diag.Source
	pools       []*expand.Pool
	ignores     []lang.Ignore
	inDirectory bool
}

// FindSource returns the file that name, an ir.Span.File of the unit, denotes, or nil.
func (u *Unit) FindSource(name string) *diag.Source { return u.sources[name] }

// Result is a set of compiled files.
type Result struct {
	Units []*Unit
	// Diagnostics contains the problems of every unit and those between them, in order.
	Diagnostics diag.List
}

// Compile compiles the files at the paths, in parallel. A directory denotes the
// .dag files below it. The error is for a path that cannot be listed.
func Compile(paths []string, options Options) (*Result, error) {
	var found []File
	for _, path := range paths {
		files, err := Find(path, options.Buffers)
		if err != nil {
			return nil, err
		}
		found = append(found, files...)
	}
	return Link(CompileEach(found, options)), nil
}

// CompileEach compiles each file by itself, in parallel. A file that is listed twice is compiled once.
func CompileEach(list []File, options Options) []*Unit {
	visitedPaths := map[string]bool{}
	list = slices.DeleteFunc(slices.Clone(list), func(f File) bool {
		isDuplicate := visitedPaths[f.Abs]
		visitedPaths[f.Abs] = true
		return isDuplicate
	})
	cache := &fileCache{buffers: options.Buffers}
	units := make([]*Unit, len(list))
	runParallel(len(list), func(i int) { units[i] = compileFile(&unitFiles{fileCache: cache, root: list[i]}, options) })
	return units
}

// runParallel calls work for each index, on one goroutine for each core, whose stack grows only once.
func runParallel(count int, work func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				work(i)
			}
		})
	}
	workers.Wait()
}

func compileFile(files *unitFiles, options Options) (u *Unit) {
	// A panic on one file must not terminate a server or a language server that has other files.
	defer func() {
		if panicValue := recover(); panicValue != nil {
			source := diag.NewSource(files.root.Path, nil)
			u = &Unit{Path: source.Path, Syntax: &lang.File{Source: source}, Inputs: files.inputs()}
			u.Diagnostics.Errorf(source.Span(0, 0), "internal-error", "dagc failed on this file: %v", panicValue).
				Helpf("this is a bug in dagc; please report it with the file and this trace: %s", debug.Stack())
		}
	}()
	u = &Unit{Path: files.root.Path, Syntax: files.parseRoot(), sources: map[string]*diag.Source{}, inDirectory: files.root.InDirectory}
	if options.Index {
		u.Index = &symbols.Index{}
	}
	out := expand.CompileFile(expand.Input{
		File: u.Syntax, Files: files, Data: &files.data, Actions: options.Actions, Defines: options.Defines, Index: u.Index,
	})
	u.Dags = out.Dags
	u.Tests = out.Tests
	u.pools = out.Pools
	u.Defines = out.Defines
	u.Inputs = files.inputs()
	problems := slices.Concat(out.Diagnostics, files.checkLateHookFiles(out.LateHookKeys))
	addLiteralBracesHelp(problems)
	if !problems.HasErrors() {
		problems = append(problems, lint.CheckFile(u.Syntax, out.Dags, options.Now)...)
	}
	problems = append(problems, lint.CheckIgnores(u.Syntax, problems)...)
	for _, module := range out.Modules {
		u.sources[files.Name(module.Source)] = module.Source
		u.ignores = append(u.ignores, module.Ignores...)
	}
	for _, source := range out.Included {
		u.sources[files.Name(source)] = source
	}
	names := slices.Sorted(maps.Keys(u.sources))
	for _, d := range u.Dags {
		d.Meta.Files = names
	}
	u.Diagnostics = lint.FilterIgnored(problems, u.ignores).Sorted()
	if !options.Index {
		u.Syntax = &lang.File{Source: u.Syntax.Source}
	}
	return u
}

// Link gathers compiled files, and checks them against each other.
func Link(units []*Unit) *Result {
	result := &Result{Units: units}
	first := make(map[string]*expand.Dag, len(units))
	for _, u := range units {
		result.Diagnostics = append(result.Diagnostics, u.Diagnostics...)
		for _, d := range u.Dags {
			if other := first[d.ID]; other == nil {
				first[d.ID] = d
			} else if d.ID != "" && other.Name.Source != d.Name.Source {
				result.Diagnostics.Errorf(d.Name, "duplicate-dag", "the dag `%s` is declared in both %s and %s", d.ID, other.Name.Source.Path, d.Name.Source.Path).
					AddRelated(other.Name, "the first is here")
			}
		}
	}
	result.Diagnostics = append(result.Diagnostics, linkPools(units)...)
	result.Diagnostics = append(result.Diagnostics, lintDirectory(units)...).Sorted()
	return result
}

// lintDirectory checks the dags of a directory against each other, unless an error may have hidden one.
func lintDirectory(units []*Unit) diag.List {
	var dags []*expand.Dag
	var ignores []lang.Ignore
	inDirectory := false
	for _, u := range units {
		if len(u.Dags) == 0 && u.Diagnostics.HasErrors() {
			return nil
		}
		dags = append(dags, u.Dags...)
		ignores = append(ignores, u.ignores...)
		inDirectory = inDirectory || u.inDirectory
	}
	if !inDirectory {
		return nil
	}
	return lint.FilterIgnored(lint.CheckDirectory(dags), ignores)
}

// Program returns the sealed IR of files that have no errors.
func Program(units ...*Unit) *ir.Program {
	program := &ir.Program{Format: ir.Format, Dags: []*ir.Dag{}, Sources: map[string]string{}}
	for _, u := range units {
		for _, d := range u.Dags {
			program.Dags = append(program.Dags, d.Dag)
		}
		if len(u.Dags) > 0 {
			for name, source := range u.sources {
				program.Sources[name] = source.Text
			}
		}
	}
	runParallel(len(program.Dags), func(i int) { program.Dags[i].Seal() })
	slices.SortFunc(program.Dags, func(a, b *ir.Dag) int { return strings.Compare(a.ID, b.ID) })
	return program
}
