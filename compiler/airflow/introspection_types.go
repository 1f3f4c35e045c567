package airflow

import (
	"encoding/json"
	"time"

	"dagc/stdlib/value"
)

// Installation describes the user's Airflow and its DAG files.
type Installation struct {
	Version string
	// Root is the directory that each File.Path is relative to.
	Root      string
	FileCount int `json:"file_count"`
	// DagsDir, PluginsDir and PythonPath are the directories from which the files import modules.
	DagsDir    string   `json:"dags_folder"`
	PluginsDir string   `json:"plugins_folder"`
	PythonPath []string `json:"python_path"`
}

// File is one Python file.
type File struct {
	Path string
	// Error is the reason why some or all of the file failed to load.
	Error string
	Dags  []*Dag
	// Reads contains the values that the file read from its environment at load time, keyed by the marker that
	// replaces each value in strings.
	Reads map[string]loadTimeRead
	// ExternalReads lists the other resources that it accessed, such as files.
	ExternalReads []string `json:"outside"`
	// StoredNames lists the AIRFLOW_VAR_ and AIRFLOW_CONN_ variables that its code names, and ConfKeys the keys of a
	// run's conf.
	StoredNames []string `json:"stored_names"`
	ConfKeys    []string `json:"conf_keys"`
}

type loadTimeRead struct {
	Kind, Name string
	// Path is the sequence of lookups applied to the value. A nil step parses JSON.
	Path      []any
	Default   *string
	Sensitive bool
	// IsInlined is set if the value could not be replaced by a marker.
	IsInlined bool `json:"fixed"`
}

// schedule describes the timetable of a Dag.
type schedule struct {
	Timetable, Timezone string
	Custom              bool
	// Sampled names the timetable written in Python from whose runs Every was inferred.
	Sampled                 string
	Every, Interval, Assets *pythonValue
	// Partitions is nil unless the timetable is partitioned.
	Partitions *schedulePartitions
}

func (s schedule) isPeriodic() bool { return s.Every != nil }

func (s schedule) isOnce() bool { return s.Timetable == "OnceTimetable" }

// Dag is a dag as Airflow loaded it.
type Dag struct {
	ID, Description, Doc        string
	Schedule                    schedule
	Settings, Macros, Callbacks fields
	Params                      []param
	Filters                     []string
	Groups                      []*group
	Tasks                       []*Task
	DefaultQueue                string `json:"default_queue"`
	// TimeSeparator separates the date from the time of day in a printed timestamp.
	TimeSeparator string `json:"time_separator"`
}

type param struct {
	Name, Doc string
	Default   *pythonValue
	Schema    fields
}

type group struct {
	ID, Parent, Doc string
	Expand          *expansion
	Loop            *taskLoop
}

// expansion is the arguments of expand(), or that of expand_kwargs() with no name.
type expansion struct {
	Args fields
	// Lengths contains the length of each of Args.
	Lengths []inputLength
}

// inputLength is Function applied to Operands if it is set, else the length of the output of Task, else Count.
type inputLength struct {
	Function, Task string
	Operands       []inputLength
	Count          int
}

// Task is a task as Airflow loaded it.
type Task struct {
	ID, Group, Doc string
	Upstream       []string
	// Class is the task's class. Operator is its nearest base class in Airflow.
	Class, Operator string
	Bases           []string
	// Original is the source of the statement that created the task.
	Original string
	// Args contains the arguments that differ from the operator's defaults.
	Args, Settings, Callbacks fields
	// OwnParams contains the task's params that the dag lacks or sets to another value.
	OwnParams fields `json:"own_params"`
	Label     *pythonValue
	Expand    *expansion
	// Custom is the class, if it overrides the operator's execution.
	Custom *pythonValue
	// SecretArgs names those of Args that may contain a secret.
	SecretArgs []string `json:"secret_args"`

	// Cause is why it needs Airflow, if that is known without a translation. Args is then empty.
	Cause string
	// LoopProblem is why its use of a loop has no translation, or empty.
	LoopProblem string `json:"loop_problem"`
	// ReturnsJSON is set if its function is certain to return a value that JSON preserves.
	ReturnsJSON bool `json:"returns_json"`
	// ClassPath is the dotted path of Class. IsUsersClass is set unless an installed package defines it.
	ClassPath    string `json:"class_path"`
	IsUsersClass bool   `json:"is_users_class"`
	// Constructor contains the arguments of the call of Class, without those of BaseOperator. IsPlain is set if they
	// are plain data from which the same operator can be constructed.
	Constructor fields
	IsPlain     bool `json:"is_plain"`
}

// pythonValue is a Python value.
type pythonValue struct {
	Kind string
	// Text is a string, a time, a URI, or the name of what the value refers to.
	Text string
	// Key is an XCom's key, or an asset's name.
	Key      string
	Constant json.RawMessage
	Items    []*pythonValue
	// Fields contains the entries of a map, the watchers of an asset, or the arguments of a trigger.
	Fields fields
	// Jinja is set if Text is a template, and File if it was read from a file.
	Jinja []*jinjaNode
	File  string
	// Python is an expression for the value, set if JSON cannot represent it.
	Python string
	Code   *pythonCode
}

func newTextValue(text string) *pythonValue { return &pythonValue{Kind: "text", Text: text} }

// asConstant returns a number, a bool or nil.
func (d *pythonValue) asConstant() value.Value {
	if d == nil {
		return nil
	}
	v, _ := value.FromJSON(d.Constant) // Other kinds have no Constant, and yield nil.
	return v
}

func (d *pythonValue) isKind(kind string) bool { return d != nil && d.Kind == kind }

// isSet returns the truth value of d under Python's rules.
func (d *pythonValue) isSet() bool {
	if d == nil || d.Kind == "unset" {
		return false
	}
	switch v := d.asConstant(); d.Kind {
	case "constant", "duration":
		return v != nil && v != false && v != 0 && v != 0.0
	case "text", "list", "map":
		return d.Text != "" || len(d.Items)+len(d.Fields) > 0
	}
	return true
}

func (d *pythonValue) asText() string {
	if d == nil {
		return ""
	}
	return d.Text
}

// asList returns the items of a list, or a lone value as a list of one.
func (d *pythonValue) asList() []*pythonValue {
	if d.isKind("list") {
		return d.Items
	} else if d == nil || d.isKind("constant") && d.asConstant() == nil {
		return nil
	}
	return []*pythonValue{d}
}

// asDuration reads a timedelta, or a number of seconds.
func (d *pythonValue) asDuration() time.Duration {
	unit := time.Second
	if d.isKind("duration") {
		unit = time.Microsecond
	}
	switch n := d.asConstant().(type) {
	case int:
		return time.Duration(n) * unit
	case float64:
		return time.Duration(n * float64(unit))
	}
	panicUnsupported("a duration is not a number or a timedelta")
	return 0
}

// walk visits d and every value inside it.
func (d *pythonValue) walk(visit func(*pythonValue)) {
	if d == nil {
		return
	}
	visit(d)
	for _, item := range d.Items {
		item.walk(visit)
	}
	d.Fields.walk(visit)
}

func (f fields) walk(visit func(*pythonValue)) {
	for _, entry := range f {
		entry.Value.walk(visit)
	}
}

type field struct {
	Name  string
	Value *pythonValue
}

type fields []field

func (f fields) get(name string) *pythonValue {
	for _, entry := range f {
		if entry.Name == name {
			return entry.Value
		}
	}
	return nil
}

// jinjaNode is a node of Jinja's syntax tree.
type jinjaNode struct {
	Type, Name string
	Value      *pythonValue
	Children   map[string][]*jinjaNode
}

func (n *jinjaNode) child(name string) *jinjaNode {
	if children := n.Children[name]; len(children) > 0 {
		return children[0]
	}
	return nil
}

// pythonCode is a Python function or class, with its dependencies.
type pythonCode struct {
	Name, Doc, Original string
	// Body and Definition are empty if it stays in its own module.
	Body, Definition string
	// CanInline is set if Body can be inlined as the body of a task.
	CanInline bool `json:"flat"`
	Returns   bool
	// HasTimeXCom is set if it may return or push a date, a time or a duration.
	HasTimeXCom bool `json:"gives_time"`
	// Constant is the return value, if the body only returns a constant.
	Constant *pythonValue
	Params   []parameter
	// Preset contains the arguments of functools.partial, and Bound its free variables.
	Preset, Bound fields
	// ModulePath is the path of its module, or "" for the DAG file. Names lists what it uses from that module.
	ModulePath                        string `json:"home"`
	Names, Imports, Closures, Globals []string
	Statements                        []statement
	Loads                             []importEffect
	// Airflow names what it uses of Airflow, such as "Variable.get" or "context.ds".
	Airflow, Packages, Problems []string
	// In these, nil is a name that is computed at run time.
	Pulls                                []xcomPull
	Pushes, Variables, Connections, Conf []*string
	UsesFilePath                         bool `json:"reads_beside"`
}

// importEffect is what one of the user's modules reads and imports at import time.
type importEffect struct {
	Module                 string
	Variables, Connections []*string
	Imports                []string
}

// statement is a top-level statement of one of the user's modules.
type statement struct {
	Module string
	Line   int
	Text   string
	// Role is "import", "value" or "definition".
	Role string
}

type parameter struct {
	Name string
	Kind string `json:"passing"`
	// InContext is set if Airflow would pass it from the task context.
	InContext bool `json:"in_context"`
	Default   *pythonValue
	// HasComputedDefault is set if Definition does not contain the source of the default.
	HasComputedDefault bool `json:"computed"`
}

// xcomPull is a call of xcom_pull. The task "" means that it names none.
type xcomPull struct{ Task, Key *string }
