package worker

import (
	"cmp"
	"errors"

	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// Preview is what a task would run.
type Preview struct {
	Rendering
	// Skipped reports that `when` already evaluates to false.
	Skipped bool
}

// DryRun renders a task without running it. An expression that reads an output or element missing from
// workload is rendered as a {{ expression }} placeholder. So is one that fails to evaluate; its error is
// returned together with the preview.
func (w *Worker) DryRun(workload *Workload) (Preview, error) {
	d := dryRun{inputs: w.newInputs(workload)}
	if err := d.prepare(); err != nil {
		return Preview{}, err
	}
	task := workload.Task
	for i, arg := range task.Args {
		d.tryEvaluate(arg.Value, func() error { return d.evaluateArg(&task.Args[i]) })
	}
	if task.When != nil && !d.hasUnresolvedInput(*task.When) {
		err := d.evaluateWhen()
		if errors.Is(err, errWhenFalse) {
			return Preview{Skipped: true}, nil
		}
		d.err = cmp.Or(d.err, err)
	}
	if task.Label != nil {
		d.tryEvaluate(*task.Label, d.evaluateLabel)
	}
	if d.action != nil {
		d.previewFields()
	}
	for _, arg := range task.Args {
		if _, isEvaluated := d.env.Args[arg.Name]; !isEvaluated {
			d.env.Args[arg.Name] = formatPlaceholder(arg.Value)
		}
	}
	if d.err != nil {
		d.err = errors.New(d.formatForDisplay(d.err.Error()))
	}
	return Preview{Rendering: d.render()}, d.err
}

type dryRun struct {
	inputs
	// err is the first evaluation error.
	err error
}

// tryEvaluate calls evaluate unless x has unresolved inputs, and reports whether it succeeded.
func (d *dryRun) tryEvaluate(x ir.Expr, evaluate func() error) bool {
	if d.hasUnresolvedInput(x) {
		return false
	}
	err := evaluate()
	d.err = cmp.Or(d.err, err)
	return err == nil
}

func (d *dryRun) previewFields() {
	d.fields = map[string]value.Value{}
	for i := range d.action.Keys {
		key := &d.action.Keys[i]
		x, isSet := d.workload.Task.Fields[key.Name]
		if !isSet || d.tryEvaluate(x, func() error { return d.evaluateField(key) }) {
			continue
		}
		d.fields[key.Name] = formatPlaceholder(x)
		if len(x.Parts) > 0 {
			d.fields[key.Name] = d.evaluatePartialTemplate(x.Parts)
		}
	}
}

// evaluatePartialTemplate evaluates the interpolations in parts, with a placeholder for each that has no
// value.
func (d *dryRun) evaluatePartialTemplate(parts []ir.Part) value.Template {
	t := value.Template{Text: []string{""}}
	for _, part := range parts {
		t.Text[len(t.Interpolations)] += part.Text
		if part.Interpolation == nil {
			continue
		}
		var interpolation value.Value
		if !d.tryEvaluate(*part.Interpolation, func() (err error) { interpolation, err = d.env.Eval(*part.Interpolation); return err }) {
			interpolation = formatPlaceholder(*part.Interpolation)
		}
		t.Text = append(t.Text, "")
		t.Interpolations = append(t.Interpolations, interpolation)
	}
	return t
}

// hasUnresolvedInput reports whether x references a value that is not available yet.
func (in *inputs) hasUnresolvedInput(x ir.Expr) bool { return in.env.HasUnresolvedReference(x) }

// formatPlaceholder returns the placeholder for x in a preview.
func formatPlaceholder(x ir.Expr) value.Raw { return value.Raw(eval.FormatUnevaluated(x)) }
