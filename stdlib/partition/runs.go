package partition

import (
	"fmt"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// GetDates returns the dates of the run for p. A partition without a period keeps those of base.
func (p Partition) GetDates(base timetable.Run) timetable.Run {
	if !p.Start.IsZero() {
		base.LogicalDate = p.Start
		base.IntervalStart = p.Start
		base.IntervalEnd = p.End
	}
	return base
}

// Select returns the partition of a requested run of dag: the one that name identifies, or else the one that contains
// logicalDate. It is zero if dag has no partitions, or if dag has a time schedule and name is empty.
func Select(dag *ir.Dag, name string, logicalDate time.Time) (Partition, error) {
	schedule := dag.Schedule
	if schedule.Partition == nil && name != "" {
		return Partition{}, fmt.Errorf("the runs of dag `%s` have no partition; give a logical date instead", dag.ID)
	}
	table, err := timetable.New(schedule)
	if err != nil || schedule.Partition == nil || name == "" && table.IsTimeBased() {
		return Partition{}, err
	}
	scheme, err := NewScheme(schedule.Partition)
	switch {
	case err != nil:
		return Partition{}, err
	case name != "":
		return scheme.Parse(name)
	case len(scheme.Keys()) > 0:
		return Partition{}, fmt.Errorf("a run of dag `%s` needs a partition, such as %s", dag.ID, scheme.FormatExample())
	default:
		return scheme.At(logicalDate, ""), nil
	}
}

// Restore returns the partition of a stored run of dag, or zero. name is empty for a run that a tick created, and may
// be that of an earlier version of dag.
func Restore(dag *ir.Dag, name string, logicalDate time.Time) Partition {
	if dag.Schedule.Partition == nil {
		return Partition{}
	}
	scheme, err := NewScheme(dag.Schedule.Partition)
	if err != nil {
		return Partition{}
	}
	key := name[strings.Index(name, keySeparator)+1:]
	if len(scheme.Keys()) > 0 && !scheme.HasKey(key) {
		return Partition{}
	}
	return scheme.At(logicalDate, key)
}

// ListUpdated returns the partitions that a run updates by default: those inside run, which is its partition or zero,
// or else the one that contains logicalDate.
func (s *Scheme) ListUpdated(run Partition, logicalDate time.Time) ([]Partition, error) {
	if len(s.Keys()) > 0 && !s.HasKey(run.Key) {
		return nil, fmt.Errorf("the run has none of the keys %s, and the task has no `outlet_partition`", formatKeys(s.Keys()))
	}
	if run.Start.IsZero() {
		return []Partition{s.At(logicalDate, run.Key)}, nil
	}
	return s.Overlapping(run), nil
}

// ListNamed returns the partitions that name, a value of `outlet_partition`, identifies. In a scheme with a period and
// keys, name may omit either, which then comes from the run as in ListUpdated.
func (s *Scheme) ListNamed(name string, run Partition, logicalDate time.Time) ([]Partition, error) {
	if s.HasTime() && len(s.Keys()) > 0 && !strings.Contains(name, keySeparator) {
		if s.HasKey(name) {
			run.Key = name
			return s.ListUpdated(run, logicalDate)
		}
		if run.Key == "" {
			return nil, fmt.Errorf("%.150q is not a partition: the keys are %s", name, formatKeys(s.Keys()))
		}
		name += keySeparator + run.Key
	}
	part, err := s.Parse(name)
	if err != nil {
		return nil, err
	}
	return []Partition{part}, nil
}
