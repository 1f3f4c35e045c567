package ir

// Task is a node of the graph, or a hook. A hook has no upstream, group,
// mapping or hooks, and its ID is unique only within its list.
type Task struct {
	ID string `json:"id"`
	// Upstream contains the sorted ids of the direct upstream tasks.
	Upstream []string `json:"upstream"`
	// Group is the id of the innermost group that contains the task.
	Group string `json:"group,omitzero"`
	Role  Role   `json:"role,omitzero"`

	// Action names the action that computes the result. A marker has none.
	Action string `json:"action,omitzero"`
	// Fields contains the action's keys, including the action's name. A key that the program leaves unset is
	// absent, and takes the action's default.
	Fields map[string]Expr `json:"fields,omitempty"`
	// Args contains the task's parameters in their declared order. Other expressions of the task read them as
	// `args.name`.
	Args []Arg `json:"args,omitempty"`
	// Output is the type of the result of one instance. Without it nothing is stored.
	Output *Type `json:"output,omitzero"`
	// When skips the task if it is false.
	When *Expr `json:"when,omitzero"`
	// Expect contains the conditions that a successful try must satisfy. They read its result as `output`.
	Expect []Expr `json:"expect,omitempty"`
	// Label names an instance.
	Label *Expr `json:"label,omitzero"`
	// Needs lists what Fields, Args, When, Expect, Label, Sources and Retry.When read.
	Needs Needs    `json:"needs,omitzero"`
	Map   *Mapping `json:"map,omitzero"`

	TriggerRule  TriggerRule `json:"trigger_rule"`
	AllowFailure bool        `json:"allow_failure,omitzero"`
	Retry        Retry       `json:"retry,omitzero"`
	Timeout      Duration    `json:"timeout,omitzero"`

	// Pool and Queue are empty for the default ones.
	Pool           string `json:"pool,omitzero"`
	PoolSlots      int    `json:"pool_slots"`
	PriorityWeight int    `json:"priority_weight"`
	Queue          string `json:"queue,omitzero"`
	// RunAsUser is the name of the operating system's user that the task runs as, or empty for the default.
	RunAsUser string `json:"run_as_user,omitzero"`
	// Image is the container image of the task's Kubernetes Job.
	Image string `json:"image,omitzero"`
	// Resources contains the Kubernetes quantity of each resource that the Job requests.
	Resources map[string]string `json:"resources,omitempty"`
	// MaxActive limits the task's running instances, across runs. Zero means no limit.
	MaxActive     int  `json:"max_active,omitzero"`
	DependsOnPast bool `json:"depends_on_past,omitzero"`

	// Outlets contains the URIs of the assets that a success updates.
	Outlets []string `json:"outlets,omitempty"`
	// OutletPartition gives the partition, or the list of partitions, that a success updates in each partitioned outlet.
	// It reads the result as `output`.
	OutletPartition *Expr `json:"outlet_partition,omitzero"`
	// Cache is how long a successful result may be reused for a try with the same cache key.
	Cache Duration `json:"cache,omitzero"`
	// Sources gives the globs whose files are part of the cache key.
	Sources *Expr  `json:"sources,omitzero"`
	Owner   string `json:"owner,omitzero"`

	// Sensor is set for the sensor role.
	Sensor *Sensor `json:"sensor,omitzero"`
	// Loop is set for the gate of a loop.
	Loop *Loop `json:"loop,omitzero"`
	// Setups contains a teardown's setups, which are also in Upstream.
	Setups []string `json:"setups,omitempty"`
	// RespectTriggerRules makes a short circuit skip only its direct children.
	RespectTriggerRules bool `json:"respect_trigger_rules,omitzero"`

	Hooks *TaskHooks `json:"hooks,omitzero"`
	Meta  TaskMeta   `json:"meta,omitzero"`
}

// Role is a task's decorator: what its result means. A plain task has none.
type Role string

// The roles.
const (
	RoleBranch       Role = "branch"
	RoleShortCircuit Role = "short_circuit"
	RoleSensor       Role = "sensor"
	RoleSetup        Role = "setup"
	RoleTeardown     Role = "teardown"
)

// Roles lists every role.
var Roles = []Role{RoleBranch, RoleShortCircuit, RoleSensor, RoleSetup, RoleTeardown}

// TriggerRule specifies which states of its upstream tasks let a task run.
type TriggerRule string

// Airflow's trigger rules.
const (
	AllSuccess              TriggerRule = "all_success"
	AllFailed               TriggerRule = "all_failed"
	AllDone                 TriggerRule = "all_done"
	AllDoneMinOneSuccess    TriggerRule = "all_done_min_one_success"
	AllDoneSetupSuccess     TriggerRule = "all_done_setup_success"
	AllSkipped              TriggerRule = "all_skipped"
	OneSuccess              TriggerRule = "one_success"
	OneFailed               TriggerRule = "one_failed"
	OneDone                 TriggerRule = "one_done"
	NoneFailed              TriggerRule = "none_failed"
	NoneFailedMinOneSuccess TriggerRule = "none_failed_min_one_success"
	NoneSkipped             TriggerRule = "none_skipped"
	Always                  TriggerRule = "always"
)

// TriggerRules lists every trigger rule.
var TriggerRules = []TriggerRule{
	AllSuccess, AllFailed, AllDone, AllDoneMinOneSuccess, AllDoneSetupSuccess, AllSkipped,
	OneSuccess, OneFailed, OneDone, NoneFailed, NoneFailedMinOneSuccess, NoneSkipped, Always,
}

// Arg is a parameter of a task with the value that its call gave it. The
// value is converted to Type before the task sees it.
type Arg struct {
	Name  string `json:"name"`
	Type  *Type  `json:"type"`
	Value Expr   `json:"value"`
}

// Mapping makes one instance for each element of the product of its axes, the
// last axis varying fastest. An instance reads its element of axis i as `each[i]`.
type Mapping struct {
	// Each contains the axes. Each axis evaluates to a list.
	Each []Expr `json:"each"`
	// Needs lists what the axes read.
	Needs Needs `json:"needs,omitzero"`
}

// Needs lists, each sorted, what some expressions read besides the run's own
// context. They are given nothing else.
type Needs struct {
	// Tasks are read as `task("id").output` and `task("id").state`. For a task
	// of the graph they are ancestors. A mapped task gives the reader's own
	// element if both are in the same mapped group, and otherwise the list of
	// the outputs of its successful elements.
	Tasks   []string `json:"tasks,omitempty"`
	Vars    []string `json:"vars,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
	// Conns includes the connection that an action's `conn` key names.
	Conns          []string `json:"conns,omitempty"`
	Events         bool     `json:"events,omitzero"`
	PreviousOutput bool     `json:"previous_output,omitzero"`
	// PreviousResult is the output of the enclosing loop's gate in the previous iteration.
	PreviousResult bool `json:"previous_result,omitzero"`
}

// Retry specifies how often and after what delay a failed try is repeated.
type Retry struct {
	Count       int      `json:"count"`
	Delay       Duration `json:"delay"`
	Exponential bool     `json:"exponential,omitzero"`
	// MaxDelay is zero when only the built-in cap of a day applies.
	MaxDelay Duration `json:"max_delay,omitzero"`
	// When prevents the retry if it is false. It reads the failed try as `failure`, and cannot read `args`.
	When *Expr `json:"when,omitzero"`
}

// Sensor specifies how a task polls until its action is ready.
type Sensor struct {
	PokeInterval Duration `json:"poke_interval"`
	WaitTimeout  Duration `json:"wait_timeout"`
	// SoftFail skips the task when WaitTimeout passes, instead of failing it.
	SoftFail bool `json:"soft_fail,omitzero"`
	// IsWatcher marks one of Asset.Watchers, to which WaitTimeout does not apply.
	IsWatcher bool `json:"watcher,omitzero"`
}

// TaskHooks are the tasks that run when something happens to an instance. They
// see its context and its `each`; all but OnSuccess also see `failure`.
type TaskHooks struct {
	OnFailure []*Task `json:"on_failure,omitempty"`
	OnRetry   []*Task `json:"on_retry,omitempty"`
	OnSuccess []*Task `json:"on_success,omitempty"`
	OnKill    []*Task `json:"on_kill,omitempty"`
}
