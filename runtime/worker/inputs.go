package worker

import (
	"cmp"
	"fmt"
	"time"

	"dagc/runtime/internal/mask"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// inputs contains the values of a workload's expressions that have been evaluated so far.
type inputs struct {
	worker   *Worker
	workload *Workload
	env      eval.Env
	masker   *mask.Masker
	location *time.Location
	// action is nil for a marker.
	action *action.Action
	label  string
	fields map[string]value.Value
}

func (w *Worker) newInputs(workload *Workload) inputs {
	in := inputs{worker: w, workload: workload, action: w.config.Actions.Lookup(workload.Task.Action)}
	in.env, in.masker = workload.Scope()
	in.setDataDirectories()
	in.env.Args = nil
	if len(workload.Task.Args) > 0 {
		in.env.Args = make(map[string]value.Value, len(workload.Task.Args))
	}
	return in
}

// Scope returns the evaluation environment, without the task's parameters, and a masker for its secrets.
// Values that expressions derive from those secrets are added to the masker.
func (workload *Workload) Scope() (eval.Env, *mask.Masker) {
	env := workload.Env
	if len(workload.Conns) > 0 {
		env.Conns = make(map[string]value.Value, len(workload.Conns))
	}
	for name, c := range workload.Conns {
		env.Conns[name] = c.Record()
	}
	masker := new(mask.New(workload.ListSecrets()...))
	env.OnDerived = masker.TrackDerived
	return env, masker
}

// prepare validates the workload's action and loads its time zone.
func (in *inputs) prepare() (err error) {
	if name := in.workload.Task.Action; in.action == nil && name != "" {
		return action.Fatal{Err: fmt.Errorf("this build of dagc has no action `%s`", name)}
	}
	in.location, err = in.env.Context.Location()
	return err
}

// evaluate computes the action's parameters and fields, or returns errWhenFalse.
func (in *inputs) evaluate() error {
	if err := in.prepare(); err != nil {
		return err
	}
	task := in.workload.Task
	// A parameter's error is deferred, since `when` may guard against its cause.
	var argErr error
	for i := range task.Args {
		if err := in.evaluateArg(&task.Args[i]); argErr == nil {
			argErr = err
		}
	}
	labelErr := in.evaluateLabel()
	if argErr != nil && (task.When == nil || in.hasUnresolvedInput(*task.When)) {
		return argErr
	}
	if err := cmp.Or(in.evaluateWhen(), argErr, labelErr); err != nil || in.action == nil {
		return err
	}
	in.fields = make(map[string]value.Value, len(task.Fields))
	for i := range in.action.Keys {
		if err := in.evaluateField(&in.action.Keys[i]); err != nil {
			return err
		}
	}
	return nil
}

func (in *inputs) evaluateArg(arg *ir.Arg) error {
	v, err := in.env.Eval(arg.Value)
	if err != nil && in.isInlinedInQuery(arg) {
		return nil
	}
	if err == nil {
		v, err = in.worker.conversions.convert(v, arg, in.location)
	}
	if err != nil {
		return fmt.Errorf("the parameter `%s`: %w", arg.Name, err)
	}
	in.env.Args[arg.Name] = v
	*in.masker = in.masker.With(value.Secrets(v, arg.Type)...)
	return nil
}

func (in *inputs) evaluateWhen() error {
	if in.workload.Task.When == nil || in.workload.Suspension.GetPhase() != "" {
		return nil
	}
	condition, err := in.evaluateAsType(*in.workload.Task.When, ir.BoolType)
	if err != nil {
		return fmt.Errorf("`when`: %w", err)
	}
	if condition == false {
		return errWhenFalse
	}
	return nil
}

func (in *inputs) evaluateLabel() error {
	if in.workload.Task.Label == nil {
		return nil
	}
	label, err := in.env.Eval(*in.workload.Task.Label)
	if err == nil {
		in.label, err = value.Text(label)
	}
	if err != nil {
		return fmt.Errorf("`label`: %w", err)
	}
	return nil
}

func (in *inputs) evaluateField(key *action.Key) (err error) {
	var v value.Value
	if x, isSet := in.workload.Task.Fields[key.Name]; isSet {
		if v, err = in.evaluateByForm(x, key); err != nil {
			return fmt.Errorf("`%s`: %w", key.Name, err)
		}
	} else if key.Required || key.Name == in.action.Name() {
		return action.Fatal{Err: fmt.Errorf("`%s` is not set", key.Name)}
	}
	if v == nil {
		v = key.Default
	}
	if v != nil {
		in.fields[key.Name] = v
	}
	return nil
}

func (in *inputs) evaluateAsType(x ir.Expr, t *ir.Type) (value.Value, error) {
	v, err := in.env.Eval(x)
	if err != nil {
		return nil, err
	}
	return value.Convert(v, t, in.location)
}

// evaluateByForm evaluates x according to key.Form.
func (in *inputs) evaluateByForm(x ir.Expr, key *action.Key) (value.Value, error) {
	switch key.Form {
	case action.Script, action.URLTemplate:
		return in.env.Template(x)
	case action.Words:
		words, err := in.evaluateArguments(x)
		list := make([]value.Value, len(words))
		for i, word := range words {
			list[i] = word
		}
		return list, err
	case action.Pairs:
		return in.evaluatePairs(x)
	case action.Callback:
		return formatPlaceholder(x), nil
	default:
		return in.evaluateAsType(x, key.Type)
	}
}

func (in *inputs) evaluateArguments(x ir.Expr) ([]string, error) {
	v, err := in.env.Eval(x)
	if err != nil {
		return nil, err
	}
	return action.ToArguments(v)
}

func (in *inputs) evaluatePairs(x ir.Expr) (value.Value, error) {
	v, err := in.evaluateAsType(x, ir.MapOf(ir.AnyType))
	if err != nil {
		return nil, err
	}
	entries := v.(map[string]value.Value)
	pairs := make(map[string]value.Value, len(entries))
	for _, name := range value.Keys(entries) {
		if pairs[name], err = value.Text(entries[name]); err != nil {
			return nil, fmt.Errorf("at %s: %w", ir.QuoteName(name), err)
		}
	}
	return pairs, nil
}
