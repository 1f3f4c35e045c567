// Package actiontest calls an action without a compiler or a worker.
package actiontest

import (
	"io"
	"strings"
	"testing"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// Secret is the only text that a try from NewTry masks.
const Secret = `s3cr3t'wi\th-quirks`

// Fields holds the keys of a task.
type Fields = map[string]value.Value

// NewTry returns a try of an ordinary task in UTC, with its own temporary directory.
func NewTry(t testing.TB, fields Fields) *action.Try {
	now := time.Now()
	return &action.Try{
		Task: &ir.Task{}, Fields: fields, Location: time.UTC, Now: now, FirstPokeTime: now, Dir: t.TempDir(), Log: io.Discard,
		CheckOutput: func(value.Value) error { return nil },
		Mask:        func(text string) string { return strings.ReplaceAll(text, Secret, conn.Placeholder) },
	}
}

// Template returns a template of text in which each {{}} is an element of interpolations.
func Template(text string, interpolations ...value.Value) value.Template {
	return value.Template{Text: strings.Split(text, "{{}}"), Interpolations: interpolations}
}

// Operand returns the operand for text, in which each {{}} is a run-time value of the corresponding type in
// interpolations.
func Operand(text string, interpolations ...*ir.Type) *action.Operand {
	operand := &action.Operand{Type: ir.StringType, Text: strings.Split(text, "{{}}")}
	if len(interpolations) == 0 {
		operand.IsConstant = true
		operand.Value = text
	}
	for _, t := range interpolations {
		operand.Interpolations = append(operand.Interpolations, &action.Operand{Type: t})
	}
	return operand
}

// AssertError fails the test unless the message of err contains every element of texts.
func AssertError(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("the error is %v, expected one with %q", err, text)
		}
	}
}
