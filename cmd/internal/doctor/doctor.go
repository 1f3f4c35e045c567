// Package doctor checks compiled dags against this machine and a state directory.
//
// Compiled files go in, and diagnostics come out. It runs no task, and imports none of the project's Python code.
// It reports only what is certain to be missing: a name that is computed at run time is not checked.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/runtime/service"
	"dagc/stdlib/action"
)

// Options contains the inputs of Check besides the files.
type Options struct {
	Actions *action.Registry
	// Service provides the variables, secrets, connections and pools.
	Service *service.Service
	// Queues contains the queues whose tasks run on this machine.
	Queues []string
	// Connect makes Check open each connection.
	Connect bool
}

// Report is the result of Check.
type Report struct {
	Diagnostics diag.List
	// Notes describes what could not be checked.
	Notes []string
}

// checker accumulates a Report.
type checker struct {
	Options
	Report
	// reported contains the file and the message of each diagnostic, since many tasks may have the same problem.
	reported map[[2]string]bool
}

// Check checks the dags of the units that compiled without an error.
func Check(ctx context.Context, units []*compiler.Unit, options Options) (*Report, error) {
	c := &checker{Options: options}
	var tasks, localTasks []*task
	for _, unit := range units {
		tasks = append(tasks, listTasks(unit, options.Actions)...)
	}
	if err := c.checkPools(ctx, units, tasks); err != nil {
		return nil, err
	}
	if err := c.checkState(ctx, tasks); err != nil {
		return nil, err
	}
	for _, t := range tasks {
		switch {
		case t.Image != "":
			c.addNote("the machine of the tasks that have an `image`")
		case t.Queue != "" && t.Queue != "default" && !slices.Contains(options.Queues, t.Queue):
			c.addNote("the machine of the queue `%s`; run doctor on its workers with --queue %[1]s", t.Queue)
		default:
			localTasks = append(localTasks, t)
		}
	}
	c.checkMachine(ctx, localTasks)
	if options.Connect {
		c.checkConnections(ctx, localTasks)
	}
	return &c.Report, ctx.Err()
}

// addError adds a diagnostic, unless the file of span already has the same one.
func (c *checker) addError(span diag.Span, code, format string, args ...any) *diag.Diagnostic {
	d := diag.Errorf(span, code, format, args...)
	key := [2]string{span.Source.Path, d.Message}
	if c.reported == nil {
		c.reported = map[[2]string]bool{}
	}
	if !c.reported[key] {
		c.reported[key] = true
		c.Diagnostics = append(c.Diagnostics, d)
	}
	return d
}

func (c *checker) addNote(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}
