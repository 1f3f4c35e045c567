package request

// ProblemKind identifies a condition under which a running scheduler does not do all of its work.
type ProblemKind string

// The kinds of problem. Their text appears in the health check and the metrics.
const (
	ScheduleInFuture ProblemKind = "schedule_in_future"
	QueueUnavailable ProblemKind = "queue_unavailable"
	DiskLow          ProblemKind = "disk_low"
)

// Problem is one such condition. Message gives its cause and its fix.
type Problem struct {
	Kind    ProblemKind `json:"kind"`
	Message string      `json:"message"`
}

// CountProblems returns the number of problems of each kind, including the kinds with none.
func (a *Activity) CountProblems() map[ProblemKind]int {
	counts := map[ProblemKind]int{ScheduleInFuture: 0, QueueUnavailable: 0, DiskLow: 0}
	for _, problem := range a.Problems {
		counts[problem.Kind]++
	}
	return counts
}
