// Package action defines the interface that actions implement.
//
// An action declares its keys with their types, defaults and documentation once. The type checker, the
// language server and the reference page read that declaration; the worker evaluates the keys and calls Run.
// To add an action, add an Action value to a Registry.
package action

import (
	"context"
	"encoding/json"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// Action is one way to compute a task's result.
type Action struct {
	// Keys lists the action's keys. Keys[0] selects the action: its Name is the action's name, and its Doc
	// describes the action.
	Keys []Key
	// Output is the result type, if the action has a fixed one. Otherwise the task declares the type, and
	// without a declaration no result is stored.
	Output *ir.Type
	// WatcherOutput, if it is not nil, is the result type when the task watches an asset.
	WatcherOutput *ir.Type
	// OutputDoc describes the output on the reference page.
	OutputDoc string
	// NoOutput marks an action that returns no result, so a task cannot declare an output.
	NoOutput bool
	// ResolvesAliases marks an action whose Run adds the event of each alias among the task's outlets, with the list of
	// the URIs of its assets. For any other action, the output names them.
	ResolvesAliases bool
	// SensorOnly marks an action that needs @task.sensor.
	SensorOnly bool
	// InScheduler marks an action that runs in the scheduler process and is never dispatched to a worker.
	// Its Run must be idempotent: after a restart or a failover, the scheduler calls it again for the same try.
	InScheduler bool
	// ReadyByValue makes a sensor not ready when the result is false or nil.
	// Any other action is ready unless Run returns NotReady.
	ReadyByValue bool
	// ReadsContext reports whether Run may read run context other than the task's keys and parameters. If so,
	// the context is part of the cache key. It may be nil.
	ReadsContext func(*Try) bool
	// FindDependencies returns the local files and variables that the try's code references, for its cache key.
	// It may be nil.
	FindDependencies func(*Try) Dependencies
	// ListPrerequisites returns what a task needs of its machine, for `dagc doctor`. The try has only its connections
	// and constant keys, and the literal text of its templates. It may be nil.
	ListPrerequisites func(*Try) Prerequisites
	// Access, if it is not nil, lets Run make the requests of Try.Runtime.
	Access *Access
	// Check reports the errors that the keys' types cannot express. It may be nil. It must be pure, and is
	// called only if every key has the correct type.
	Check func(CallSite) []Problem
	// HasNoEffect reports whether the task certainly changes nothing, so that it is useless unless its result is used.
	// It may be nil, and is called as Check is.
	HasNoEffect func(CallSite) bool
	// Run executes one try, and stops when ctx is cancelled. The worker converts the result to the task's
	// declared type.
	Run func(ctx context.Context, try *Try) (value.Value, error)
	// AwaitTrigger, if it is not nil, lets Run return a Deferred with a Trigger.
	AwaitTrigger AwaitTriggerFunc
	// Simulate replaces Run in a dag test, and has no side effects. It returns the error that Run would
	// certainly return for these keys, or while producing mocked, which is nil without a mock. It may be nil.
	Simulate func(try *Try, mocked value.Value) error
}

// Dependencies lists what a try's result may depend on besides its keys and parameters.
type Dependencies struct {
	// Files holds the paths of regular files, and Variables the names of environment variables.
	Files     []string
	Variables []string
}

// Name returns the key that selects the action.
func (a *Action) Name() string { return a.Keys[0].Name }

// MayReadContext is ReadsContext for a task that has not been evaluated. The action may be nil.
func (a *Action) MayReadContext(task *ir.Task) bool {
	if a == nil || a.ReadsContext == nil {
		return false
	}
	constants := map[string]value.Value{}
	for key, expr := range task.Fields {
		text := ""
		if json.Unmarshal(expr.Value, &text) == nil {
			constants[key] = text
		} else if key == a.Name() {
			return true
		}
	}
	return a.ReadsContext(&Try{Task: task, Fields: constants})
}

// Key returns the key called name, or nil.
func (a *Action) Key(name string) *Key {
	for i := range a.Keys {
		if a.Keys[i].Name == name {
			return &a.Keys[i]
		}
	}
	return nil
}

// Key is a `key = value` that an action accepts.
type Key struct {
	Name string
	Doc  string
	// Type is the required type of the value; the worker converts the value before Run.
	Type *ir.Type
	Form Form
	// ReplyType is the type of the variable `reply` in a Callback value.
	ReplyType *ir.Type
	// Language is the programming language of a Script or Verbatim value, for editors.
	Language string
	// Default is used when the task does not set the key. It may be nil.
	Default  value.Value
	Required bool
	// AcceptsDefault reports whether the key's value in a `defaults` block applies to a task, given the value of the
	// key that selects the action. If it is nil, the value always applies.
	AcceptsDefault func(selector *Operand) bool
	// Render formats a Script or URLTemplate value for display, with its interpolations substituted. If it is
	// nil, an interpolation is shown as plain text. A value that is not yet evaluated is passed as a value.Raw.
	Render func(value.Template) string
	// CheckPair rejects an entry of a Pairs value that is invalid in every run. The compiler calls it for each
	// constant name, with text set to the value without its interpolations. It may be nil.
	CheckPair func(name, text string) error
}

// Form determines which expressions a key accepts, and how its value is passed to Run.
type Form int

// The forms.
const (
	// Computed is any expression of the key's type.
	Computed Form = iota
	// Constant is a value known at compile time.
	Constant
	// Script is a literal, an include or a constant, never run-time text. It is passed to Run as a
	// value.Template, so that interpolated values remain data.
	Script
	// URLTemplate is a string such as a URL. It is passed to Run as a value.Template; an expression that is not
	// a literal becomes a single interpolation.
	URLTemplate
	// Verbatim is constant text in which `{{` does not start an interpolation.
	Verbatim
	// Connection is the constant name of a connection, which is then made available to the task.
	Connection
	// Words is a list whose elements are passed to Run as text, formatted as in an interpolation. Nested lists
	// are flattened, and a single value is treated as a list of one element.
	Words
	// Pairs is a map or record whose values are passed to Run as text, formatted as in an interpolation.
	Pairs
	// Callback is an expression that reads `reply`. Run evaluates it with Try.EvaluateCallback, as often as it needs.
	Callback
)
