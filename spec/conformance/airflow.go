// Package conformance provides tests with the cases that were recorded from Airflow.
//
// airflow/README.md describes the files. A graph case converts to IR, for engine tests, and to source, for
// end-to-end tests.
package conformance

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"dagc/spec/ir"
)

//go:embed airflow/*.jsonl
var files embed.FS

// ReadCases returns the cases of a file, such as "trigger_rules".
func ReadCases[Case any](t testing.TB, name string) []Case {
	t.Helper()
	data, err := files.ReadFile("airflow/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var cases []Case
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	for decoder.More() {
		var c Case
		if err := decoder.Decode(&c); err != nil {
			t.Fatalf("%s, case %d: %v", name, len(cases)+1, err)
		}
		cases = append(cases, c)
	}
	return cases
}

// RuleCase is a trigger rule against the states of the direct upstream tasks.
type RuleCase struct {
	TriggerRule ir.TriggerRule `json:"trigger_rule"`
	Upstream    []string       `json:"upstream"`
	// Expect is run, wait, skipped or upstream_failed.
	Expect string `json:"expect"`
}

// GraphCase is a dag with its expected final states.
type GraphCase struct {
	Name   string `json:"name"`
	Tasks  []Task `json:"tasks"`
	Expect struct {
		Tasks map[string]string `json:"tasks"`
		Run   string            `json:"run"`
	} `json:"expect"`
}

// Task is a task of a GraphCase.
type Task struct {
	ID          string         `json:"id"`
	Upstream    []string       `json:"upstream"`
	TriggerRule ir.TriggerRule `json:"trigger_rule"`
	// Outcome is success, failed or skipped.
	Outcome string `json:"outcome"`
	// Follow is not nil for a branch.
	Follow []string `json:"follow"`
	// ShortCircuit is set for a short circuit, and true if it skips.
	ShortCircuit                 *bool    `json:"short_circuit"`
	IgnoreDownstreamTriggerRules *bool    `json:"ignore_downstream_trigger_rules"`
	Role                         ir.Role  `json:"role"`
	Setups                       []string `json:"setups"`
	OnFailureFailDagrun          bool     `json:"on_failure_fail_dagrun"`
}

// ReadGraphCases returns the cases of graphs.jsonl, branches.jsonl and teardown.jsonl.
func ReadGraphCases(t testing.TB) []GraphCase {
	t.Helper()
	return slices.Concat(ReadCases[GraphCase](t, "graphs"), ReadCases[GraphCase](t, "branches"), ReadCases[GraphCase](t, "teardown"))
}

// toIR returns the task's edges and role, without an action.
func (t Task) toIR() *ir.Task {
	task := &ir.Task{
		ID: t.ID, Upstream: slices.Sorted(slices.Values(t.Upstream)), TriggerRule: t.TriggerRule,
		Role: t.Role, Setups: slices.Sorted(slices.Values(t.Setups)), PoolSlots: 1, PriorityWeight: 1,
		AllowFailure:        t.Role == ir.RoleTeardown && !t.OnFailureFailDagrun,
		RespectTriggerRules: t.IgnoreDownstreamTriggerRules != nil && !*t.IgnoreDownstreamTriggerRules,
	}
	if t.Follow != nil {
		task.Role = ir.RoleBranch
	} else if t.ShortCircuit != nil {
		task.Role = ir.RoleShortCircuit
	}
	return task
}

// Dag returns the case's graph as IR. Its tasks have no actions.
func (c GraphCase) Dag() *ir.Dag {
	dag := &ir.Dag{ID: c.Name, FailOn: ir.FailOnLeaves, Schedule: ir.Schedule{Timetable: ir.TriggerTimetable, Timezone: "UTC"}}
	for _, t := range c.Tasks {
		dag.Tasks = append(dag.Tasks, t.toIR())
	}
	slices.SortFunc(dag.Tasks, func(a, b *ir.Task) int { return strings.Compare(a.ID, b.ID) })
	dag.Seal()
	return dag
}

// Source returns the case as a dag, named after it, whose tasks have their outcomes.
func (c GraphCase) Source() string {
	var text strings.Builder
	fmt.Fprintf(&text, "dag %s {\n  fail_on = \"leaves\"\n", ir.QuoteName(c.Name))
	for _, t := range c.Tasks {
		decorator := "@task"
		if role := t.toIR().Role; role != "" {
			decorator += "." + string(role)
		}
		fmt.Fprintf(&text, "  %s %s { %s }\n", decorator, t.ID, strings.Join(t.formatKeys(), "; "))
	}
	for _, t := range c.Tasks {
		if len(t.Upstream) > 0 {
			fmt.Fprintf(&text, "  [%s] >> %s\n", strings.Join(t.Upstream, ", "), t.ID)
		}
	}
	return text.String() + "}\n"
}

func (t Task) formatKeys() []string {
	var keys []string
	switch {
	case t.Outcome == "failed":
		keys = append(keys, `bash = "exit 1"`)
	case t.Outcome == "skipped":
		keys = append(keys, `bash = "exit 99"`)
	case t.Follow != nil:
		follow, _ := json.Marshal(t.Follow)
		keys = append(keys, "value = "+string(follow))
	case t.ShortCircuit != nil:
		keys = append(keys, fmt.Sprint("value = ", !*t.ShortCircuit))
	}
	task := t.toIR()
	if task.Role != ir.RoleTeardown {
		keys = append(keys, fmt.Sprintf("trigger_rule = %q", t.TriggerRule))
	}
	if len(t.Setups) > 0 {
		keys = append(keys, "setups = ["+strings.Join(t.Setups, ", ")+"]")
	}
	if task.AllowFailure {
		keys = append(keys, "allow_failure = true")
	}
	if task.RespectTriggerRules {
		keys = append(keys, "ignore_downstream_trigger_rules = false")
	}
	return keys
}
