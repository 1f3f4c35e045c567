package graphlayout

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"dagc/spec/ir"
)

// groupVisitor contains the callbacks of a depth-first traversal of a dag's groups and tasks.
type groupVisitor struct {
	enterGroup func(indent string, group *ir.Group, heading string)
	visitTask  func(indent string, task int)
	leaveGroup func(indent string)
}

func (v groupVisitor) walk(graph *ir.Graph) {
	tasks, groups := map[string][]int{}, map[string][]*ir.Group{}
	for _, task := range graph.Order() {
		group := graph.Dag.Tasks[task].Group
		tasks[group] = append(tasks[group], task)
	}
	for _, g := range graph.Dag.Groups {
		groups[g.Parent] = append(groups[g.Parent], g)
	}
	var visit func(group, indent string)
	visit = func(group, indent string) {
		for _, task := range tasks[group] {
			v.visitTask(indent, task)
		}
		for _, g := range groups[group] {
			v.enterGroup(indent, g, (&Box{Label: trimGroupPrefix(g.ID, group), Mapped: g.Map != nil}).heading())
			visit(g.ID, indent+"  ")
			v.leaveGroup(indent)
		}
	}
	visit("", "  ")
}

// WriteDot writes graph in Graphviz's DOT format. It ignores write errors, so w must record them.
func WriteDot(w io.Writer, graph *ir.Graph) {
	escapeID := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	escapeText := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`).Replace
	tasks := graph.Dag.Tasks
	fmt.Fprintf(w, "digraph \"%s\" {\n  rankdir=LR;\n  node [shape=box, style=rounded];\n", escapeID(graph.Dag.ID))
	groupVisitor{
		enterGroup: func(indent string, g *ir.Group, heading string) {
			fmt.Fprintf(w, "%ssubgraph \"cluster_%s\" {\n%[1]s  label=\"%[3]s\";\n", indent, escapeID(g.ID), escapeText(heading))
		},
		visitTask: func(indent string, task int) {
			t, shape := tasks[task], ""
			if isBranching(t.Role) {
				shape = `, shape=hexagon, style=""`
			}
			fmt.Fprintf(w, "%s\"%s\" [label=\"%s\"%s];\n", indent, escapeID(t.ID), escapeText(formatTaskLabel(t)), shape)
		},
		leaveGroup: func(indent string) { fmt.Fprintln(w, indent+"}") },
	}.walk(graph)
	for _, task := range graph.Order() {
		for _, child := range graph.Children(task) {
			fmt.Fprintf(w, "  \"%s\" -> \"%s\";\n", escapeID(tasks[task].ID), escapeID(tasks[child].ID))
		}
	}
	fmt.Fprintln(w, "}")
}

// WriteMermaid writes graph as a Mermaid flowchart. It ignores write errors, so w must record them.
func WriteMermaid(w io.Writer, graph *ir.Graph) {
	tasks, groupCount := graph.Dag.Tasks, 0
	names := make([]string, len(tasks))
	fmt.Fprintln(w, "flowchart LR")
	groupVisitor{
		enterGroup: func(indent string, _ *ir.Group, heading string) {
			groupCount++
			fmt.Fprintf(w, "%ssubgraph _g%d [\"%s\"]\n", indent, groupCount, escapeMermaid(heading))
		},
		visitTask: func(indent string, task int) {
			t, shape := tasks[task], `%s%s("%s")`
			if isBranching(t.Role) {
				shape = `%s%s{{"%s"}}`
			}
			names[task] = t.ID
			if !isMermaidName(t.ID) {
				names[task] = "_t" + strconv.Itoa(task)
			}
			fmt.Fprintf(w, shape+"\n", indent, names[task], escapeMermaid(formatTaskLabel(t)))
		},
		leaveGroup: func(indent string) { fmt.Fprintln(w, indent+"end") },
	}.walk(graph)
	for _, task := range graph.Order() {
		for _, child := range graph.Children(task) {
			fmt.Fprintf(w, "  %s --> %s\n", names[task], names[child])
		}
	}
}

func formatTaskLabel(t *ir.Task) string {
	return strings.TrimSuffix(trimGroupPrefix(t.ID, t.Group)+"\n"+Caption(t, false), "\n")
}

var mermaidKeywords = []string{
	"accDescr", "accTitle", "call", "class", "classDef", "click", "constructor", "default", "direction",
	"end", "flowchart", "graph", "href", "interpolate", "linkStyle", "style", "subgraph",
}

func isMermaidName(id string) bool {
	return ir.IsIdentifier(id) && id[0] != '_' && !slices.Contains(mermaidKeywords, id) &&
		!strings.ContainsFunc(id, func(r rune) bool { return r > unicode.MaxASCII })
}

// escapeMermaid replaces every character that could be markup, including Markdown, with an entity.
func escapeMermaid(text string) string {
	var out strings.Builder
	var previous rune
	for _, r := range text {
		switch {
		case r == '\n':
			out.WriteString("<br>")
		case r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || r == ' ' ||
			strings.ContainsRune("_-.", r) && unicode.IsLetter(previous):
			out.WriteRune(r)
		default:
			fmt.Fprintf(&out, "#%d;", r)
		}
		previous = r
	}
	return out.String()
}
