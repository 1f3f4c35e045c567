// Package keyschema declares the keys that belong to no action: those of every
// task, of dags and of tests. The checker, the editor and the reference page
// all read these declarations.
package keyschema

import (
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// Key is a `key = value` that a block accepts.
type Key struct {
	Name string
	// Type is what the value must be. It is nil for a key that takes tasks,
	// calls or assets, which Takes then describes.
	Type            *ir.Type
	TypeDescription string
	// Default is the value of a key that is not set, or nil.
	Default value.Value
	// Min is the least value of a number. A duration must be positive if Min is 1.
	Min int
	// Signed disables the Min check.
	Signed bool
	// RunTime allows a value that is known only during the run.
	RunTime bool
	// Role limits the key to tasks with this decorator.
	Role ir.Role
	// AppliesToHooks is set if the key also takes effect on a hook.
	AppliesToHooks bool
	Doc            string
}

// Table is the keys of one kind of block.
type Table []*Key

// Lookup returns the key of that name, or nil.
func (t Table) Lookup(name string) *Key {
	for _, key := range t {
		if key.Name == name {
			return key
		}
	}
	return nil
}

const hookCalls = "a call of a template, or a list of calls"

// Task contains the keys of every task.
var Task = Table{
	{Name: "retries", Type: ir.IntType, Default: 0, AppliesToHooks: true, Doc: "The maximum number of retries after a failed try."},
	{Name: "retry_delay", Type: ir.DurationType, Default: 5 * time.Minute, AppliesToHooks: true, Doc: "The delay before a retry."},
	{Name: "retry_exponential_backoff", Type: ir.BoolType, Default: false, AppliesToHooks: true, Doc: "Doubles the delay for each retry, with some jitter, up to a day."},
	{Name: "max_retry_delay", Type: ir.DurationType, Min: 1, AppliesToHooks: true, Doc: "The maximum delay before a retry."},
	{Name: "retry_when", Type: ir.BoolType, RunTime: true, AppliesToHooks: true, Doc: "Fails the task without its remaining retries when false. `failure` is in scope."},
	{Name: "timeout", Type: ir.DurationType, Min: 1, AppliesToHooks: true, Doc: "How long one try may run before its whole process group is stopped."},
	{Name: "trigger_rule", Type: ir.EnumOf(ir.TriggerRules...), Default: string(ir.AllSuccess), Doc: "Which states of the direct upstream tasks let this one run."},
	{Name: "when", Type: ir.BoolType, RunTime: true, AppliesToHooks: true, Doc: "Skips the task when false."},
	{Name: "expect", TypeDescription: "a condition, or a list of conditions", RunTime: true, AppliesToHooks: true, Doc: "Fails the try, before any `sql` commit, outlet or downstream task, if a condition is false. `output` is the task's output."},
	{Name: "allow_failure", Type: ir.BoolType, Default: false, Doc: "Keeps a failure of this task from failing the run. Trigger rules still see the failure."},
	{Name: "pool", Type: ir.StringType, AppliesToHooks: true, Doc: "The pool whose slots the task takes while it runs."},
	{Name: "pool_slots", Type: ir.IntType, Default: 1, Min: 1, AppliesToHooks: true, Doc: "How many slots of its pool the task takes."},
	{Name: "priority_weight", Type: ir.IntType, Default: 1, Signed: true, Doc: "Of the tasks that are ready, the one whose own and descendants' weights add up highest starts first."},
	{Name: "queue", Type: ir.StringType, AppliesToHooks: true, Doc: "The queue of the workers that may run the task. Without it, that is `default`."},
	{Name: "image", Type: ir.StringType, AppliesToHooks: true, Doc: "The container image that the task runs in, on a queue that Kubernetes serves."},
	{Name: "resources", Type: ir.MapOf(ir.AnyType), AppliesToHooks: true, Doc: "The resources that the task's Pod requests, as in `{cpu: 2, memory: \"4Gi\"}`."},
	{Name: "run_as_user", Type: ir.StringType, AppliesToHooks: true, Doc: "The operating system's user that the task runs as, on a server or worker that runs as root."},
	{Name: "max_active", Type: ir.IntType, Min: 1, Doc: "How many instances of the task may run at once, across elements and runs."},
	{Name: "depends_on_past", Type: ir.BoolType, Default: false, Doc: "Waits until the task has succeeded or been skipped in the previous run."},
	{Name: "outlets", TypeDescription: "a list of assets", Doc: "The assets that a success of this task updates."},
	{Name: "outlet_partition", TypeDescription: "a partition's name, or a list of names", RunTime: true, Doc: "The partitions of its `outlets` that a success updates, instead of the run's. `output` is the task's output."},
	{Name: "cache", Type: ir.DurationType, Min: 1, Doc: "For this long, reuses the output of a success with the same definition, inputs, named local files and `sources`."},
	{Name: "sources", Type: ir.ListOf(ir.StringType), RunTime: true, Doc: "Globs of the files whose contents are part of the `cache` key."},
	{Name: "label", Type: ir.StringType, RunTime: true, Doc: "Names an instance, such as one element of a mapped task."},
	{Name: "owner", Type: ir.StringType, AppliesToHooks: true, Doc: "The owner of the task."},
	{Name: "on_failure", TypeDescription: hookCalls, Doc: "Runs when the task has failed with no retries left. `failure` is in scope."},
	{Name: "on_retry", TypeDescription: hookCalls, Doc: "Runs when a try has failed and another will follow. `failure` is in scope."},
	{Name: "on_success", TypeDescription: hookCalls, Doc: "Runs when the task has succeeded."},
	{Name: "on_kill", TypeDescription: hookCalls, Doc: "Runs after a try was stopped or lost, before any retry, to stop a remote job. `failure` is in scope."},
	{Name: "poke_interval", Type: ir.DurationType, Default: time.Minute, Min: 1, Role: ir.RoleSensor, Doc: "The interval between two pokes of a sensor."},
	{Name: "wait_timeout", Type: ir.DurationType, Default: 7 * 24 * time.Hour, Min: 1, Role: ir.RoleSensor, Doc: "How long a sensor waits before it fails, without a retry."},
	{Name: "soft_fail", Type: ir.BoolType, Default: false, Role: ir.RoleSensor, Doc: "Skips a sensor whose `wait_timeout` has passed, instead of failing it."},
	{Name: "setups", TypeDescription: "a list of setup tasks", Role: ir.RoleTeardown, Doc: "The setups that a teardown undoes. It runs if one of them succeeded."},
	{Name: "ignore_downstream_trigger_rules", Type: ir.BoolType, Default: true, Role: ir.RoleShortCircuit, Doc: "When false, a short circuit skips only its direct children, and trigger rules decide the rest."},
}

// Dag contains the keys of a dag.
var Dag = Table{
	{Name: "schedule", TypeDescription: "a cron string or a list of them, a duration, `\"@continuous\"`, or assets joined by `&` and `|`", Doc: "When runs start. Without it they start only manually."},
	{Name: "partition", TypeDescription: partitionings + "; `\"all\"`; or `\"none\"`", Doc: "The partitions that get a run each. By default they are those of the dag's outlets, or else of the assets in its `schedule`."},
	{Name: "timetable", Type: ir.EnumOf(ir.TriggerTimetable, ir.IntervalTimetable), Default: string(ir.TriggerTimetable), Doc: "Whether a run's logical date is the tick that starts it, or the start of the interval that just ended."},
	{Name: "timezone", Type: ir.StringType, Default: "UTC", Doc: "The IANA timezone of the schedule and of every date."},
	{Name: "start_date", Type: ir.TimeType, Doc: "The first logical date that may be scheduled."},
	{Name: "end_date", Type: ir.TimeType, Doc: "The last logical date that may be scheduled."},
	{Name: "catchup", Type: ir.BoolType, Default: false, Doc: "Makes a run for every tick since `start_date`, rather than only for the latest."},
	{Name: "run_per_event", Type: ir.BoolType, Default: false, Doc: "Gives each asset event its own run, instead of one run for all the events that wait."},
	{Name: "paused", Type: ir.BoolType, Default: false, Doc: "Whether the dag is paused when a server first loads it."},
	{Name: "skip_dates", Type: ir.ListOf(ir.StringType), Doc: "Days, as YYYY-MM-DD, on which no scheduled run has its logical date."},
	{Name: "max_active_runs", Type: ir.IntType, Min: 1, Doc: "How many runs of the dag a server runs at once."},
	{Name: "overlap", Type: ir.EnumOf(ir.OverlapQueue, ir.OverlapSkip, ir.OverlapCancel), Doc: "Whether a tick that finds `max_active_runs` runs in progress waits, is skipped, or cancels the oldest scheduled run. It makes 1 the default of `max_active_runs`."},
	{Name: "max_active_tasks", Type: ir.IntType, Min: 1, Doc: "How many tasks of one run may run at once."},
	{Name: "timeout", Type: ir.DurationType, Min: 1, Doc: "How long a run may take before its tasks are stopped and it fails. Teardowns still run."},
	{Name: "deadline", Type: ir.DurationType, Min: 1, Doc: "How long after it was due a run may be unfinished before it is late. It continues to run."},
	{Name: "fail_on", Type: ir.EnumOf(ir.FailOnAny, ir.FailOnLeaves), Default: string(ir.FailOnAny), Doc: "Whether any failed task fails the run, or only a failed leaf, as in Airflow."},
	{Name: "tags", Type: ir.ListOf(ir.StringType), Doc: "Tags for filtering dags."},
	{Name: "owner", Type: ir.StringType, Doc: "The owner of the dag."},
	{Name: "description", Type: ir.StringType, Doc: "One line on what the dag does."},
	{Name: "on_failure", TypeDescription: hookCalls, Doc: "Runs once when a run has failed. `failure` is in scope."},
	{Name: "on_success", TypeDescription: hookCalls, Doc: "Runs once when a run has succeeded."},
	{Name: "on_deadline", TypeDescription: hookCalls, Doc: "Runs once when a run has passed its `deadline`. `failure` is in scope, with only its `error` set."},
}

// Pool contains the keys of a pool.
var Pool = Table{
	{Name: "slots", Type: ir.IntType, Min: 1, Doc: "How many slots the running tasks of the pool may take. Without it, there is no limit."},
	{Name: "rate", Type: ir.StringType, Doc: "How many tries and pokes may start in any period, as in `\"10/s\"` or `\"100/15m\"`."},
}

// Test contains the keys of a test.
var Test = Table{
	{Name: "date", Type: ir.StringType, Doc: "The run's date, as for `dagc run --date`."},
	{Name: "partition", Type: ir.StringType, Doc: "The run's partition. By default it is the first that reads the first of `events`."},
	{Name: "events", TypeDescription: "a list of records with `asset`, and any other field of an event", Doc: "The asset events that started the run."},
	{Name: "params", TypeDescription: "a record of the dag's params", Doc: "The run's params."},
	{Name: "watchers", TypeDescription: "a record of outputs, by watcher", Doc: "What the watchers of the dag's assets return. The run gets the events that they would post."},
	{Name: "vars", Type: ir.MapOf(ir.StringType), Doc: "The variables that the run sees."},
	{Name: "secrets", Type: ir.MapOf(ir.StringType), Doc: "The secrets that the run sees."},
	{Name: "conns", Type: ir.MapOf(ir.AnyType), Doc: "The connections that the run sees, each a URI or a record of its parts."},
}

// AirflowAliases maps the name of an Airflow argument to the equivalent key.
var AirflowAliases = map[string]string{
	"bash_command": "bash", "command": "bash", "run": "bash", "conn_id": "conn", "execution_timeout": "timeout",
	"dagrun_timeout": "timeout", "schedule_interval": "schedule", "cron": "schedule", "on_failure_callback": "on_failure",
	"on_success_callback": "on_success", "on_retry_callback": "on_retry", "max_active_tis_per_dag": "max_active",
	"is_paused_upon_creation": "paused", "concurrency": "max_active_tasks", "map_index_template": "label", "priority": "priority_weight",
	"retry": "retries", "sla": "deadline",
}
