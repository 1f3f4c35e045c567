package airflow

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/partition"
)

// schedulePartitions describes a partitioned timetable.
type schedulePartitions struct {
	// RunOffset is the number of ticks from a run to its partition.
	RunOffset int `json:"run_offset"`
	// RuntimeTasks lists the tasks that name the partitions of their events themselves.
	RuntimeTasks []string `json:"runtime_tasks"`
	// Default applies to each asset that has no element of Mappers. It is nil unless assets trigger the dag.
	Default *partitionMapper
	Mappers []*partitionMapper
}

// partitionMapper describes how the partitions of an asset map to those of a dag's runs.
type partitionMapper struct {
	Asset *pythonValue
	// Input is what the asset's partitioning must be, or nil. Run is nil if the runs have the same.
	Input, Run *ir.Partitioning
	// Unsupported is the reason that the mapper cannot be translated.
	Unsupported string
}

// periodByCron contains the cron expressions that tick once in each period.
var periodByCron = map[ir.Period]string{
	ir.Hourly:  `^(\d+ \* \* \* \*|@hourly)$`,
	ir.Daily:   `^(\d+ \d+ \* \* \*|@daily)$`,
	ir.Weekly:  `^(\d+ \d+ \* \* \w+|@weekly)$`,
	ir.Monthly: `^(\d+ \d+ (1?\d|2[0-8]) \* \*|@monthly)$`,
}

// assetPartitionings contains the partitioning of assets by URI. Airflow does not declare one, so it is inferred from
// the timetables of the dags of one Python file.
type assetPartitionings map[string]*ir.Partitioning

// inferPartitionings returns the partitionings that dags imply, and resolves their references to assets by name.
func inferPartitionings(dags []*Dag) assetPartitionings {
	inferred := assetPartitionings{}
	partitionedDags := slices.DeleteFunc(slices.Clone(dags), func(d *Dag) bool { return d.Schedule.Partitions == nil })
	for _, d := range partitionedDags {
		resolveAssetNames(d, dags)
	}
	propagate := func() {
		for previousCount := -1; previousCount != len(inferred); {
			previousCount = len(inferred)
			for _, d := range partitionedDags {
				catchUnsupported(func() { inferred.setDefault(listOutlets(d), inferred.findRunPartitioning(d)) })
			}
		}
	}
	// A producer determines the partitioning of an asset. Without one, a consumer does.
	propagate()
	for _, d := range partitionedDags {
		for _, asset := range listAssets(d.Schedule.Assets) {
			inferred.setDefault([]*pythonValue{asset}, d.Schedule.Partitions.findMapper(asset).Input)
		}
		propagate()
	}
	return inferred
}

func (inferred assetPartitionings) setDefault(assets []*pythonValue, partitioning *ir.Partitioning) {
	for _, asset := range assets {
		if inferred[asset.Text] == nil && partitioning != nil && (partitioning.Period != "" || partitioning.Keys != nil) {
			inferred[asset.Text] = partitioning
		}
	}
}

// listAssets returns the assets of condition, which may be nil.
func listAssets(condition *pythonValue) (assets []*pythonValue) {
	if condition.isKind("asset") {
		return []*pythonValue{condition}
	} else if condition != nil {
		for _, item := range condition.Items {
			assets = append(assets, listAssets(item)...)
		}
	}
	return assets
}

func listOutlets(d *Dag) (assets []*pythonValue) {
	for _, t := range d.Tasks {
		assets = append(assets, listAssets(t.Settings.get("outlets"))...)
	}
	return assets
}

// resolveAssetNames sets the URI of each asset that d references by name, if one of dags updates it.
func resolveAssetNames(d *Dag, dags []*Dag) {
	references := listAssets(d.Schedule.Assets)
	for _, mapper := range d.Schedule.Partitions.Mappers {
		references = append(references, mapper.Asset)
	}
	for _, producer := range dags {
		for _, outlet := range listOutlets(producer) {
			for _, reference := range references {
				if reference.Text == "" && reference.Key == outlet.Key {
					reference.Text = outlet.Text
				}
			}
		}
	}
}

func (s *schedulePartitions) findMapper(asset *pythonValue) *partitionMapper {
	if index := slices.IndexFunc(s.Mappers, func(m *partitionMapper) bool { return m.Asset.Text == asset.Text }); index >= 0 {
		return s.Mappers[index]
	}
	return cmp.Or(s.Default, &partitionMapper{})
}

// findRunPartitioning returns the partitioning of the runs of d, or nil if its tasks or its triggers determine it.
func (inferred assetPartitionings) findRunPartitioning(d *Dag) (run *ir.Partitioning) {
	s := d.Schedule
	if s.Every.isKind("text") {
		for period, pattern := range periodByCron {
			if regexp.MustCompile(pattern).MatchString(s.Every.Text) {
				return &ir.Partitioning{Period: period, Timezone: s.Timezone}
			}
		}
		panicUnsupported("the partitions of %q are not hours, days, weeks or months", s.Every.Text)
	}
	for _, asset := range listAssets(s.Assets) {
		mapped := s.Partitions.findMapper(asset).apply(asset, inferred[asset.Text])
		if run != nil && !run.Equal(mapped) {
			panicUnsupported("its assets map to different partitions: %s, and %s", partition.Describe(run), partition.Describe(mapped))
		}
		run = mapped
	}
	return run
}

// apply returns the partitioning of the runs that m makes of asset, whose partitioning is input or unknown.
func (m *partitionMapper) apply(asset *pythonValue, input *ir.Partitioning) *ir.Partitioning {
	switch {
	case m.Unsupported != "":
		panicUnsupported("%s", m.Unsupported)
	case asset.Text == "":
		panicUnsupported("no task of this file updates the asset named %s, so its URI is unknown", asset.Key)
	case input == nil:
		panicUnsupported("the partitions of %s are known only at run time; list them in its `partition`", asset.Text)
	case m.Input != nil && (m.Input.Period != input.Period || !slices.Equal(m.Input.Keys, input.Keys)):
		panicUnsupported("%s is %s, and its mapper is for an asset that is %s",
			asset.Text, partition.Describe(input), partition.Describe(m.Input))
	case m.Run != nil && m.Run.Period != "":
		return &ir.Partitioning{Period: m.Run.Period, Timezone: input.Timezone}
	}
	return cmp.Or(m.Run, input)
}

// preparePartitions sets the dag's timezone and timetable to those of its partitions.
func preparePartitions(d *dag) {
	if d.Schedule.Partitions == nil {
		return
	}
	d.hasIntervals = d.Schedule.Partitions.RunOffset == -1
	catchUnsupported(func() {
		if run := d.file.partitionings.findRunPartitioning(d.Dag); run != nil {
			d.Schedule.Timezone = cmp.Or(run.Timezone, d.Schedule.Timezone)
		}
	})
}

// translatePartitions sets the dag's `partition`. It panics if its timetable cannot be translated.
func translatePartitions(d *dag) {
	partitions := d.Schedule.Partitions
	if partitions == nil {
		if slices.ContainsFunc(listAssets(d.Schedule.Assets), d.file.isPartitioned) {
			d.keys.set("partition", quote("none"))
		}
		return
	}
	if offset := partitions.RunOffset; offset != 0 && offset != -1 {
		panicUnsupported("its run_offset is %d; only 0 and -1 have a counterpart", offset)
	}
	run := d.file.partitionings.findRunPartitioning(d.Dag)
	switch {
	case run != nil:
		d.keys.set("partition", formatPartitioning(run))
		if run.Period != "" {
			d.addNote("", "the names of its partitions now have dagc's format, and its logical date is inside the partition")
		}
	case !slices.ContainsFunc(listOutlets(d.Dag), d.file.isPartitioned):
		d.addNote("", "its events have no partition until its assets list their keys in `partition`")
	}
}

// translateOutletPartition leaves the partitions of the task's events to its code, if that names them.
func (t *task) translateOutletPartition() {
	partitions := t.dag.Schedule.Partitions
	isRuntime := partitions != nil && slices.Contains(partitions.RuntimeTasks, t.ID)
	if isRuntime && slices.ContainsFunc(listAssets(t.Settings.get("outlets")), t.dag.file.isPartitioned) {
		t.common.set("outlet_partition", "[]")
	}
}

func (f *file) isPartitioned(asset *pythonValue) bool { return f.partitionings[asset.Text] != nil }

// formatPartitioning returns the value of a `partition` key. partitioning has a period or keys, but not both.
func formatPartitioning(partitioning *ir.Partitioning) string {
	if partitioning.Keys == nil {
		return quote(cmp.Or(string(partitioning.Period), partition.AllName))
	}
	keys := make([]string, len(partitioning.Keys))
	for i, key := range partitioning.Keys {
		keys[i] = quote(key)
	}
	return "[" + strings.Join(keys, ", ") + "]"
}

// formatAssetKeys returns the block of the asset whose URI is the code quotedURI, with a leading space, or nothing.
func (f *file) formatAssetKeys(quotedURI string) string {
	var partitioning *ir.Partitioning
	for uri, candidate := range f.partitionings {
		if quote(uri) == quotedURI {
			partitioning = candidate
		}
	}
	switch {
	case partitioning == nil:
		return ""
	case partitioning.Timezone == "" || partitioning.Timezone == "UTC":
		return fmt.Sprintf(" { partition = %s }", formatPartitioning(partitioning))
	default:
		return fmt.Sprintf(" { partition = %s; timezone = %s }", formatPartitioning(partitioning), quote(partitioning.Timezone))
	}
}
