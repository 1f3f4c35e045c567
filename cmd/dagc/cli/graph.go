package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"dagc/runtime/graphlayout"
	"dagc/spec/ir"
)

func newGraphCommand() *cobra.Command {
	var src sourceFlags
	var format string
	var collapse []string
	formats := []string{"text", "order", "waves", "dot", "mermaid", "svg"}
	cmd := &cobra.Command{
		Use:   "graph FILE",
		Short: "Show a dag's tasks and edges",
		Long: `Show a dag's tasks and edges, from a .dag file or from serialized JSON.

  text     each task with what it is and its upstream tasks
  order    an id a line, each after its upstream tasks; ties are alphabetical
  waves    a line for each set of tasks that can run together; an id with a
           space or a quote in it is quoted
  dot      for Graphviz
  mermaid  for Markdown
  svg      an image, which needs no other program`,
		Example: `  dagc graph sales.dag
  dagc graph sales.dag --format svg --collapse ingest > sales.svg`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains(formats, format) {
				return newUsageError("--format is %q, and must be one of %s", format, strings.Join(formats, ", "))
			}
			if len(collapse) > 0 && format != "svg" {
				return newUsageError("--collapse needs --format svg")
			}
			dag, _, err := src.loadDag(args[0])
			if err != nil {
				return err
			}
			return printGraph(cmd.OutOrStdout(), dag, format, collapse)
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "the `FORMAT`: "+strings.Join(formats, ", "))
	cmd.Flags().StringArrayVar(&collapse, "collapse", nil, "in svg, draw this `GROUP` as one node")
	setFlagCompletions(cmd, "format", formats...)
	return src.addDagFlags(cmd)
}

func printGraph(w io.Writer, dag *ir.Dag, format string, collapse []string) error {
	graph, err := ir.NewGraph(dag)
	if err != nil {
		return err
	}
	for _, id := range collapse {
		if dag.Group(id) == nil {
			return newUsageError("dag %q has no group %q", dag.ID, id)
		}
	}
	if format == "svg" {
		layout := graphlayout.New(graph, graphlayout.Options{Collapse: func(id string) bool { return slices.Contains(collapse, id) }})
		return layout.WriteSVG(w, graphlayout.SVGOptions{Standalone: true})
	}
	out := bufio.NewWriter(w)
	map[string]func(io.Writer, *ir.Graph){
		"text": printTasks, "order": printOrder, "waves": printWaves, "dot": graphlayout.WriteDot, "mermaid": graphlayout.WriteMermaid,
	}[format](out, graph)
	return out.Flush()
}

// quoteID quotes id if it contains whitespace or a quote, so that it is one token in a space-separated list.
func quoteID(id string) string {
	if strings.ContainsFunc(id, func(r rune) bool { return unicode.IsSpace(r) || r == '"' }) {
		return strconv.Quote(id)
	}
	return id
}

func quoteTaskIDs(graph *ir.Graph, tasks []int) []string {
	ids := make([]string, len(tasks))
	for i, task := range tasks {
		ids[i] = quoteID(graph.Dag.Tasks[task].ID)
	}
	return ids
}

func printTasks(w io.Writer, graph *ir.Graph) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, task := range slices.Concat(graph.Waves()...) {
		t := graph.Dag.Tasks[task]
		upstream := ""
		if parents := quoteTaskIDs(graph, graph.Parents(task)); len(parents) == 1 {
			upstream = "<< " + parents[0]
		} else if len(parents) > 1 {
			upstream = "<< [" + strings.Join(parents, ", ") + "]"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", quoteID(t.ID), graphlayout.Caption(t, graph.Dag.MappedGroup(t.Group) != nil), upstream)
	}
	_ = table.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func printOrder(w io.Writer, graph *ir.Graph) {
	for _, task := range graph.Order() {
		fmt.Fprintln(w, graph.Dag.Tasks[task].ID)
	}
}

func printWaves(w io.Writer, graph *ir.Graph) {
	for _, wave := range graph.Waves() {
		fmt.Fprintln(w, strings.Join(quoteTaskIDs(graph, wave), " "))
	}
}
