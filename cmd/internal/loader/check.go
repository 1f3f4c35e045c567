package loader

import (
	"path/filepath"
	"slices"
	"strings"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/runtime/service"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/timetable"
)

// CheckResult is the result of Check.
type CheckResult struct {
	Files       int
	Dags        []*ir.Dag
	Diagnostics diag.List
}

// Check finds the problems of source files, directories and serialized programs.
func (l Loader) Check(paths ...string) (*CheckResult, error) {
	checkResult, options := &CheckResult{}, l.Options()
	var sources []string
	for _, path := range paths {
		if path != Stdin && filepath.Ext(path) != ".json" {
			sources = append(sources, path)
			continue
		}
		data, err := readInput(path)
		if err != nil {
			return nil, err
		}
		if isSerialized(path, data) {
			checkResult.addProgram(l.displayName(path), data, options.Actions)
		} else {
			sources = append(sources, l.addBuffer(options, path, data))
		}
	}
	if len(sources) == 0 && len(l.Defines) > 0 {
		return nil, newAlreadyCompiledError(paths[0])
	} else if len(sources) == 0 {
		return checkResult, nil
	}
	result, err := l.compile(sources, options)
	if err != nil {
		return nil, err
	}
	checkResult.AddCompiled(result)
	return checkResult, nil
}

// AddCompiled adds the files, dags and diagnostics of result.
func (c *CheckResult) AddCompiled(result *compiler.Result) {
	for _, u := range result.Units {
		for _, d := range u.Dags {
			c.Dags = append(c.Dags, d.Dag)
		}
	}
	c.Files += len(result.Units)
	c.Diagnostics = slices.Concat(c.Diagnostics, result.Diagnostics).Sorted()
}

// addProgram reports the errors that would prevent a serialized program from running.
func (c *CheckResult) addProgram(name string, data []byte, actions *action.Registry) {
	c.Files++
	fileSpan := diag.NewSource(name, nil).Span(0, 0)
	program, err := ir.Decode(data)
	if err != nil {
		c.Diagnostics.Errorf(fileSpan, "bad-program", "%v", err)
		return
	}
	c.Dags = append(c.Dags, program.Dags...)
	for _, dag := range program.Dags {
		if _, err = timetable.New(dag.Schedule); err == nil {
			err = service.CheckActions(dag, actions)
		}
		if err != nil {
			c.Diagnostics.Errorf(fileSpan, "bad-program", "dag `%s`: %v", dag.ID, err)
		}
	}
}

// FormatDiagnostics returns the diagnostics of unit as plain text.
func FormatDiagnostics(unit *compiler.Unit) string {
	var text strings.Builder
	_ = diag.WriteText(&text, unit.Diagnostics, false) // Writing to a strings.Builder cannot fail.
	return text.String()
}
