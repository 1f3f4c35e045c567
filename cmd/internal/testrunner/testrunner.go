// Package testrunner runs the `test` blocks of compiled files.
//
// Results are reported in file order, regardless of execution order, as text or JUnit XML. Their types also
// define the JSON output.
package testrunner

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"dagc/compiler"
	"dagc/runtime/dagtest"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// Test is a test with the file that contains it.
type Test struct {
	*ir.Test
	unit *compiler.Unit
}

// Find returns the tests of files without errors whose name or dag id a pattern matches.
func Find(units []*compiler.Unit, pattern *regexp.Regexp) (tests []Test) {
	compiler.Program(units...) // It seals the dags.
	for _, u := range units {
		for _, test := range u.Tests {
			if pattern.MatchString(test.Name) || pattern.MatchString(test.Dag.ID) {
				tests = append(tests, Test{test, u})
			}
		}
	}
	return tests
}

// Run runs tests in parallel. Tests with `real` tasks in the same directory run sequentially, since their
// tasks may write the same files.
func Run(ctx context.Context, tests []Test, actions *action.Registry) (Report, error) {
	dirs, queues, queueIndexByDir := make([]string, len(tests)), [][]int{}, map[string]int{}
	for i, test := range tests {
		var err error
		if dirs[i], err = filepath.Abs(filepath.Dir(test.unit.Path)); err != nil {
			return nil, err
		}
		if queueIndex, hasQueue := queueIndexByDir[dirs[i]]; hasQueue && len(test.Real) > 0 {
			queues[queueIndex] = append(queues[queueIndex], i)
			continue
		} else if len(test.Real) > 0 {
			queueIndexByDir[dirs[i]] = len(queues)
		}
		queues = append(queues, []int{i})
	}
	report := make(Report, len(tests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, queue := range queues {
		group.Go(func() error {
			for _, i := range queue {
				test, startTime := tests[i], time.Now()
				result, err := dagtest.Run(ctx, test.Test, dirs[i], actions)
				if err != nil {
					return fmt.Errorf("test %q: %w", test.Name, err)
				}
				report[i] = newCase(test.Test, test.unit.Syntax.Source, result, time.Since(startTime))
			}
			return nil
		})
	}
	return report, group.Wait()
}
