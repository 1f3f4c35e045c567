package expand

import (
	"dagc/compiler/internal/symbols"
	"dagc/spec/ir"
)

// compileFreshness evaluates the `freshness` of the asset whose keys r reads, and checks the placement of its `on_late`.
func compileFreshness(r keyReader) ir.Duration {
	freshness := r.readDuration("freshness")
	freshnessSetting := r.find("freshness")
	if freshness > 0 && freshness.Std() < ir.MinFreshness {
		r.errorf(freshnessSetting.scope.frame, freshnessSetting.Value.Span(), "bad-value", "`freshness` is at least 1s")
	}
	switch s := r.find("on_late"); {
	case s == nil:
	case freshnessSetting == nil:
		r.errorf(s.scope.frame, s.Key.Span(), "missing-key", "`on_late` needs `freshness`")
	case s.scope.body != nil:
		r.errorf(s.scope.frame, s.Key.Span(), "misplaced", "`on_late` is not allowed on an asset that is declared inside a dag").
			Helpf("declare the asset at the top level of the file")
	default:
		r.LateHookKeys = append(r.LateHookKeys, s.Key.Span())
	}
	return freshness
}

// compileLateDags generates a dag for each asset of root that has `on_late` hooks. A file that imports the asset
// generates none, so the hooks fire once.
func (u *unit) compileLateDags(root *module) {
	for _, b := range root.bindings {
		if b.kind != symbols.Asset {
			continue
		}
		if entity, _ := u.evaluateBinding(b, nil, b.name.Span()).Entity.(triggers); len(entity.declarations) > 0 {
			u.compileLateDag(entity.declarations[0])
		}
	}
}

func (u *unit) compileLateDag(asset assetDeclaration) {
	if asset.onLate == nil {
		return
	}
	d := u.newDag(asset.onLate.scope, ir.FormatLateDagID(asset.URI), asset.name)
	d.assetKey = "on_late"
	d.Meta.Meta = ir.Meta{Span: u.toIRSpan(d.Name)}
	d.compileKeys()
	d.Description = "Runs the on_late hooks of " + asset.URI
	d.Schedule.Late = &ir.LateAsset{URI: asset.URI, Freshness: asset.Freshness}
	d.settings = settings{{Assign: asset.onLate.Assign, scope: d.scope, inlined: d.scope}}
	d.compileGraph()
	if len(d.Hooks.OnLate) > 0 {
		d.register(asset.onLate.scope.frame)
	}
}

// compileLateHooks returns the hooks of a dag that compileLateDag generates, or nil for any other dag.
func (d *dag) compileLateHooks() []*ir.Task {
	if d.Schedule.Late == nil {
		return nil
	}
	return d.compileHookList(d.settings.get("on_late")).tasks
}
