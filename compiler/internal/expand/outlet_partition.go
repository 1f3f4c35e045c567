package expand

import (
	"slices"
	"time"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/partition"
	"dagc/stdlib/value"
)

// compileOutletPartition lowers the task's `outlet_partition`, which is a name or a list of names.
func (tc taskCompiler) compileOutletPartition(needs *dependencySet) {
	s := tc.node.lookupSchedulerSetting("outlet_partition")
	if s == nil {
		return
	}
	t := tc.node.task
	d := tc.node.dag()
	uris := slices.DeleteFunc(slices.Clone(t.Outlets), func(uri string) bool { return d.AssetPartitioning(uri) == nil })
	if len(uris) == 0 && s.isDefault {
		return
	}
	c := tc.node.newKeyChecker(s)
	if len(uris) == 0 && !tc.node.abstract {
		c.Errorf(s.Key.Span(), "missing-key", "`outlet_partition` needs a partitioned asset in `outlets`")
	}
	getExprScope(c).keyVariable = &symbols.Symbol{
		Name: eval.OutputVariable, Kind: symbols.Builtin, Type: t.Output, Doc: "The output of this try of the task.",
	}
	x := c.Value(s.Value)
	if x.Type.Kind == ir.KindList {
		x = c.Assign(x, ir.ListOf(ir.StringType), "`outlet_partition`")
	} else if x.Type.Kind != ir.KindAny {
		x = c.Assign(x, ir.StringType, "`outlet_partition`")
	}
	c.CheckInterpolations(x, false)
	needs.add(x)
	t.OutletPartition = new(x.Lower())
	for _, uri := range uris {
		checkConstantPartitions(c, x, uri, newScheme(d.AssetPartitioning(uri)))
	}
}

// checkConstantPartitions reports the first name in x, if x is constant, that is not a partition of the asset uri.
func checkConstantPartitions(c *typecheck.Checker, x *typecheck.Operand, uri string, scheme *partition.Scheme) {
	names, isList := x.Value.([]value.Value)
	if !isList {
		names = []value.Value{x.Value}
	}
	anyRun := partition.Partition{}
	if keys := scheme.Keys(); len(keys) > 0 {
		anyRun.Key = keys[0]
	}
	for _, element := range names {
		name, isString := element.(string)
		if !x.IsConstant || !isString {
			return
		}
		if _, err := scheme.ListNamed(name, anyRun, time.Unix(0, 0)); err != nil {
			c.Errorf(x.Span, "bad-value", "asset %s: %v", uri, err)
			return
		}
	}
}
