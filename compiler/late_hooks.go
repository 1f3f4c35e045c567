package compiler

import (
	"strings"

	"dagc/lang/diag"
)

// checkLateHookFiles reports each of keys, the `on_late` keys that a unit has evaluated, whose file is not among those
// that Find lists for the unit's directory. Only the file that declares an asset generates the dag of its hooks.
func (f *unitFiles) checkLateHookFiles(keys []diag.Span) (problems diag.List) {
	for _, key := range keys {
		if name := f.Name(key.Source); f.root.InDirectory && strings.Contains("/"+name, "/.") {
			problems.Errorf(key, "misplaced", "`on_late` would never fire, because %s is hidden or outside the dag directory", name).
				Helpf("declare the asset in a file of the dag directory")
		}
	}
	return problems
}
