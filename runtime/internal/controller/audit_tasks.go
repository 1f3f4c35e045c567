package controller

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

// auditAffectedTasks adds keys, which the current request changes in run, to its audit entry for run. A request that
// names no run gets one entry for each run that it changes.
func (s *shared) auditAffectedTasks(run *store.Run, keys []engine.Key) {
	if len(keys) == 0 {
		return
	}
	var dagEntry *store.AuditEntry
	for _, entry := range s.auditEntries {
		if entry.DagID != run.DagID {
			continue
		}
		dagEntry = entry
		if entry.RunID == run.RunID || entry.RunID == "" {
			entry.RunID = run.RunID
			entry.AffectedTasks = formatAffectedTasks(keys)
			return
		}
	}
	if dagEntry != nil {
		entry := *dagEntry
		entry.RunID = run.RunID
		entry.AffectedTasks = formatAffectedTasks(keys)
		s.auditEntries = append(s.auditEntries, &entry)
	}
}

// formatAffectedTasks returns a sorted list such as "load[0..9], load[12], report".
func formatAffectedTasks(keys []engine.Key) string {
	indexesByTask := map[string][]int{}
	for _, key := range keys {
		if key.Hook == "" {
			indexesByTask[key.Task] = append(indexesByTask[key.Task], key.Index)
		}
	}
	var names []string
	for _, task := range slices.Sorted(maps.Keys(indexesByTask)) {
		names = append(names, formatIndexRanges(task, indexesByTask[task])...)
	}
	return strings.Join(names, ", ")
}

// formatIndexRanges returns a name for each range of consecutive indexes, or one with their count if there are many.
func formatIndexRanges(task string, indexes []int) (names []string) {
	const maxRangeCount = 20
	slices.Sort(indexes)
	if indexes[0] == engine.Unmapped {
		return []string{task}
	}
	firstIndex := indexes[0]
	for i, index := range indexes {
		if i > 0 && indexes[i-1] != index-1 {
			firstIndex = index
		}
		switch {
		case i+1 < len(indexes) && indexes[i+1] == index+1:
		case len(names) == maxRangeCount:
			return []string{fmt.Sprintf("%s[%d elements]", task, len(indexes))}
		case firstIndex == index:
			names = append(names, fmt.Sprintf("%s[%d]", task, index))
		default:
			names = append(names, fmt.Sprintf("%s[%d..%d]", task, firstIndex, index))
		}
	}
	return names
}
