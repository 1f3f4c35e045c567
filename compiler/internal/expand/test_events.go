package expand

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/partition"
	"dagc/stdlib/value"
)

// compilePartitionAndEvents compiles the test's `partition` and `events`. Without a `partition` or a `date`, the run
// is for the first partition that depends on the first event.
func (t *test) compilePartitionAndEvents(r keyReader) {
	run := t.compileRunPartition(r)
	s := r.find("events")
	if s == nil {
		return
	}
	x := t.c.RequireConstant(t.c.Value(s.Value), ir.ListOf(ir.MapOf(ir.AnyType)), "`events`")
	if x == nil {
		return
	}
	for i, element := range x.Value.([]value.Value) {
		event, input, err := t.convertEvent(element.(map[string]value.Value))
		if err == nil && t.Dag.Schedule.Partition != nil && t.Date == "" && input.Name != "" {
			err = t.checkDependent(&run, input)
		}
		if err != nil {
			t.c.Errorf(t.c.Element(x, i).Span, "bad-value", "%v", err)
		}
		t.Events = append(t.Events, event)
	}
	t.Partition = run.Name
}

func (t *test) compileRunPartition(r keyReader) partition.Partition {
	name := r.read[string]("partition")
	if name == "" {
		return partition.Partition{}
	}
	part, err := partition.Select(t.Dag, name, time.Time{})
	if err == nil && t.Date != "" && !part.Start.IsZero() {
		err = errors.New("`partition` determines the run's date, so the test takes no `date`")
	}
	if err != nil {
		t.c.Errorf(r.find("partition").Value.Span(), "bad-value", "%v", err)
	}
	t.Partition = part.Name
	return part
}

// checkDependent returns an error unless run reads input. If run is zero, it becomes the first partition that does.
func (t *test) checkDependent(run *partition.Partition, input partition.Partition) error {
	dependents := newScheme(t.Dag.Schedule.Partition).Overlapping(input)
	if run.Name == "" && len(dependents) > 0 {
		*run = dependents[0]
	}
	if !slices.ContainsFunc(dependents, func(part partition.Partition) bool { return part.Name == run.Name }) {
		return fmt.Errorf("the partition %s is not an input of the test's run", input.Name)
	}
	return nil
}

// convertEvent returns the event that fields describes, and its partition or zero.
func (t *test) convertEvent(fields map[string]value.Value) (event ir.TestEvent, part partition.Partition, err error) {
	targets := map[string]*string{
		"asset": &event.URI, "partition": &event.Partition, "dag_id": &event.DagID, "run_id": &event.RunID, "task_id": &event.TaskID,
	}
	times := map[string]*time.Time{"time": &event.Time, "logical_date": &event.LogicalDate}
	for _, name := range value.Keys(fields) {
		var converted value.Value
		switch {
		case name == "output":
			event.Output, err = value.ToJSON(fields[name])
		case targets[name] != nil:
			converted, err = value.Convert(fields[name], ir.StringType, time.UTC)
			*targets[name], _ = converted.(string)
		case times[name] != nil:
			converted, err = value.Convert(fields[name], ir.TimeType, t.dag.timezone())
			*times[name], _ = converted.(time.Time)
		default:
			err = errors.New("an event has `asset`, `partition`, `output`, `time`, `logical_date`, `dag_id`, `run_id` and `task_id`")
		}
		if err != nil {
			return event, part, fmt.Errorf("the field `%s`: %w", name, err)
		}
	}
	part, err = t.resolveEventPartition(&event)
	return event, part, err
}

// resolveEventPartition checks the asset of event, and sets its canonical partition and logical date.
func (t *test) resolveEventPartition(event *ir.TestEvent) (part partition.Partition, err error) {
	partitioning := t.Dag.AssetPartitioning(event.URI)
	switch {
	case !slices.ContainsFunc(t.dag.listInputs(), func(input assetUse) bool { return input.uri == event.URI }):
		return part, fmt.Errorf("the `asset` of an event must be in the schedule of `%s`, and %q is not", t.Dag.ID, event.URI)
	case partitioning == nil && event.Partition != "":
		return part, fmt.Errorf("the asset %s has no partitions", event.URI)
	case partitioning == nil:
		return part, nil
	}
	if part, err = newScheme(partitioning).Parse(event.Partition); err != nil {
		return part, fmt.Errorf("asset %s: %w", event.URI, err)
	}
	event.Partition = part.Name
	if !part.Start.IsZero() {
		event.LogicalDate = part.Start
	}
	return part, nil
}
