package airflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// dagWriter generates the source of one dag.
type dagWriter struct {
	*dag
	defaults keyValues
	// callee contains the template of each task that is made by a call.
	callee map[*task]string
	// isShared marks the tasks whose template is at the top of the file.
	isShared map[*task]bool
	// outerCall maps a task whose call is nested to the task of the enclosing call.
	outerCall map[*task]*task
	// members contains the tasks of each group's own body.
	members    map[string][]*task
	edgeWriter *edgeWriter
}

func (d *dag) formatSource(useCounts map[string]int) string {
	w := &dagWriter{dag: d, callee: map[*task]string{}, isShared: map[*task]bool{}, outerCall: map[*task]*task{}, members: map[string][]*task{}}
	w.extractDefaults()
	w.defaults = append(w.defaults, d.actionDefaults...)
	for _, t := range d.tasks {
		w.members[t.scopeID()] = append(w.members[t.scopeID()], t)
		if localID := t.localID(); t.function != "" && useCounts[formatSignature(t)] > 1 {
			w.callee[t] = d.file.declareTemplate(t)
			w.isShared[t] = true
		} else if len(t.params) > 0 && toIdentifier(localID) == localID && !isFunction(localID) {
			w.callee[t] = localID
		} else if len(t.params) > 0 {
			w.callee[t] = makeUniqueName(toIdentifier(localID), d.file.isTaken)
			d.file.taskNames[w.callee[t]] = true
		}
	}
	w.edgeWriter = newEdgeWriter(d, w.nestCalls())
	body := w.formatBody("")
	var lets, defaults string
	for _, entry := range d.lets {
		lets += fmt.Sprintf("let %s = %s\n", entry.key, entry.code)
	}
	if len(w.defaults) > 0 {
		defaults = "defaults " + formatBraces(w.defaults) + "\n"
	}
	return formatComment(d.Doc) + "dag " + formatName(d.ID) + " {\n" + joinParagraphs(d.keys.String(), d.formatParams(), defaults, lets, body) + "}\n"
}

// resetValues contains the value that undoes a default, for the keys that have one.
var resetValues = map[string]string{
	"retries": "0", "retry_delay": "5m", "retry_exponential_backoff": "false", "depends_on_past": "false", "priority_weight": "1", "pool_slots": "1",
	"on_failure": "[]", "on_retry": "[]", "on_success": "[]",
}

// extractDefaults moves to `defaults` each value that most tasks have.
func (w *dagWriter) extractDefaults() {
	for _, key := range []string{
		"owner", "retries", "retry_delay", "retry_exponential_backoff", "max_retry_delay", "retry_when", "timeout", "pool", "pool_slots", "priority_weight",
		"queue", "max_active", "depends_on_past", "on_failure", "on_retry", "on_success",
	} {
		counts, mostCommon := map[string]int{}, ""
		for _, t := range w.tasks {
			code := t.common.get(key)
			counts[code]++
			if code != "" && (mostCommon == "" || counts[code] > counts[mostCommon]) {
				mostCommon = code
			}
		}
		// A hook that reads a task's output is valid only in its own scope.
		if mostCommon == "" || counts[mostCommon] < 2 || 2*counts[mostCommon] <= len(w.tasks) || counts[""] > 0 && resetValues[key] == "" || strings.Contains(mostCommon, ".output") {
			continue
		}
		w.defaults.set(key, mostCommon)
		for _, t := range w.tasks {
			if code := t.common.get(key); code == mostCommon {
				t.common = slices.DeleteFunc(t.common, func(s keyValue) bool { return s.key == key })
			} else if code == "" && (!strings.HasPrefix(key, "retry_") || t.Settings.get("retries").isSet()) {
				t.common.set(key, resetValues[key])
			}
		}
	}
}

// nestCalls selects the calls to nest, and returns the edges that need no explicit `>>`.
func (w *dagWriter) nestCalls() map[edge]bool {
	impliedEdges := map[edge]bool{}
	for _, t := range w.tasks {
		for _, p := range t.params {
			from := p.value.outputTask
			if from == nil || from.scopeID() != t.scopeID() || !t.inputTasks[from.ID] {
				continue
			}
			if w.callee[from] == "" && w.isUnquotedName(from.localID(), from) && !isFunction(from.localID()) {
				impliedEdges[edge{from.ID, t.ID}] = true
			} else if w.callee[from] == from.localID() && (!w.isShared[from] || len(from.common) == 0 && cmp.Or(from.Doc, from.summary) == from.summary) && w.outerCall[from] == nil {
				impliedEdges[edge{from.ID, t.ID}] = true
				w.outerCall[from] = t
			}
		}
		for _, id := range t.listSetups() {
			impliedEdges[edge{id, t.ID}] = true
		}
		// A reference makes its edge, unless there is another path.
		for id := range t.inputTasks {
			isRead := w.byID[id].isRead && !strings.HasPrefix(t.triggerRule(), "one_") && w.byID[id].scopeID() == t.scopeID() && t.readsOutput(w.formatReference(t.scopeID(), w.byID[id]))
			if isRead && !slices.ContainsFunc(t.Upstream, func(parent string) bool { return w.byID[parent].hasAncestor(id) }) {
				impliedEdges[edge{id, t.ID}] = true
			}
		}
	}
	return impliedEdges
}

// readsOutput reports whether one of t's arguments starts with a task's output.
func (t *task) readsOutput(reference string) bool {
	return slices.ContainsFunc(t.params, func(p argument) bool { return strings.HasPrefix(p.value.code, reference+".output") })
}

// formatCall writes the call that makes a task.
func (w *dagWriter) formatCall(t *task) string {
	isNested := map[*task]bool{}
	text := w.callee[t] + formatArguments(t, func(p argument) string {
		from := p.value.outputTask
		switch {
		case from != nil && w.outerCall[from] == t && !isNested[from]:
			isNested[from] = true
			return w.formatCall(from)
		case from != nil && w.callee[from] == "" && w.edgeWriter.impliedEdges[edge{from.ID, t.ID}] && from.scopeID() == t.scopeID() && w.isUnquotedName(from.localID(), from) && !isFunction(from.localID()):
			return from.localID() + "()"
		}
		return p.value.code
	})
	if w.callee[t] != t.localID() {
		text += " as " + formatName(t.localID())
	}
	if w.isShared[t] && len(t.common) > 0 {
		text += " " + formatBraces(t.common)
	}
	return text
}

// formatBody writes the tasks, groups and flows of a group, or of the dag for "".
func (w *dagWriter) formatBody(scope string) string {
	var declarations []string
	var calls strings.Builder
	depth := 1
	for outer := scope; outer != ""; outer = w.getParentGroup(outer) {
		depth++
	}
	for _, t := range w.members[scope] {
		if !w.isShared[t] {
			text := t.formatDoc() + formatDeclaration(t, cmp.Or(w.callee[t], formatName(t.localID())), slices.Concat(t.action, t.common), depth)
			// Consecutive one-line tasks have no blank line between them.
			if last := len(declarations) - 1; last >= 0 && strings.Count(text, "\n") == 1 && isCompact(declarations[last]) {
				declarations[last] += text
			} else {
				declarations = append(declarations, text)
			}
		}
		if w.callee[t] != "" && w.outerCall[t] == nil {
			if w.isShared[t] && t.Doc != t.summary {
				calls.WriteString(formatComment(t.Doc))
			}
			calls.WriteString(w.formatCall(t) + "\n")
		}
	}
	for _, g := range w.Groups {
		if w.groups[g.ID] != nil && w.getParentGroup(g.ID) == scope {
			declarations = append(declarations, w.formatGroup(g, scope, &calls))
		}
	}
	isDeclaredByCall := func(t *task) bool { return w.callee[t] != "" }
	return joinParagraphs(append(declarations, calls.String()+w.edgeWriter.formatEdges(scope, isDeclaredByCall))...)
}

func isCompact(text string) bool {
	return strings.Count(text, "\n") == strings.Count("\n"+text, "\n@task")
}

func (w *dagWriter) formatGroup(g *group, scope string, calls *strings.Builder) string {
	localID := strings.TrimPrefix(g.ID, groupPrefix(scope))
	head := formatName(localID)
	if g.Expand != nil {
		var names, args []string
		for _, input := range w.inputs[g.ID] {
			names = append(names, input.key)
			args = append(args, input.key+" = each "+input.code)
		}
		call := toIdentifier(localID) + formatBracketed("(", args, ")")
		head = toIdentifier(localID) + formatBracketed("(", names, ")")
		if toIdentifier(localID) != localID {
			call += " as " + formatName(localID)
		}
		calls.WriteString(call + "\n")
	}
	return formatComment(g.Doc) + "@group " + head + " {\n" + joinParagraphs(w.loopKeys[g.ID].String(), w.formatBody(g.ID)) + "}\n"
}

func (t *task) formatDoc() string {
	doc := cmp.Or(t.Doc, t.summary)
	if !t.isTodo {
		return formatComment(doc)
	}
	originals := []string{doc, "Was in Airflow:"}
	for _, arg := range t.Args {
		if arg.Value.isKind("function") && !strings.Contains(t.Original, arg.Value.Code.Original) {
			originals = append(originals, arg.Value.Code.Original)
		}
	}
	return formatComment(strings.Join(slices.DeleteFunc(append(originals, t.Original, formatResolvedArguments(t)), func(text string) bool { return text == "" }), "\n\n"))
}
