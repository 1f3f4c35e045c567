package expand

import (
	"cmp"
	"slices"

	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
)

// assetUse is an asset that a dag is scheduled on, or that one of its tasks updates.
type assetUse struct {
	uri string
	// partitioning is nil for an asset without partitions.
	partitioning *ir.Partitioning
	span         diag.Span
	// isMapped is set for the outlet of a task that has an instance for each element of a list.
	isMapped bool
}

// compilePartition sets the partitioning of the dag's runs, and checks it against the dag's inputs and outlets.
func (d *dag) compilePartition() {
	setting := d.settings.get("partition")
	if setting == nil && len(d.Assets) == 0 {
		return
	}
	inputs := d.listInputs()
	outlets := d.listImplicitOutlets()
	timezone := d.timezone().String()
	partitioning, isValid := d.compilePartitioning(setting, timezone, true)
	if !isValid {
		return
	}
	isInputPartitioned := slices.ContainsFunc(inputs, func(use assetUse) bool { return use.partitioning != nil })
	if setting == nil && (isInputPartitioned || !d.isScheduled()) {
		partitioning = inferPartitioning(inputs, outlets)
	}
	d.Schedule.Partition = partitioning
	checker := partitionChecker{d}
	errorCount := len(d.reported)
	if partitioning != nil {
		checker.checkInputs(inputs)
	}
	for _, outlet := range outlets {
		checker.checkOutlet(outlet)
	}
	if partitioning != nil && len(d.reported) == errorCount {
		checker.checkPartitionedRuns()
	}
}

func (d *dag) listInputs() (inputs []assetUse) {
	if d.Schedule.Assets != nil {
		for _, uri := range timetable.Assets(*d.Schedule.Assets) {
			inputs = append(inputs, assetUse{uri: uri, partitioning: d.AssetPartitioning(uri), span: d.Keys["schedule"]})
		}
	}
	return inputs
}

// listImplicitOutlets returns the partitioned outlets of the tasks that have no `outlet_partition`.
func (d *dag) listImplicitOutlets() (outlets []assetUse) {
	for _, n := range d.tasks {
		for _, uri := range n.task.Outlets {
			if partitioning := d.AssetPartitioning(uri); partitioning != nil && n.task.OutletPartition == nil && !n.abstract {
				isMapped := n.task.Map != nil || d.MappedGroup(n.task.Group) != nil
				outlets = append(outlets, assetUse{uri, partitioning, n.lookupSchedulerSetting("outlets").Value.Span(), isMapped})
			}
		}
	}
	return outlets
}

// inferPartitioning returns the partitioning of the outlets or, where they define none, that of the inputs. It has a
// period only if the inputs have one.
func inferPartitioning(inputs, outlets []assetUse) *ir.Partitioning {
	fromInputs := mergePartitionings(inputs)
	inferred := cmp.Or(mergePartitionings(outlets), fromInputs)
	if fromInputs == nil {
		return inferred
	}
	if inferred.Period == "" || fromInputs.Period == "" {
		inferred.Period = fromInputs.Period
		inferred.Timezone = fromInputs.Timezone
	}
	if inferred.Period == "" && inferred.Keys == nil {
		return fromInputs
	}
	return inferred
}

// mergePartitionings returns the longest period of uses and the keys that they share, or nil if none is partitioned.
func mergePartitionings(uses []assetUse) (merged *ir.Partitioning) {
	for _, use := range uses {
		next := use.partitioning
		if next == nil {
			continue
		}
		merged = cmp.Or(merged, &ir.Partitioning{})
		if partition.ComparePeriods(next.Period, merged.Period) > 0 {
			merged.Period = next.Period
			merged.Timezone = next.Timezone
		}
		// Without a shared key, the earlier keys remain, and the check of use reports one.
		shared := slices.DeleteFunc(slices.Clone(merged.Keys), func(key string) bool { return !slices.Contains(next.Keys, key) })
		if merged.Keys == nil {
			merged.Keys = next.Keys
		} else if len(shared) > 0 {
			merged.Keys = shared
		}
	}
	return merged
}

// newScheme returns the scheme of a partitioning whose timezone the compiler has validated.
func newScheme(partitioning *ir.Partitioning) *partition.Scheme {
	scheme, _ := partition.NewScheme(partitioning)
	return scheme
}

// partitionChecker checks the partitioning of a dag against its assets and its other keys.
type partitionChecker struct{ *dag }

func (d partitionChecker) reportMismatch(use assetUse, reason string) *diag.Diagnostic {
	return d.errorf(d.scope.frame, use.span, "partition-mismatch", "the runs of `%s` are %s, and %s is %s: %s",
		d.ID, partition.Describe(d.Schedule.Partition), use.uri, partition.Describe(use.partitioning), reason)
}

func (d partitionChecker) checkInputs(inputs []assetUse) {
	for _, input := range inputs {
		if input.partitioning == nil {
			d.reportMismatch(input, "its events belong to no partition").
				Helpf("give the asset a `partition`, wait for it with a sensor, or set `partition = \"none\"` in the dag")
		} else if err := partition.CheckDependency(newScheme(input.partitioning), newScheme(d.Schedule.Partition)); err != nil {
			d.reportMismatch(input, err.Error()).Helpf("change one of them; a dag has a `partition` key too")
		}
	}
}

// checkOutlet checks that each run determines the partitions of outlet that it updates.
func (d partitionChecker) checkOutlet(outlet assetUse) {
	const help = "name the partition that the task updates with `outlet_partition`"
	run := cmp.Or(d.Schedule.Partition, &ir.Partitioning{})
	asset := outlet.partitioning
	scheme := newScheme(asset)
	switch {
	case outlet.isMapped:
		d.errorf(d.scope.frame, outlet.span, "partition-mismatch",
			"the task is mapped, so its first element to succeed would mark the run's partition of %s as present", outlet.uri).
			Helpf("move the outlet to a downstream task, or name each element's partition with `outlet_partition`")
	case asset.Keys != nil && run.Keys == nil:
		d.reportMismatch(outlet, "a run has no key").Helpf(help)
	case asset.Keys == nil && run.Keys != nil:
		d.reportMismatch(outlet, "the run of each key would update the same partition").Helpf(help)
	case slices.ContainsFunc(run.Keys, func(key string) bool { return !scheme.HasKey(key) }):
		d.reportMismatch(outlet, "the asset lacks a key of the dag").Helpf(help)
	case asset.Period == "":
	case run.Period == "":
		d.checkTimezone(asset, outlet.span)
	case partition.ComparePeriods(run.Period, asset.Period) < 0:
		d.reportMismatch(outlet, "a run covers only a part of a partition").Helpf(help)
	default:
		if err := partition.CheckDependency(scheme, newScheme(run)); err != nil {
			d.reportMismatch(outlet, err.Error()).Helpf(help)
		}
	}
}

// checkTimezone reports a dag in whose timezone `ds` would not be the day of the partition.
func (d partitionChecker) checkTimezone(partitioning *ir.Partitioning, span diag.Span) {
	if partitioning.Period == "" {
		return
	}
	if err := partition.CheckTimezones(partitioning.Period, d.timezone(), newScheme(partitioning).Location()); err != nil {
		d.errorf(d.scope.frame, span, "partition-mismatch", "the dag's timezone is %s, and its partitions are %s: %v",
			d.timezone(), partition.Describe(partitioning), err).Helpf("set `timezone = %q` in the dag", partitioning.Timezone)
	}
}

// checkPartitionedRuns checks the dag's other keys against the partitioning of its runs.
func (d partitionChecker) checkPartitionedRuns() {
	span := cmp.Or(d.Keys["partition"], d.Keys["schedule"], d.Name)
	d.checkTimezone(d.Schedule.Partition, span)
	if d.Schedule.Partition.Keys == nil {
		return
	}
	if d.isTimeScheduled() || d.Schedule.Continuous {
		d.errorf(d.scope.frame, span, "partition-mismatch", "the runs of `%s` are partitioned by key, and a tick has no key", d.ID).
			Helpf("schedule the dag on assets alone, or name the keys that each task updates with `outlet_partition`")
	}
	for i, task := range d.Tasks {
		if task.DependsOnPast {
			d.errorf(d.scope.frame, d.SourceInfos[i].Name, "partition-mismatch",
				"`%s` depends on the previous run, and the runs of different keys have no order", task.ID).
				Helpf("remove `depends_on_past` and `previous_output`, or declare a dag for each key")
		}
	}
}
