package funcs

import (
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

func dbtFuncs() []*Func {
	texts := ir.ListOf(ir.StringType)
	task := ir.RecordOf(
		ir.Field{Name: "id", Type: ir.StringType}, ir.Field{Name: "command", Type: ir.StringType},
		ir.Field{Name: "nodes", Type: texts}, ir.Field{Name: "selectors", Type: texts}, ir.Field{Name: "upstream", Type: texts})
	return []*Func{
		newFunc("dbt_tasks", "The tasks that build a selection of a dbt manifest, from which `std/dbt` makes `project`.", planDbtTasks,
			newSignature(ir.ListOf(task), newParam("manifest", ir.MapOf(ir.AnyType)), newParam("select", texts), newParam("exclude", texts))),
	}
}

func planDbtTasks(budget *Budget, args list) (value.Value, error) {
	var selectors [2][]string
	for i := range selectors {
		for _, element := range args[i+1].(list) {
			text, err := budget.Text(element)
			if err != nil {
				return nil, err
			}
			selectors[i] = append(selectors[i], text)
		}
	}
	tasks, err := budget.Manifests.PlanTasks(args[0].(record), selectors[0], selectors[1], budget.ChargeEach)
	if err != nil {
		return nil, err
	}
	result := make(list, len(tasks))
	for i, task := range tasks {
		result[i] = record{
			"id": task.ID, "command": task.Command,
			"nodes": toValueList(task.NodeIDs), "selectors": toValueList(task.Selectors), "upstream": toValueList(task.Upstream),
		}
	}
	return result, budget.ChargeSize(result)
}

func toValueList(texts []string) list {
	values := make(list, len(texts))
	for i, text := range texts {
		values[i] = text
	}
	return values
}
