package expand

import (
	"slices"
	"strings"
	"time"

	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// triggers is the trigger of a dag's runs: a time schedule, an asset condition, or both.
type triggers struct {
	timeSchedule *typecheck.Operand
	assets       *ir.AssetCondition
	// declarations contains the assets of the condition that have keys.
	declarations []assetDeclaration
}

// Value implements typecheck.Entity. An asset's value is its URI.
func (t triggers) Value(c *typecheck.Checker, span diag.Span) *typecheck.Operand {
	if t.timeSchedule != nil || t.assets.URI == "" {
		return c.Fail(span, "type-mismatch", "this is a schedule, and has no value")
	}
	return c.Constant(t.assets.URI, span)
}

// Member implements typecheck.Entity.
func (t triggers) Member(c *typecheck.Checker, name *lang.Ident, fullSpan diag.Span) *typecheck.Operand {
	if name.Name == "uri" {
		return t.Value(c, fullSpan)
	}
	return nil
}

func compileAsset(c *typecheck.Checker, uri lang.Expr) *typecheck.Operand {
	x := c.RequireConstant(c.Value(uri), ir.StringType, "the URI of an asset")
	if x == nil {
		return typecheck.NewInvalidOperand(uri.Span())
	}
	if text := x.Value.(string); text == "" || strings.TrimSpace(text) != text {
		return c.Fail(x.Span, "bad-value", "the URI of an asset is not empty, and has no space at either end")
	}
	return typecheck.NewEntityOperand(triggers{assets: &ir.AssetCondition{URI: x.Value.(string)}}, uri.Span())
}

// toTriggers reads one operand of a schedule. A list of assets means all of them.
func toTriggers(c *typecheck.Checker, x *typecheck.Operand) triggers {
	switch entity := x.Entity.(type) {
	case triggers:
		return entity
	case typecheck.EntityList:
		var all triggers
		for _, elem := range entity {
			all = combineTriggers(c, "&", elem.Span, all, toTriggers(c, elem))
		}
		return all
	}
	switch x.Value.(type) {
	case string, time.Duration:
		return triggers{timeSchedule: x}
	case []value.Value:
		return triggers{timeSchedule: x}
	case int:
		c.Assign(x, ir.DurationType, "`schedule`")
	default:
		if x.IsConstant || x.Entity != nil {
			c.Errorf(x.Span, "bad-schedule", "a schedule is a cron string, a duration, or assets joined by `&` and `|`")
		} else {
			c.ReportNotConstant(x, "a schedule")
		}
	}
	return triggers{}
}

// Combine implements typecheck.Scope.
func (s *exprScope) Combine(c *typecheck.Checker, e *lang.Binary, x, y *typecheck.Operand) *typecheck.Operand {
	_, left := x.Entity.(triggers)
	_, right := y.Entity.(triggers)
	switch {
	case x.IsInvalid() || y.IsInvalid():
		return typecheck.NewInvalidOperand(e.Span())
	case !left && !right:
		d := s.Errorf(e.Span(), "type-mismatch", "`%s` joins assets in a schedule, and neither side is one", e.Op)
		if x.Type.Kind == ir.KindBool {
			d.Helpf("join conditions with `%s%[1]s`", e.Op)
		} else if _, isText := y.Value.(string); isText && e.Op == "|" {
			d.Helpf("write several cron strings as a list")
		} else if e.Op == "|" {
			d.Helpf("a pipe leads into a call, as in `x | upper()`")
		}
		return typecheck.NewInvalidOperand(e.Span())
	}
	joined := combineTriggers(c, e.Op, e.Span(), toTriggers(c, x), toTriggers(c, y))
	if joined.assets == nil {
		return typecheck.NewInvalidOperand(e.Span())
	}
	return typecheck.NewEntityOperand(joined, e.Span())
}

func combineTriggers(c *typecheck.Checker, op string, span diag.Span, a, b triggers) triggers {
	switch {
	case op == "&" && (a.timeSchedule != nil || b.timeSchedule != nil):
		c.Errorf(span, "bad-schedule", "a time cannot be part of `&`").Helpf("`time | assets` starts a run at either; to wait for data at a time, use a sensor")
	case a.timeSchedule != nil && b.timeSchedule != nil:
		c.Errorf(span, "bad-schedule", "a schedule has at most one cron string or duration").Helpf("write several cron strings as a list")
	case a.timeSchedule == nil:
		a.timeSchedule = b.timeSchedule
	}
	a.declarations = slices.Concat(a.declarations, b.declarations)
	if a.assets == nil || b.assets == nil {
		if a.assets == nil {
			a.assets = b.assets
		}
		return a
	}
	var parts []ir.AssetCondition
	for _, side := range []*ir.AssetCondition{a.assets, b.assets} {
		switch {
		case op == "&" && side.All != nil:
			parts = append(parts, side.All...)
		case op == "|" && side.Any != nil:
			parts = append(parts, side.Any...)
		default:
			parts = append(parts, *side)
		}
	}
	a.assets = (&ir.AssetCondition{Any: parts})
	if op == "&" {
		a.assets = &ir.AssetCondition{All: parts}
	}
	if size := measureCondition(*a.assets, 0); size > 10_000 {
		typecheck.AbortCompilation(span, "too-deep", "this condition has more than 10000 assets or %d levels", ir.MaxNesting)
	}
	return a
}

func measureCondition(c ir.AssetCondition, depth int) int {
	size := 1 + 10_000*(depth/ir.MaxNesting)
	for _, part := range slices.Concat(c.All, c.Any) {
		size += measureCondition(part, depth+1)
	}
	return size
}

// compileOutlets returns the URIs of the assets in the value of `outlets`, and adds those to the IR of the dag.
func compileOutlets(c *typecheck.Checker, e lang.Expr) []string {
	var uris []string
	for _, x := range flattenEntities(c.Expr(e)) {
		t, ok := x.Entity.(triggers)
		switch {
		case ok && t.timeSchedule == nil && t.assets.URI != "":
			uris = append(uris, t.assets.URI)
			getExprScope(c).dag.useAssets(t.declarations, x.Span)
		case !x.IsInvalid() && !x.Abstract:
			d := c.Errorf(x.Span, "type-mismatch", "`outlets` takes a list of assets")
			if _, isList := x.Value.([]value.Value); isList || x.Type.Kind == ir.KindString {
				d.Helpf("declare one with `asset name = \"uri\"`, or write `asset(\"uri\")`")
			}
		}
	}
	return sortedSet(uris)
}
