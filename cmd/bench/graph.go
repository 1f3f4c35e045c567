package main

import (
	"cmp"
	"fmt"
	"strings"
)

// parallelism is the number of tasks that every subject runs concurrently.
const parallelism = 16

// graph is a pipeline of tasks t0, t1… that do nothing.
type graph struct {
	taskCount int
	// chained makes each task depend on its predecessor. Otherwise the tasks are independent.
	chained bool
	// chainLength, if not zero, splits a chain into independent chains of that many tasks.
	chainLength int
	// inProcess makes tasks that start no process. Otherwise each starts bash.
	inProcess bool
}

// limitTasks returns g with at most maxTasks tasks, for a competitor that would take minutes.
func (g graph) limitTasks(maxTasks int) graph {
	g.taskCount = min(g.taskCount, maxTasks)
	return g
}

func (g graph) hasPredecessor(index int) bool {
	return g.chained && index%cmp.Or(g.chainLength, g.taskCount) > 0
}

// listLeaves returns the names of the tasks that have no downstream task.
func (g graph) listLeaves() (names []string) {
	for i := range g.taskCount {
		if !g.hasPredecessor(i+1) || i == g.taskCount-1 {
			names = append(names, fmt.Sprintf("t%d", i))
		}
	}
	return names
}

// formatTasks formats taskFormat with each task index, and in a chain edgeFormat with each index and its
// predecessor.
func (g graph) formatTasks(taskFormat, edgeFormat string) string {
	var text strings.Builder
	for i := range g.taskCount {
		fmt.Fprintf(&text, taskFormat, i)
		if g.hasPredecessor(i) {
			fmt.Fprintf(&text, edgeFormat, i, i-1)
		}
	}
	return text.String()
}

func (g graph) generateDag(id string) string {
	task := "  @task t%d { bash = \"true\" }\n"
	if g.inProcess {
		task = "  @task t%d { value = %[1]d }\n"
	}
	return fmt.Sprintf("dag %s {\n%s}\n", id, g.formatTasks(task, "  t%[2]d >> t%[1]d\n"))
}

// newDagcGraphSubject returns a dagc command whose argument is a file that contains g.
func (b *bench) newDagcGraphSubject(g graph, command string, flags ...string) *subject {
	file := fmt.Sprintf("bench_%d.dag", g.taskCount)
	return b.newDagcSubject(g.taskCount, map[string]string{file: g.generateDag("bench")}, append([]string{command, file}, flags...)...)
}
