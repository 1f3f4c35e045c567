package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/compiler"
	"dagc/compiler/keyschema"
	"dagc/spec/ir"
	"dagc/stdlib"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

func TestReference_IsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	p := &referenceWriter{t: t}
	p.writePage()
	if *update {
		if err := os.WriteFile(path, []byte(p.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if actual, err := os.ReadFile(path); string(actual) != p.String() {
		t.Errorf("docs/reference.md is out of date (%v); run: go test ./cmd/e2e -run Reference -update", err)
	}
}

// referenceWriter generates the page from the declarations, and fails the test for an undocumented one.
type referenceWriter struct {
	strings.Builder
	t *testing.T
}

func (p *referenceWriter) writePage() {
	p.WriteString(`# Reference

<!-- Generated from the declarations by: go test ./cmd/e2e -run Reference -update -->

[Actions](#actions) · [Task keys](#task-keys) · [Dag keys](#dag-keys) · [Test keys](#test-keys) · [Names](#names) · [Functions](#functions) · [Methods](#methods)

The [language page](../spec/language.md) says how these fit together.

## Actions

A task has at most one action. The first key of each table selects it.
`)
	for _, a := range stdlib.Actions().All() {
		p.writeAction(a)
	}
	p.writeKeys("Task keys", "Every task takes these, and `defaults` may set them. A value must be known at compile time unless it says otherwise.", keyschema.Task)
	p.writeKeys("Group keys", "They go after a group's call, or in its block. See [Loops and group retries](loops.md).", keyschema.Group)
	p.writeKeys("Dag keys", "Their values must be known at compile time.", keyschema.Dag)
	p.writeKeys("Asset keys", "They go in a block after the asset's URI. See [Partitions](partitions.md).", keyschema.Asset)
	p.writeKeys("Pool keys", "See [Pools](pools.md).", keyschema.Pool)
	p.writeKeys("Test keys", "See [Testing](testing.md).", keyschema.Test)

	p.WriteString("\n## Names\n\nEvery expression of a run can read these.\n")
	p.writeTableHeader("Name", "Type", "Meaning")
	for _, name := range eval.Names() {
		p.writeRow(name.Doc, formatCodeSpan(name.Name), formatCodeSpan(name.Type.String()))
	}
	for _, name := range compiler.Namespaces() {
		p.writeRow(name.Doc, formatCodeSpan(name.Name), "")
	}

	p.WriteString("\n## Functions\n\n`T` and `U` stand for any type, `[x]` for an argument that may be left out, and `...` for any number of them.\n")
	p.writeFunctions(funcs.All())
	p.WriteString("\n### At compile time\n\nEach takes a constant string.\n")
	p.writeFunctions(compiler.CompileTimeFunctions())
	p.WriteString("\n## Methods\n")
	for _, kind := range []ir.Kind{ir.KindTime, ir.KindDuration} {
		fmt.Fprintf(p, "\n### Of a %s\n", kind)
		p.writeFunctions(funcs.Methods(kind))
	}
}

func (p *referenceWriter) writeAction(a *action.Action) {
	fmt.Fprintf(p, "\n### %s\n", a.Name())
	p.writeTableHeader("Key", "Type", "Default", "Meaning")
	for i, key := range a.Keys {
		defaultValue := formatDefault(key.Default)
		if key.Required || i == 0 {
			defaultValue = "required"
		}
		typ := formatCodeSpan(key.Type.String())
		if slices.Contains([]action.Form{action.Constant, action.Verbatim, action.Connection}, key.Form) {
			typ += ", constant"
		}
		p.writeRow(key.Doc, formatCodeSpan(key.Name), typ, defaultValue)
	}
	var notes []string
	if a.SensorOnly {
		notes = append(notes, "It needs `@task.sensor`.")
	}
	switch {
	case a.NoOutput:
		notes = append(notes, "It has no output.")
	case a.Output != nil:
		notes = append(notes, fmt.Sprintf("**Output** (`%s`): %s", a.Output, a.OutputDoc))
	default:
		notes = append(notes, "**Output:** "+a.OutputDoc)
	}
	if !a.NoOutput && a.OutputDoc == "" {
		p.t.Errorf("the output of %s has no documentation", a.Name())
	}
	fmt.Fprintf(p, "\n%s\n", strings.Join(notes, " "))
}

func (p *referenceWriter) writeKeys(title, introduction string, table keyschema.Table) {
	fmt.Fprintf(p, "\n## %s\n\n%s\n", title, introduction)
	p.writeTableHeader("Key", "Type", "Default", "Meaning")
	for _, key := range table {
		typ, doc := key.TypeDescription, key.Doc
		if key.Type != nil {
			typ = formatCodeSpan(key.Type.String())
		}
		if key.Role != "" {
			doc += fmt.Sprintf(" Only for `@task.%s`.", key.Role)
		}
		if key.RunTime {
			doc += " It may depend on the run."
		}
		p.writeRow(doc, formatCodeSpan(key.Name), typ, formatDefault(key.Default))
	}
}

func (p *referenceWriter) writeFunctions(list []*funcs.Func) {
	p.writeTableHeader("Call", "Meaning")
	for _, f := range list {
		calls := make([]string, len(f.Signatures))
		for i, signature := range f.Signatures {
			calls[i] = formatCodeSpan(f.Name + signature.String())
		}
		p.writeRow(f.Doc, strings.Join(calls, "<br>"))
	}
}

func (p *referenceWriter) writeTableHeader(headings ...string) {
	fmt.Fprintf(p, "\n| %s |\n|%s\n", strings.Join(headings, " | "), strings.Repeat("---|", len(headings)))
}

func (p *referenceWriter) writeRow(doc string, cells ...string) {
	if doc == "" {
		p.t.Errorf("%s has no documentation", cells[0])
	}
	for _, cell := range append(cells, doc) {
		fmt.Fprintf(p, "| %s ", strings.NewReplacer("|", `\|`, "\n", " ").Replace(cell))
	}
	p.WriteString("|\n")
}

func formatCodeSpan(text string) string { return "`" + text + "`" }

func formatDefault(v value.Value) string {
	if d, isDuration := v.(time.Duration); isDuration {
		return formatCodeSpan(ir.Duration(d).String())
	}
	if v == nil {
		return ""
	}
	return formatCodeSpan(eval.Literal(v))
}
