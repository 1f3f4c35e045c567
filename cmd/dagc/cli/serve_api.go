package cli

import (
	"strings"
	"time"

	"dagc/compiler/irdiff"
	"dagc/runtime/web/api"
	"dagc/spec/ir"
)

// listVersionChanges returns the differences that `dagc diff` prints for two versions of one dag.
func listVersionChanges(base, target *ir.Dag) (changes []api.VersionChange, _ error) {
	addSettings := func(path, category string, settings []irdiff.Setting) {
		for _, setting := range settings {
			change := api.VersionChange{Path: path + setting.Key, Operation: "changed", Category: category, Before: setting.Old, After: setting.New}
			if setting.Old == "" {
				change.Operation = "added"
			} else if setting.New == "" {
				change.Operation = "removed"
			}
			if path == "/" && strings.HasPrefix(setting.Key, "schedule") {
				change.Category = "schedule"
			}
			changes = append(changes, change)
		}
	}
	dags, err := irdiff.Programs(&ir.Program{Dags: []*ir.Dag{base}}, &ir.Program{Dags: []*ir.Dag{target}}, time.Now())
	for _, dag := range dags {
		addSettings("/", "unknown", dag.Settings)
		for _, task := range dag.Tasks {
			if task.Change == irdiff.Changed {
				addSettings("/tasks/"+task.ID+"/", "task", task.Settings)
			} else {
				changes = append(changes, api.VersionChange{Path: "/tasks/" + task.ID, Operation: string(task.Change), Category: "task"})
			}
		}
		for _, edge := range dag.Edges {
			path := "/tasks/" + edge.From + "/downstream/" + edge.To
			changes = append(changes, api.VersionChange{Path: path, Operation: string(edge.Change), Category: "dependency"})
		}
	}
	return changes, err
}
