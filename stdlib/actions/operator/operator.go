// Package operator implements the `operator` and `airflow_task` actions, which execute Airflow's operators with
// Airflow as a library.
//
// Each try is a Python process, forked from a server that has imported Airflow and the package in python/. That
// package calls Airflow's own task runner, and sends what the runner would ask of Airflow's services to this one,
// over the process's channel. Its last request carries the try's outcome.
package operator

import (
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/subprocess"
	"dagc/stdlib/pythonenv"
	"dagc/stdlib/value"
)

// Operator returns the `operator` action.
func Operator() *action.Action {
	return newAction(checkOperator,
		action.Key{
			Name: "operator", Type: ir.StringType, Form: action.Constant,
			Doc: "Builds an Airflow operator or sensor, named as `package.module.Class`, from `args`, and executes it. " +
				"For an event trigger, it waits for an event and returns its payload.",
		},
		action.Key{
			Name: "args", Type: ir.MapOf(ir.AnyType),
			Doc: "The keyword arguments of the operator's constructor. They are data: Jinja does not render them.",
		})
}

// AirflowTask returns the `airflow_task` action.
func AirflowTask() *action.Action {
	return newAction(checkAirflowTask,
		action.Key{
			Name: "airflow_task", Type: ir.StringType, Form: action.Constant,
			Doc: "Executes one task of this Airflow file, with its Jinja, macros and callbacks. " +
				"The path is relative to the directory of the `.dag` file.",
		},
		action.Key{
			Name: "dag", Type: ir.StringType, Form: action.Constant,
			Doc: "The id of the dag in the Airflow file. It defaults to this dag's.",
		},
		action.Key{
			Name: "task", Type: ir.StringType, Form: action.Constant,
			Doc: "The id of the task in the Airflow file, with its groups' prefixes. It defaults to this task's.",
		},
		action.Key{
			Name: "callback", Type: ir.EnumOf("on_success_callback", "on_failure_callback"), Form: action.Constant,
			Doc: "Calls this callback of the Airflow dag instead of executing a task, for a dag's hook.",
		},
		action.Key{
			Name: "check_graph", Type: ir.BoolType, Form: action.Constant, Default: true,
			Doc: "Whether the try fails if the Airflow dag has a task or a dependency that this dag lacks.",
		},
		action.Key{
			Name: "dags_folder", Type: ir.StringType, Form: action.Constant,
			Doc: "Airflow's `dags_folder`, from which the file imports modules. It defaults to the Airflow file's directory.",
		},
		action.Key{
			Name: "plugins_folder", Type: ir.StringType, Form: action.Constant,
			Doc: "Airflow's `plugins_folder`, whose plugins and macros are loaded.",
		})
}

func newAction(check func(action.CallSite) []action.Problem, keys ...action.Key) *action.Action {
	keys = append(keys,
		action.Key{
			Name: "interpreter", Type: ir.StringType, Default: pythonenv.DefaultInterpreter,
			Doc: "A Python that has Airflow and the providers: a name on `PATH`, or a path from the directory of the file.",
		},
		pythonenv.RequirementsKey, subprocess.PreloadKey, action.AllowConnsKey, action.AllowVarsKey)
	return &action.Action{
		Keys:              subprocess.WithProcessKeys(keys...),
		OutputDoc:         "The operator's return value.",
		Access:            &action.Access{ListNamedConns: listNamedConns},
		ResolvesAliases:   true,
		ReadsContext:      func(*action.Try) bool { return true },
		FindDependencies:  findDependencies,
		ListPrerequisites: listPrerequisites,
		Check: func(site action.CallSite) []action.Problem {
			return slices.Concat(check(site), subprocess.CheckPreload(site), pythonenv.CheckRequirements(site))
		},
		Run:          runOperator,
		AwaitTrigger: awaitTrigger,
	}
}

func listPrerequisites(try *action.Try) action.Prerequisites {
	paths := resolveSourcePaths(try)
	program := &action.PythonProgram{Modules: append(subprocess.ListPreloadModules(try), "airflow"), ImportDirs: paths.Roots}
	if module := getOperatorModule(try); module != "" {
		program.Modules = append(program.Modules, module)
	} else if strings.HasSuffix(paths.File, ".py") {
		program.File = paths.File
	}
	return action.Prerequisites{Python: program}
}

// getArguments returns the `args` key, or nil.
func getArguments(try *action.Try) map[string]value.Value {
	arguments, _ := try.Fields["args"].(map[string]value.Value)
	return arguments
}

// listNamedConns returns the strings in `args`, at any depth, whose key contains `conn_id`.
func listNamedConns(try *action.Try) []string {
	return slices.Sorted(slices.Values(appendConnIDs(nil, getArguments(try), false)))
}

func appendConnIDs(ids []string, v value.Value, isConnID bool) []string {
	switch v := v.(type) {
	case string:
		if isConnID {
			ids = append(ids, v)
		}
	case []value.Value:
		for _, elem := range v {
			ids = appendConnIDs(ids, elem, isConnID)
		}
	case map[string]value.Value:
		for key, elem := range v {
			ids = appendConnIDs(ids, elem, strings.Contains(key, "conn_id"))
		}
	}
	return ids
}
