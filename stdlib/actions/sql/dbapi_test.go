package sql

import (
	"strings"
	"testing"

	"dagc/stdlib/action"
	"dagc/stdlib/action/actiontest"
)

func TestListPrerequisites_NamesDriverModule(t *testing.T) {
	for _, a := range []*action.Action{Action(), Load()} {
		listFor := func(uri string) *action.PythonProgram {
			return a.ListPrerequisites(actiontest.NewTry(t, actiontest.Fields{"conn": uri})).Python
		}
		for _, uri := range []string{"sqlite:///a.db", "postgres://localhost/a", "undefined"} {
			if actual := listFor(uri); actual != nil {
				t.Errorf("%s: actual %v, expected no Python", uri, actual)
			}
		}
		for connectionType := range driverDialects {
			actual := listFor(strings.ReplaceAll(connectionType, "_", "-") + "://localhost/a")
			if actual == nil || !strings.Contains(driversCode, `module_name = "`+actual.Modules[0]+`"`) {
				t.Errorf("%s: actual %v, expected a module of dagc_drivers.py", connectionType, actual)
			}
		}
	}
}
