package airflow

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"dagc/compiler"
	"dagc/compiler/airflow/internal/reroll"
	"dagc/lang/diag"
	"dagc/lang/format"
	"dagc/spec/ir"
)

// compileText compiles text as the content of f, with the other generated files and those in the output directory.
func (f *file) compileText(text string) *compiler.Unit {
	root := f.options.OutputDirectory
	options := compiler.Options{Actions: f.options.Actions, Buffers: map[string][]byte{}}
	for name, generatedText := range f.Files {
		// A generated .dag file is never imported by another.
		if path.Ext(name) != ".dag" {
			options.Buffers[filepath.Join(root, name)] = []byte(generatedText)
		}
	}
	target := compiler.File{Path: f.path, Abs: filepath.Join(root, f.path), Base: root}
	options.Buffers[target.Abs] = []byte(text)
	return compiler.CompileEach([]compiler.File{target}, options)[0]
}

// rerollLoops rewrites the repetitions in f as loops, where those compile to the same tasks and edges.
func (f *file) rerollLoops() {
	source := diag.NewSource(f.path, []byte(reroll.Source(f.text, f.compileText)))
	if formatted, problems := format.Source(source); !problems.HasErrors() {
		f.text = formatted
	}
}

// compileOutput compiles the generated files, and reports each error and each difference in a graph.
func compileOutput(files []*file) {
	for _, f := range files {
		unit := f.compileText(f.text)
		for _, d := range f.dags {
			d.reportDiagnostics(unit)
		}
	}
}

func (d *dag) reportDiagnostics(unit *compiler.Unit) {
	for _, diagnostic := range unit.Diagnostics {
		if diagnostic.Severity == diag.Error && diagnostic.Code != "todo" && d.ownsDiagnostic(unit, diagnostic) {
			appendUnique(&d.report.Problems, fmt.Sprintf("%s:%d: %s", path.Base(diagnostic.Span.Source.Path), diagnostic.Span.StartPosition().Line, diagnostic.Message))
		}
	}
	for _, compiled := range unit.Dags {
		if compiled.ID == d.ID && !unit.Diagnostics.HasErrors() {
			d.compareGraph(compiled.Dag)
		}
	}
}

// ownsDiagnostic reports whether problem is located in d, or outside every dag of the file.
func (d *dag) ownsDiagnostic(unit *compiler.Unit, problem *diag.Diagnostic) bool {
	spans := []diag.Span{problem.Span}
	for _, related := range problem.Related {
		spans = append(spans, related.Span)
	}
	owner := d.ID
	for _, compiled := range unit.Dags {
		if slices.ContainsFunc(spans, func(s diag.Span) bool { return s.Source == compiled.Name.Source && s.Start >= compiled.Name.Start }) {
			owner = compiled.ID
		}
	}
	return owner == d.ID
}

func (d *dag) compareGraph(compiled *ir.Dag) {
	ids := map[string]bool{}
	for _, actual := range compiled.Tasks {
		ids[actual.ID] = true
		if t := d.byID[actual.ID]; t != nil && !slices.Equal(actual.Upstream, slices.Sorted(maps.Keys(t.upstream))) {
			appendUnique(&d.report.Problems, fmt.Sprintf("%s: it follows %s, where the original follows %s", t.ID, actual.Upstream, t.Upstream))
		}
	}
	for _, t := range d.tasks {
		if !ids[t.ID] {
			appendUnique(&d.report.Problems, t.ID+": its id was not kept")
		}
	}
}
