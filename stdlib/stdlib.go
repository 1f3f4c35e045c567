// Package stdlib gathers what every .dag program can use.
package stdlib

import (
	"dagc/stdlib/action"
	"dagc/stdlib/actions/approval"
	"dagc/stdlib/actions/crossdag"
	"dagc/stdlib/actions/email"
	"dagc/stdlib/actions/http"
	"dagc/stdlib/actions/objectstore"
	"dagc/stdlib/actions/operator"
	"dagc/stdlib/actions/python"
	"dagc/stdlib/actions/sensor"
	"dagc/stdlib/actions/shell"
	"dagc/stdlib/actions/sql"
	"dagc/stdlib/actions/valueaction"
)

// Actions returns the built-in actions.
func Actions() *action.Registry {
	return action.NewRegistry(
		valueaction.Value(), shell.Bash(), shell.Exec(), python.Body(), python.Callable(),
		operator.Operator(), operator.AirflowTask(),
		sql.Action(), sql.Load(), http.Action(), email.Action(),
		objectstore.Copy(), objectstore.List(), objectstore.Delete(),
		sensor.File(), sensor.Until(), sensor.Delay(),
		crossdag.TriggerDag(), crossdag.External(), approval.Action(),
	)
}
