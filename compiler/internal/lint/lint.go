// Package lint reports code that compiles but is probably unintended.
//
// It takes files without errors and returns only warnings. A check reports nothing when it is uncertain,
// since false positives lead users to ignore warnings.
package lint

import (
	"slices"
	"time"

	"dagc/compiler/internal/expand"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

type linter struct {
	*expand.Dag
	graph    *ir.Graph
	warnings *diag.List
}

func (l *linter) warnf(span diag.Span, code, format string, args ...any) *diag.Diagnostic {
	return l.warnings.Errorf(span, code, format, args...).AsWarning()
}

// ensureGraph makes the graph, which most dags are linted without.
func (l *linter) ensureGraph() {
	if l.graph == nil {
		l.graph, _ = ir.NewGraph(l.Dag.Dag) // The compiler has checked it.
	}
}

// CheckFile returns the warnings for a file and its dags. Now may be zero.
func CheckFile(file *lang.File, dags []*expand.Dag, now time.Time) diag.List {
	warnings := checkCredentials(file)
	for _, d := range dags {
		l := &linter{Dag: d, warnings: &warnings}
		l.checkSchedule(now)
		l.checkUnconnectedTasks()
		l.checkMissingInputs()
		l.checkUnreachableTasks()
		l.checkUnusedResults()
	}
	// A loop or a template expands one span repeatedly; report each span and code once.
	type key struct {
		span diag.Span
		code string
	}
	reported := map[key]bool{}
	return slices.DeleteFunc(warnings, func(d *diag.Diagnostic) bool {
		isDuplicate := reported[key{d.Span, d.Code}]
		reported[key{d.Span, d.Code}] = true
		return isDuplicate
	})
}

// FilterIgnored removes the warnings that a `// dagc:ignore` comment covers, at their own span or at a
// related call.
func FilterIgnored(problems diag.List, ignores []lang.Ignore) diag.List {
	return slices.DeleteFunc(problems, func(d *diag.Diagnostic) bool {
		return d.Severity == diag.Warning && slices.ContainsFunc(ignores, func(ignore lang.Ignore) bool {
			return slices.Contains(ignore.Codes, d.Code) &&
				(ignore.Span.Contains(d.Span) || slices.ContainsFunc(d.Related, func(r diag.Related) bool { return ignore.Span.Contains(r.Span) }))
		})
	})
}
