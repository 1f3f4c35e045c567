package airflow

import (
	"slices"
	"strings"

	"dagc/spec/ir"
)

const returnValue = "return_value"

// xcomSet describes the XComs that a task produces.
type xcomSet struct {
	// typeName is the type of its return value, or "" if it has none.
	typeName string
	// keys contains the other keys that it pushes, which make its output a record.
	keys []string
	// hasDynamicKeys is set if it computes some keys at run time.
	hasDynamicKeys bool
	// hasMultipleOutputs is set if each key of its return value is an XCom.
	hasMultipleOutputs bool
	// isDropped is set if the original has a return value and the translation does not.
	isDropped bool
}

func (r xcomSet) isRecord() bool { return len(r.keys) > 0 || r.hasDynamicKeys }

func (r xcomSet) hasKey(key string) bool {
	if key == returnValue {
		return r.typeName != "" || r.isDropped
	}
	return r.hasDynamicKeys || r.hasMultipleOutputs || slices.Contains(r.keys, key)
}

// formatType returns the type of the task's output.
func (r xcomSet) formatType() string {
	if r.hasDynamicKeys {
		return "map<any>"
	} else if !r.isRecord() {
		return r.typeName
	}
	list := []string{returnValue + ": any"}
	for _, key := range r.keys {
		list = append(list, formatName(key)+": any")
	}
	return "{" + strings.Join(list, ", ") + "}"
}

// translateXCom returns the expression with which t pulls key from task id. The key "" is the entire output.
func (t *task) translateXCom(id, key string) expr {
	producer := t.dag.byID[id]
	t.pulledTaskIDs = append(t.pulledTaskIDs, id)
	switch {
	case t.isProbe:
		panicUnsupported("it pulls an XCom")
	case t.dag.isFirstPass:
		return expr{kind: ir.KindAny, code: "nil"}
	case producer == nil:
		t.addNote("it pulls from %s, which is no task of the dag, and gets nothing", id)
		return newConstant(nil)
	case producer.xcoms.isDropped:
		panicUnsupported("it reads the result of %s, which is not carried over", id)
	case key != "" && !producer.xcoms.hasKey(key):
		return newConstant(nil)
	case id == t.ID && !t.isHook || producer.hasAncestor(t.ID):
		t.addNote("it pulls from %s, which cannot have ended by then, and gets nothing", id)
		return newConstant(nil)
	case id != t.ID && !t.hasAncestor(id):
		if t.isHook {
			panicUnsupported("it pulls from %s, which is not upstream", id)
		}
		t.addNote("it pulls from %s, which adds the edge %s >> %s", id, id, t.ID)
		t.upstream[id] = true
		clear(t.dag.ancestorCache)
	}
	producer.isRead = true
	x := expr{kind: ir.KindAny, code: t.dag.formatReference(t.scopeID(), producer) + ".output", isUntrusted: true}
	selectKey := func(x expr) expr {
		if key != "" && producer.xcoms.isRecord() && producer.xcoms.hasMultipleOutputs && key != returnValue && !slices.Contains(producer.xcoms.keys, key) {
			x = x.selectMember(returnValue)
		}
		if key != "" && (producer.xcoms.isRecord() || key != returnValue) {
			x = x.selectMember(key)
		}
		return x
	}
	isAggregated := producer.Expand != nil || producer.mappedGroup() != "" && producer.mappedGroup() != t.mappedGroup()
	switch element := selectKey(expr{code: "#"}); {
	case element.code == "#":
		x.outputTask = producer
		if isAggregated {
			x.kind = ir.KindList
		} else if producer.xcoms.typeName == "string" && !producer.xcoms.isRecord() {
			x.kind = ir.KindString
		}
	case isAggregated:
		x = formatExpr(ir.KindList, "map(%s, %s)", x, element).inheritTaint(x)
	default:
		x = selectKey(x)
	}
	if !isAggregated && !t.requiresSuccessOf(id) {
		x = x.orElse(newConstant(nil))
		x.kind = ir.KindAny
	}
	return x
}

// findPullSources returns the tasks that a pull with no task id looks at. In Airflow 3 that is only the task itself.
func (t *task) findPullSources(key string) (ids []string) {
	if !t.dag.file.airflow2 {
		return nil
	}
	for _, from := range t.dag.tasks {
		if t.hasAncestor(from.ID) && !from.xcoms.isDropped && from.xcoms.hasKey(key) {
			ids = append(ids, from.ID)
		}
	}
	return ids
}

// hasAncestor reports whether the task with this id is an ancestor.
func (t *task) hasAncestor(id string) bool { return t.dag.findAncestors(t.ID, false)[id] }

// requiresSuccessOf reports whether t runs only once the task with this id has succeeded.
func (t *task) requiresSuccessOf(id string) bool { return t.dag.findAncestors(t.ID, true)[id] }

type ancestorKey struct {
	id             string
	requireSuccess bool
}

// findAncestors returns the tasks upstream of id; with requireSuccess, only those that must succeed for it
// to run.
func (d *dag) findAncestors(id string, requireSuccess bool) map[string]bool {
	key := ancestorKey{id, requireSuccess}
	if d.ancestorCache[key] == nil {
		ancestorIDs := map[string]bool{}
		for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
			if t := d.byID[queue[0]]; t != nil && (!requireSuccess || t.triggerRule() == string(ir.AllSuccess)) {
				for parent := range t.upstream {
					if !ancestorIDs[parent] {
						ancestorIDs[parent] = true
						queue = append(queue, parent)
					}
				}
			}
		}
		d.ancestorCache[key] = ancestorIDs
	}
	return d.ancestorCache[key]
}

// formatReference returns the expression that refers to target from the group scope.
func (d *dag) formatReference(scope string, target *task) string {
	var localID string
	for ; ; scope = d.getParentGroup(scope) {
		if relativeID, isInScope := strings.CutPrefix(target.ID, groupPrefix(scope)); isInScope {
			localID = relativeID
			break
		}
		if first, _, _ := strings.Cut(target.ID, "."); d.byID[groupPrefix(scope)+first] != nil || d.groups[groupPrefix(scope)+first] != nil {
			// A nearer task or group has the same name.
			return d.declareLet("outer_"+toIdentifier(target.ID), expr{code: d.formatReference("", target)}).code
		}
	}
	if d.isUnquotedName(localID, target) {
		return localID
	}
	return "task(" + quote(localID) + ")"
}

// isUnquotedName reports whether a task's id, or the end of it, can be written without quotes.
func (d *dag) isUnquotedName(localID string, target *task) bool {
	steps := strings.Split(localID, ".")
	return !strings.Contains(target.localID(), ".") && !isBuiltin(steps[0]) && !slices.ContainsFunc(steps, func(step string) bool { return formatName(step) != step })
}

func groupPrefix(group string) string {
	if group == "" {
		return ""
	}
	return group + "."
}
