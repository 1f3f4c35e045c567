package testrunner

import (
	"fmt"
	"io"
	"strings"
	"time"

	"dagc/cmd/internal/progress"
	"dagc/lang/diag"
	"dagc/runtime/dagtest"
	"dagc/runtime/engine"
	"dagc/spec/ir"
)

// Report contains the tests in the order of their files.
type Report []Case

// Case is one test that ran.
type Case struct {
	File        string               `json:"file"`
	Line        int                  `json:"line"`
	DagID       string               `json:"dag_id"`
	Name        string               `json:"name"`
	Passed      bool                 `json:"passed"`
	Seconds     float64              `json:"seconds"`
	Failures    []Failure            `json:"failures,omitempty"`
	FailedTasks []dagtest.FailedTask `json:"failed_tasks,omitempty"`
}

// Failure is a dagtest.Failure with its line of source.
type Failure struct {
	Line    int               `json:"line"`
	Source  string            `json:"source"`
	Message string            `json:"message"`
	Values  []dagtest.Operand `json:"values,omitempty"`
	Reads   []dagtest.Operand `json:"reads,omitempty"`
	Help    string            `json:"help,omitempty"`
}

// newCase returns the case of a test in a source.
func newCase(test *ir.Test, source *diag.Source, result dagtest.Result, duration time.Duration) Case {
	c := Case{
		File: source.Path, Line: test.Span.Line, DagID: test.Dag.ID, Name: test.Name,
		Passed: len(result.Failures) == 0, Seconds: duration.Round(time.Microsecond).Seconds(), FailedTasks: result.Failed,
	}
	for _, f := range result.Failures {
		line, _ := source.Line(f.Span.Line)
		c.Failures = append(c.Failures, Failure{f.Span.Line, strings.TrimSpace(line), f.Message, f.Values, f.Reads, f.Help})
	}
	return c
}

// Failed counts the tests that failed.
func (r Report) Failed() (count int) {
	for _, c := range r {
		if !c.Passed {
			count++
		}
	}
	return count
}

// WriteText writes a line for each test, the details of each failure, and the totals.
func (r Report) WriteText(w io.Writer, palette progress.Palette) error {
	var out strings.Builder
	for _, c := range r {
		status := palette.State(engine.Success, "ok  ")
		if !c.Passed {
			status = palette.State(engine.Failed, "FAIL")
		}
		fmt.Fprintf(&out, "%s %s: %s\n%s", status, c.DagID, c.Name, indentLines("     ", c.formatFailures()))
	}
	fmt.Fprintf(&out, "%d passed, %d failed\n", len(r)-r.Failed(), r.Failed())
	_, err := io.WriteString(w, out.String())
	return err
}

// formatFailures returns the details of the test's failures.
func (c Case) formatFailures() string {
	var out strings.Builder
	for _, f := range c.Failures {
		fmt.Fprintf(&out, "%s:%d: %s\n", c.File, f.Line, f.Message)
		if !strings.HasPrefix(f.Source, "test ") {
			fmt.Fprintf(&out, "  %d | %s\n", f.Line, f.Source)
		}
		if len(f.Values) == 2 {
			fmt.Fprintf(&out, "  left:  %s\n  right: %s\n", f.Values[0].Value, f.Values[1].Value)
		}
		for _, reference := range f.Reads {
			fmt.Fprintf(&out, "  %s is %s\n", reference.Expression, reference.Value)
		}
		if f.Help != "" {
			fmt.Fprintf(&out, "  help: %s\n", f.Help)
		}
	}
	for _, task := range c.FailedTasks {
		fmt.Fprintf(&out, "`%s` failed: %s\n%s", task.Task, task.Error, indentLines("  | ", task.LogTail))
	}
	return out.String()
}

func indentLines(prefix, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(prefix + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
}
