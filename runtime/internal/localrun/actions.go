package localrun

import (
	"fmt"

	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// CheckActions returns an error if dag uses an action or a key that actions does not have, or omits a required key.
func CheckActions(dag *ir.Dag, actions *action.Registry) error {
	var checkTasks func(lists ...[]*ir.Task) error
	checkTasks = func(lists ...[]*ir.Task) error {
		for _, list := range lists {
			for _, task := range list {
				err := checkAction(task, actions)
				if hooks := task.Hooks; err == nil && hooks != nil {
					err = checkTasks(hooks.OnFailure, hooks.OnRetry, hooks.OnSuccess, hooks.OnKill)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	}
	return checkTasks(dag.Tasks, dag.Hooks.ListAll())
}

func checkAction(task *ir.Task, actions *action.Registry) error {
	taskAction := actions.Lookup(task.Action)
	if taskAction == nil && task.Action != "" {
		return fmt.Errorf("task `%s` uses the action `%s`, which this build of dagc does not have", task.ID, task.Action)
	}
	for name := range task.Fields {
		if taskAction == nil || taskAction.Key(name) == nil {
			return fmt.Errorf("task `%s` sets the key `%s`, which its action does not have", task.ID, name)
		}
	}
	if taskAction != nil {
		for i := range taskAction.Keys {
			key := &taskAction.Keys[i]
			if _, isSet := task.Fields[key.Name]; !isSet && (key.Required || i == 0) {
				return fmt.Errorf("task `%s` lacks the key `%s`, which its action needs", task.ID, key.Name)
			}
		}
	}
	return nil
}
