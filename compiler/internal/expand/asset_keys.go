package expand

import (
	"maps"
	"slices"
	"strings"

	"dagc/compiler/internal/typecheck"
	"dagc/compiler/keyschema"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// assetDeclaration is an asset that is declared with a block of keys.
type assetDeclaration struct {
	*ir.Asset
	name diag.Span
	// onLate may be nil.
	onLate *setting
}

// compileAssetDecl returns the value of the name that stmt declares in s. d is nil at file level.
func (u *unit) compileAssetDecl(s *scope, d *dag, stmt *lang.AssetDecl) *typecheck.Operand {
	x := compileAsset(u.newChecker(s, d), stmt.URI)
	if stmt.Body == nil {
		return x
	}
	list := readDeclarationKeys(u, s, stmt.Body, "an asset", keyschema.Asset)
	r := keyReader{u, keyschema.Asset, list.get}
	asset := &ir.Asset{}
	asset.Partition = compileAssetPartitioning(r)
	asset.Freshness = compileFreshness(r)
	asset.Watchers = u.compileWatchers(stmt, list.get("watch"))
	entity, isAsset := x.Entity.(triggers)
	if !isAsset {
		return x
	}
	asset.URI = entity.assets.URI
	if ir.IsAlias(asset.URI) && len(list) > 0 {
		u.errorf(s.frame, list[0].Key.Span(), "misplaced", "an alias has no keys: give them to the assets that it stands for")
	}
	entity.declarations = []assetDeclaration{{Asset: asset, name: stmt.Name.Span(), onLate: list.get("on_late")}}
	return typecheck.NewEntityOperand(entity, x.Span)
}

// useAssets adds the assets that the dag's schedule or outlets reference at span to its IR.
func (d *dag) useAssets(declarations []assetDeclaration, span diag.Span) {
	for _, declaration := range declarations {
		index, isFound := slices.BinarySearchFunc(d.Assets, declaration.URI,
			func(a *ir.Asset, uri string) int { return strings.Compare(a.URI, uri) })
		if !isFound {
			d.Assets = slices.Insert(d.Assets, index, declaration.Asset)
		} else if !d.Assets[index].Partition.Equal(declaration.Partition) {
			d.errorf(nil, span, "partition-mismatch", "the asset %q is declared twice, with different partitions", declaration.URI).
				AddRelated(declaration.name, "one declaration is here")
		} else if !hasSameWatchers(d.Assets[index], declaration.Asset) {
			d.errorf(nil, span, "duplicate-name", "the asset %q is declared twice, with different watchers", declaration.URI).
				AddRelated(declaration.name, "one declaration is here")
		}
	}
}

func compileAssetPartitioning(r keyReader) *ir.Partitioning {
	timezone := r.read[string]("timezone")
	timezoneSetting := r.find("timezone")
	if _, err := timetable.Location(timezone); err != nil || timezone == "" {
		r.errorf(timezoneSetting.scope.frame, timezoneSetting.Value.Span(), "bad-timezone", "%q is not a timezone", timezone).
			Helpf("use an IANA name such as \"Europe/Paris\" or \"America/New_York\"")
		timezone = "UTC"
	}
	partitioning, isValid := r.compilePartitioning(r.find("partition"), timezone, false)
	if timezoneSetting != nil && isValid && (partitioning == nil || partitioning.Period == "") {
		r.errorf(timezoneSetting.scope.frame, timezoneSetting.Key.Span(), "missing-key", "`timezone` needs a `partition` by time")
	}
	return partitioning
}

// compilePartitioning evaluates a `partition` key. partitioning is nil if s is nil, is "none" or has an error.
func (u *unit) compilePartitioning(s *setting, timezone string, isDag bool) (partitioning *ir.Partitioning, isValid bool) {
	if s == nil {
		return nil, true
	}
	c := u.newChecker(s.scope, nil)
	x := c.RequireConstant(c.Value(s.Value), ir.AnyType, "`partition`")
	if x == nil || x.Value == "none" {
		return nil, x != nil
	}
	if isDag && x.Value == partition.AllName {
		return &ir.Partitioning{}, true
	}
	fields, isRecord := x.Value.(map[string]value.Value)
	if _, isList := x.Value.([]value.Value); isList {
		fields = map[string]value.Value{"keys": x.Value}
	} else if !isRecord {
		fields = map[string]value.Value{"time": x.Value}
	}
	partitioning = &ir.Partitioning{}
	isValid = len(fields) > 0
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		period, _ := fields[name].(string)
		keys, isList := fields[name].([]value.Value)
		switch {
		case name == "time" && slices.Contains(ir.Periods, ir.Period(period)):
			partitioning.Period = ir.Period(period)
			partitioning.Timezone = timezone
		case name == "keys" && isList:
			if partitioning.Keys = compilePartitionKeys(c, keys, x.Span); partitioning.Keys == nil {
				return nil, false
			}
		default:
			isValid = false
		}
	}
	if !isValid {
		c.Errorf(x.Span, "bad-value", "`partition` takes %s", keyschema.Asset.Lookup("partition").TypeDescription)
		return nil, false
	}
	return partitioning, true
}

// compilePartitionKeys returns the sorted keys in list, or nil after an error.
func compilePartitionKeys(c *typecheck.Checker, list []value.Value, span diag.Span) (keys []string) {
	if len(list) == 0 || len(list) > ir.MaxPartitionKeys {
		c.Errorf(span, "bad-value", "`partition` has %d keys, and takes 1 to %d", len(list), ir.MaxPartitionKeys)
		return nil
	}
	for _, element := range list {
		key, isString := element.(string)
		if !isString {
			c.Errorf(span, "type-mismatch", "a partition key is a string, and %v is not", element)
			return nil
		}
		if err := ir.ValidatePartitionKey(key); err != nil {
			c.Errorf(span, "bad-value", "%.120q is not valid: %v", key, err)
			return nil
		}
		keys = append(keys, key)
	}
	return sortedSet(keys)
}
