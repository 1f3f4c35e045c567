package airflow

import (
	"maps"
	"regexp"
	"slices"
	"sync"
)

// serviceOperatorPattern matches the operators that act on Airflow's own scheduler. dagc replaces those,
// so a native translation is used even if it differs, and the differences are reported.
var serviceOperatorPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(TriggerDagRunOperator|ExternalTask)`)
})

// selectFallbacks returns, by task id, the reason why each task of source that needs Airflow does so.
//
// It translates the other tasks natively on a scratch project, and rejects each translation that fails or differs.
// It then rejects those that exchange XComs with a task that Airflow runs.
func selectFallbacks(f *file, source *Dag) map[string]string {
	causes := map[string]string{}
	for _, t := range source.Tasks {
		if t.Cause != "" && !f.hasMappedClass(t) && !slices.Contains(t.Bases, "LoopGateOperator") {
			causes[t.ID] = t.Cause
		}
	}
	if len(causes) == len(source.Tasks) {
		return causes
	}
	scratch := newProject(f.Installation, f.options).newFile(f.File, f.path)
	trial := newDag(scratch, source, maps.Clone(causes))
	trial.isTrial = true
	trial.translateSchedule()
	trial.translateTasks()
	for _, t := range trial.tasks {
		if cause := findDifference(t); causes[t.ID] == "" && cause != "" {
			causes[t.ID] = cause
		}
	}
	for count := -1; count != len(causes); {
		count = len(causes)
		trial.propagateFallbacks(causes)
	}
	return causes
}

// findDifference returns why the trial translation of t may not behave like the original, or "".
func findDifference(t *task) string {
	switch {
	case t.failure != "":
		return t.failure
	case hasAliasOutlet(t):
		return "it updates an asset alias"
	case serviceOperatorPattern().MatchString(t.Class), t.dag.file.hasMappedClass(t.Task):
		return ""
	case t.isInstanceOf("HITLOperator"):
		return "`approval` has no form, assigned users or response record"
	case t.usesGeneratedModules:
		return "its function uses Airflow's context or other code of the DAG files"
	case t.firstNote != "":
		return "a native translation would differ: " + t.firstNote
	case t.isRead && t.action.get("python") != "" && !t.ReturnsJSON:
		return "its result is read, and JSON may not preserve it"
	}
	return ""
}

// propagateFallbacks adds to causes each native task that depends on the behavior of a task in causes.
func (d *dag) propagateFallbacks(causes map[string]string) {
	hasAirflowDescendant := map[string]bool{}
	hasAirflowMember := map[string]bool{}
	var queue []string
	for id := range causes {
		queue = append(queue, d.byID[id].Upstream...)
		hasAirflowMember[d.byID[id].mappedGroup()] = true
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if !hasAirflowDescendant[queue[0]] {
			hasAirflowDescendant[queue[0]] = true
			queue = append(queue, d.byID[queue[0]].Upstream...)
		}
	}
	for _, t := range d.tasks {
		isPullable := hasAirflowDescendant[t.ID] || len(d.Callbacks) > 0
		switch {
		case causes[t.ID] != "":
		case slices.ContainsFunc(t.pulledTaskIDs, func(id string) bool { return causes[id] != "" }):
			causes[t.ID] = "it reads an XCom of a task that needs Airflow"
		case t.mappedGroup() != "" && (hasAirflowMember[t.mappedGroup()] || d.isMappedOver(t.mappedGroup(), causes)):
			causes[t.ID] = "its mapped group needs Airflow"
		case isPullable && !hasPortableXComs(t):
			causes[t.ID] = "a task that needs Airflow may pull its XComs"
		}
	}
}

// hasPortableXComs reports whether a pull from the native translation of t gives what a pull from the original does.
func hasPortableXComs(t *task) bool {
	if t.xcoms.typeName == "" {
		return !t.xcoms.isDropped
	}
	isPlain := t.Expand == nil && t.mappedGroup() == "" && !t.xcoms.isRecord() && !t.xcoms.hasMultipleOutputs
	return isPlain && t.role == "" && (t.action.get("bash") != "" || t.ReturnsJSON || t.dag.file.hasMappedClass(t.Task))
}

// isMappedOver reports whether an input of the mapped group groupID has no native translation, or is the output of a
// task in causes.
func (d *dag) isMappedOver(groupID string, causes map[string]string) bool {
	isFound := false
	for _, input := range d.groups[groupID].Expand.Args {
		isFound = isFound || input.Name == "" || input.Value == nil
		input.Value.walk(func(v *pythonValue) {
			isFound = isFound || v.isKind("opaque") || v.isKind("xcom") && (causes[v.Text] != "" || !hasPortableXComs(d.byID[v.Text]))
		})
	}
	return isFound
}

// declarePullableOutputs declares the output of each native task that a task or a callback run by Airflow may pull.
func (d *dag) declarePullableOutputs() {
	if len(d.fallbacks) == 0 && (d.file.options.NativeOnly || len(d.Callbacks) == 0) {
		return
	}
	isUpstream := map[string]bool{}
	for _, t := range d.tasks {
		for _, id := range t.Upstream {
			isUpstream[id] = true
		}
	}
	for _, t := range d.tasks {
		if d.fallbacks[t.ID] == "" && t.xcoms.typeName != "" && hasPortableXComs(t) && (isUpstream[t.ID] || len(d.Callbacks) > 0) {
			t.isRead = true
		}
	}
}
