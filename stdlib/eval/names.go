package eval

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// Name declares a variable of the run context.
type Name struct {
	Name string
	Type *ir.Type
	Doc  string
	read func(*Context, *time.Location) (value.Value, error)
}

// ConnType is the type of `conns.x`. A field that the connection does not set is empty, or nil for the port.
var ConnType = &ir.Type{Kind: ir.KindRecord, Fields: []ir.Field{
	{Name: "uri", Type: ir.SecretType},
	{Name: "host", Type: ir.StringType},
	{Name: "port", Type: &ir.Type{Kind: ir.KindInt, Optional: true}},
	{Name: "schema", Type: ir.StringType},
	{Name: "login", Type: ir.StringType},
	{Name: "password", Type: ir.SecretType},
	{Name: "extra", Type: &ir.Type{Kind: ir.KindMap, Elem: ir.AnyType}},
}}

// Names returns the declarations of the run's context. The list must not be changed.
func Names() []Name { return names() }

var names = sync.OnceValue(func() []Name {
	field := func(name string, t *ir.Type, doc string, get func(*Context) value.Value) Name {
		return Name{name, t, doc, func(c *Context, _ *time.Location) (value.Value, error) { return get(c), nil }}
	}
	newTimeName := func(name, doc string, get func(*Context) time.Time) Name {
		return Name{name, ir.TimeType, doc, func(c *Context, loc *time.Location) (value.Value, error) { return get(c).In(loc), nil }}
	}
	newTimestampName := func(name, doc, layout string) Name {
		return Name{name, ir.StringType, doc, func(c *Context, loc *time.Location) (value.Value, error) {
			return c.LogicalDate.In(loc).Format(layout), nil
		}}
	}
	s := ir.StringType
	optionalString := ir.StringType.OrNil()
	event := ir.RecordOf(
		ir.Field{Name: "asset", Type: s}, ir.Field{Name: "time", Type: ir.TimeType}, ir.Field{Name: "dag_id", Type: optionalString},
		ir.Field{Name: "run_id", Type: optionalString}, ir.Field{Name: "task_id", Type: optionalString}, ir.Field{Name: "output", Type: ir.AnyType},
		ir.Field{Name: "partition", Type: optionalString}, ir.Field{Name: "logical_date", Type: ir.TimeType.OrNil()})
	return []Name{
		newTimestampName("ds", "The day of the logical date in the dag's timezone, such as 2026-03-01.", time.DateOnly),
		newTimestampName("ds_nodash", "`ds` without its dashes, such as 20260301.", "20060102"),
		newTimestampName("ts", "The logical date as text, such as 2026-03-01T02:00:00+01:00.", "2006-01-02T15:04:05.999999-07:00"),
		newTimeName("logical_date", "The timestamp that identifies the run.", func(c *Context) time.Time { return c.LogicalDate }),
		newTimeName("data_interval_start", "The start of the period that the run covers.", func(c *Context) time.Time { return c.IntervalStart }),
		newTimeName("data_interval_end", "The end of the period that the run covers, which is not part of it.",
			func(c *Context) time.Time { return c.IntervalEnd }),
		field("partition", s, "The name of the run's partition, such as 2026-03-01, or empty.", func(c *Context) value.Value { return c.Partition }),
		field("partition_key", s, "The key of the run's partition, or empty.", func(c *Context) value.Value { return c.PartitionKey }),
		field("dag_id", s, "The dag's id.", func(c *Context) value.Value { return c.DagID }),
		field("run_id", s, "The run's id, which is unique within its dag.", func(c *Context) value.Value { return c.RunID }),
		field("run_url", s, "The URL of the run's page, or empty without `serve --public-url`.", func(c *Context) value.Value { return c.RunURL }),
		field("run_type", ir.EnumOf("scheduled", "manual", "backfill", "asset_triggered"), "What started the run.",
			func(c *Context) value.Value { return c.RunType }),
		field("task_id", s, "The task's id, with those of its groups before it.", func(c *Context) value.Value { return c.TaskID }),
		field("try_number", ir.IntType, "Which try this is, from 1.", func(c *Context) value.Value { return c.TryNumber }),
		field("map_index", ir.IntType, "The index of this element of a mapped task, from 0; -1 in any other task.",
			func(c *Context) value.Value { return c.MapIndex }),
		field("is_latest", ir.BoolType, "False in a run for the past, whose successor on the schedule is already due.",
			func(c *Context) value.Value { return c.IsLatest }),
		{"run_dir", s, "The absolute path of a directory for the run's files, which is removed with the run.",
			func(c *Context, _ *time.Location) (value.Value, error) { return readDirectory(c.RunDir) }},
		{"dag_dir", s, "The absolute path of a directory for the dag's files, which outlives its runs and bundles.",
			func(c *Context, _ *time.Location) (value.Value, error) { return readDirectory(c.DagDir) }},
		{"events", ir.ListOf(event), "The asset events that started the run, each with its partition, its logical date and its producer's output.", readEvents},
		field("failure", FailureType, "In a hook or `retry_when`, the task that failed, its error and its log.", readFailure),
		field("run_state", s, "In a test, how the run ended: \"success\" or \"failed\".", func(c *Context) value.Value { return c.RunState }),
	}
})

var errOutsideTry = errors.New("`run_dir` and `dag_dir` depend on the machine, so only a task's keys and arguments can read them")

func readDirectory(path string) (value.Value, error) {
	if path == "" {
		return "", errOutsideTry
	}
	return path, nil
}

func readEvents(c *Context, loc *time.Location) (value.Value, error) {
	orNil := func(id string) value.Value {
		if id == "" {
			return nil
		}
		return id
	}
	events := make([]value.Value, len(c.Events))
	for i, e := range c.Events {
		var output value.Value
		if len(e.Output) > 0 {
			var err error
			if output, err = value.FromJSON(e.Output); err != nil {
				return nil, fmt.Errorf("the output of an event of %s: %w", e.Asset, err)
			}
		}
		var logicalDate value.Value
		if !e.LogicalDate.IsZero() {
			logicalDate = e.LogicalDate.In(loc)
		}
		events[i] = map[string]value.Value{
			"asset": e.Asset, "time": e.Time.In(loc), "output": output, "partition": orNil(e.Partition), "logical_date": logicalDate,
			"dag_id": orNil(e.DagID), "run_id": orNil(e.RunID), "task_id": orNil(e.TaskID),
		}
	}
	return events, nil
}
