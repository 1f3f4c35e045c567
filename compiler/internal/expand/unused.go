package expand

import (
	"strings"

	"dagc/lang"
)

// isInSkippedSource reports whether name occurs in source that was not checked, such as the branch of an
// `if` that was not taken.
func (u *unit) isInSkippedSource(name string) bool {
	for span := range u.Skipped {
		if strings.Contains(span.Text(), name) {
			return true
		}
	}
	return false
}

func (u *unit) warnUnused(name *lang.Ident, subject string) {
	if !u.used[name] && !strings.HasPrefix(name.Name, "_") && !u.isInSkippedSource(name.Name) {
		u.errorf(nil, name.Span(), "unused", "nothing uses the %s `%s`", subject, name.Name).AsWarning().
			Helpf("remove it, or start its name with `_`")
	}
}

// checkUnused checks the file-level names that nothing has needed, and warns of unused `let`s.
func (u *unit) checkUnused(root *module) {
	for _, b := range root.bindings {
		if b.value == nil {
			u.evaluateBinding(b, nil, b.name.Span())
		}
	}
	if u.Diagnostics.HasErrors() {
		return
	}
	for _, name := range u.lets {
		// A file without dags is a library, whose constants are for other files.
		if b := root.scope.values[name.Name]; len(u.Dags) > 0 || b == nil || b.name != name {
			u.warnUnused(name, "`let`")
		}
	}
}

func (d *dag) checkUnusedParams() {
	if len(d.params) == 0 || d.Diagnostics.HasErrors() || d.readsContext() {
		return
	}
	for _, p := range d.params {
		d.warnUnused(p.name, "param")
	}
}

// readsContext reports whether some task has code of its own that may read any param.
func (d *dag) readsContext() bool {
	for t := range d.TasksAndHooks() {
		if d.Actions.Lookup(t.Action).MayReadContext(t) {
			return true
		}
	}
	return false
}
