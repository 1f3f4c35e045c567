package service

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// CauseQueries explains why runs and tasks have failed, were stopped or are waiting.
type CauseQueries struct{ svc *Service }

// Causes returns the queries that explain the states of runs and tasks.
func (s *Service) Causes() CauseQueries { return CauseQueries{s} }

// Failure is a failed run with its cause.
type Failure struct {
	Run *Run `json:"run"`
	// Task is the task that failed the run, or nil if no task did.
	Task *Task `json:"task,omitempty"`
	// Cause is one line of text.
	Cause string `json:"cause"`
}

// ListFailures returns the latest failed run of each failing dag that matches f, the most recent failure first.
func (q CauseQueries) ListFailures(ctx context.Context, f store.DagFilter) (listing store.Listing[Failure], err error) {
	f.Failing = true
	dags, err := q.svc.store.ListDags(ctx, f)
	listing.Total = dags.Total
	for _, dag := range dags.Items {
		runs, err := q.svc.ListRuns(ctx, store.RunFilter{DagID: dag.ID, Served: true, State: engine.RunFailed, Order: "-logical_date", Limit: 1})
		if err != nil {
			return listing, err
		} else if len(runs) == 0 {
			continue // The run was cleared concurrently.
		}
		failure, err := q.findFailure(ctx, runs[0])
		if err != nil {
			return listing, err
		}
		listing.Items = append(listing.Items, failure)
	}
	return listing, err
}

func (q CauseQueries) findFailure(ctx context.Context, run *Run) (failure Failure, err error) {
	failure.Run = run
	if run.Record.Status.Stop != "" {
		failure.Cause, err = q.ExplainIntervention(ctx, run)
		return failure, err
	}
	tasks, err := q.ListFailedTasks(ctx, run, nil, 1)
	failure.Cause = cmp.Or(run.Note, "no task has failed")
	if len(tasks) > 0 {
		failure.Task = &tasks[0]
		failure.Cause = cmp.Or(tasks[0].Message, string(tasks[0].Cause))
	}
	failure.Cause, _, _ = strings.Cut(failure.Cause, "\n")
	return failure, err
}

// ListFailedTasks returns the first failed instance of up to limit tasks of run, with the Message that DescribeFailure
// returns. The task that failed the run is first. graph is the run's, or nil to load it if it is needed.
func (q CauseQueries) ListFailedTasks(ctx context.Context, run *Run, graph *ir.Graph, limit int) ([]Task, error) {
	rows, err := q.svc.store.ListFailedTasks(ctx, run.Record.ID)
	if err == nil && len(rows) > 1 {
		err = q.sortByRelevance(ctx, run, graph, rows)
	}
	tasks := make([]Task, min(len(rows), limit))
	for i := 0; i < len(tasks) && err == nil; i++ {
		tasks[i] = describeTask(&rows[i])
		tasks[i].Message, err = q.DescribeFailure(ctx, run, &tasks[i])
	}
	return tasks, err
}

// sortByRelevance puts the tasks without allow_failure first, and then sorts by depth, as a run's failure hook does.
func (q CauseQueries) sortByRelevance(ctx context.Context, run *Run, graph *ir.Graph, rows []store.InstanceRow) error {
	if graph == nil {
		dag, err := q.svc.store.GetVersion(ctx, run.Version)
		if err != nil {
			return err
		}
		if graph, err = ir.NewGraph(dag); err != nil {
			return err
		}
	}
	getRank := func(row store.InstanceRow) int {
		index, _ := graph.Index(row.Task) // A task that the version lacks is removed, not failed.
		if graph.Dag.Tasks[index].AllowFailure {
			return len(graph.Dag.Tasks) + graph.Depth(index)
		}
		return graph.Depth(index)
	}
	slices.SortStableFunc(rows, func(a, b store.InstanceRow) int { return getRank(a) - getRank(b) })
	return nil
}

// DescribeFailure returns the error of the failed task. If its Message reports only an exit code, that is the last
// error line of its log, or else the Message followed by the log's last line.
func (q CauseQueries) DescribeFailure(ctx context.Context, run *Run, task *Task) (string, error) {
	const tailLineCount = 20
	if task.Cause == engine.ByMarkFailed {
		return q.ExplainMark(ctx, run, task)
	}
	if task.Cause != engine.ByItself || !strings.Contains(task.Message, "exit code") {
		return task.Message, nil
	}
	// An unreadable log leaves the Message, which is better than failing a list of many runs.
	tail, _ := q.svc.Logs().ReadLogTail(run, task.Key(), task.Tries, tailLineCount)
	tail = strings.TrimSuffix(tail, "dagc: "+task.Message) // The worker appends the Message to the log.
	if line := logs.FindLastErrorLine(tail); line != "" {
		return line, nil
	}
	if line := logs.FindLastLine(tail); line != "" {
		return task.Message + ", after: " + line, nil
	}
	return task.Message, nil
}

// SearchElements returns the elements of task whose index, label, rendered inputs or error match text. The logs of
// only the first 500 failed elements are searched for their errors.
func (q CauseQueries) SearchElements(
	ctx context.Context, run *Run, task string, state engine.State, text string, page store.Page,
) (listing store.Listing[Task], err error) {
	const maxSearchedLogs = 500
	search := store.ElementSearch{Run: run.Record.ID, Task: task, State: string(state), Text: text, Page: page}
	failed, err := q.svc.Tasks(ctx, run, store.InstanceFilter{Task: task, State: engine.Failed, NoHooks: true, Limit: maxSearchedLogs})
	for i := 0; i < len(failed) && err == nil; i++ {
		var message string
		message, err = q.DescribeFailure(ctx, run, &failed[i])
		if strings.Contains(strings.ToLower(message), strings.ToLower(text)) {
			search.Indexes = append(search.Indexes, failed[i].MapIndex)
		}
	}
	if err != nil {
		return listing, err
	}
	rows, err := q.svc.store.SearchElements(ctx, search)
	if err != nil {
		return listing, err
	}
	return convertListing(rows, func(row *store.InstanceRow) (Task, error) { return describeTask(row), nil })
}

// FailureGroup contains the failures that have one cause.
type FailureGroup struct {
	// Cause is that of the first failure.
	Cause    string    `json:"cause"`
	Failures []Failure `json:"failures"`
}

// variableTextPattern matches the parts of an error that differ between its occurrences: dates, times, source positions,
// durations, and long numbers or hexadecimal ids. A status code, an exit code, an IP address or a port is kept.
var variableTextPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d(?:[.,]\d+)?|(?:\S+\.dag: )?line \d+|\b\d+(?:\.\d+)? ?(?:ms|s|seconds)\b|` +
		`\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?:0x)?[0-9a-f]{8,}\b|\b\d{6,}\b`)
})

var identifierPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w-]+`) })

// getGroupKey returns f.Cause without its variable parts and the id of its dag.
func (f *Failure) getGroupKey() string {
	return identifierPattern().ReplaceAllStringFunc(variableTextPattern().ReplaceAllString(f.Cause, "*"), func(word string) string {
		if word == f.Run.DagID {
			return "*"
		}
		return word
	})
}

// GroupFailures groups failures by cause, the largest group first. Each group keeps the order of failures.
func GroupFailures(failures []Failure) (groups []FailureGroup) {
	indexes := map[string]int{}
	for _, failure := range failures {
		key := failure.getGroupKey()
		if _, exists := indexes[key]; !exists {
			indexes[key] = len(groups)
			groups = append(groups, FailureGroup{Cause: failure.Cause})
		}
		group := &groups[indexes[key]]
		group.Failures = append(group.Failures, failure)
	}
	slices.SortStableFunc(groups, func(a, b FailureGroup) int { return len(b.Failures) - len(a.Failures) })
	return groups
}
