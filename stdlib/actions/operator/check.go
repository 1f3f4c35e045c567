package operator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/python"
)

// reservedArguments gives the dagc key that replaces each argument that only Airflow's scheduler would apply.
var reservedArguments = map[string]string{
	"task_id": "the task's name", "dag": "the enclosing `dag`", "task_group": "`@group`",
	"retries": "the key `retries`", "retry_delay": "the key `retry_delay`", "max_retry_delay": "the key `max_retry_delay`",
	"execution_timeout": "the key `timeout`", "trigger_rule": "the key `trigger_rule`",
	"pool": "the key `pool`", "pool_slots": "the key `pool_slots`", "priority_weight": "the key `priority_weight`",
	"depends_on_past": "the key `depends_on_past`", "max_active_tis_per_dag": "the key `max_active`",
	"outlets": "the key `outlets`",
}

func checkOperator(site action.CallSite) (problems []action.Problem) {
	class := site.Keys["operator"]
	classPath, _ := class.Value.(string)
	names := strings.Split(classPath, ".")
	if len(names) < 2 || slices.ContainsFunc(names, func(name string) bool { return !python.IsName(name) }) {
		problems = append(problems, action.Problem{
			Code: "airflow-operator", Operand: class,
			Message: fmt.Sprintf("%q does not name a class as `module.Class`", classPath),
			Help:    `write its full path, as in "airflow.providers.standard.operators.bash.BashOperator"`,
		})
	}
	arguments := site.Keys["args"]
	if arguments == nil {
		return problems
	}
	for _, name := range slices.Sorted(maps.Keys(arguments.Entries)) {
		if name == "execution_timeout" && slices.Contains(names, "hitl") {
			continue // A human-in-the-loop operator applies it itself, to the wait for a response.
		}
		if replacement, isReserved := reservedArguments[name]; isReserved {
			problems = append(problems, action.Problem{
				Code: "airflow-operator", Operand: arguments.Entries[name],
				Message: fmt.Sprintf("the argument `%s` is for Airflow's scheduler, and has no effect in dagc", name),
				Help:    "use " + replacement + " instead",
			})
		}
	}
	return problems
}

func checkAirflowTask(site action.CallSite) []action.Problem {
	file := site.Keys["airflow_task"]
	if path, _ := file.Value.(string); !strings.HasSuffix(path, ".py") && !strings.HasSuffix(path, ".zip") {
		return []action.Problem{{
			Code: "airflow-operator", Operand: file,
			Message: fmt.Sprintf("%q is not the path of a Python file", path),
			Help:    "write the Airflow file here, and the task's id in the key `task`",
		}}
	}
	return nil
}
