package engine

import (
	"cmp"
	"slices"

	"dagc/spec/ir"
)

// indexRange is the half-open range [from, to) of postorder numbers.
type indexRange struct{ from, to int32 }

// DefaultPriorityWeight is the weight of a task that sets no priority_weight.
const DefaultPriorityWeight = 1

func sumExplicitPriorities(g *ir.Graph) []int {
	if slices.ContainsFunc(g.Dag.Tasks, func(t *ir.Task) bool { return t.PriorityWeight != DefaultPriorityWeight }) {
		return sumPriorities(g, DefaultPriorityWeight)
	}
	return make([]int, len(g.Dag.Tasks))
}

// sumPriorities sums, for each task, its weight and that of each descendant, each minus baseline.
//
// Listing descendants is quadratic. But when tasks are numbered in depth-first postorder, a task's
// descendants form few ranges: one in a chain, a tree or dense layers. So each task merges its children's
// ranges, and sums them from prefix sums. To bound the work in a large, irregular dag, a task with too many
// ranges merges those with the smallest gaps, and so counts some tasks that are not its descendants.
func sumPriorities(g *ir.Graph, baseline int) []int {
	tasks := g.Dag.Tasks
	edgeCount := 1
	remainingParents := make([]int32, len(tasks))
	for task := range tasks {
		remainingParents[task] = int32(len(g.Parents(task)))
		edgeCount += len(g.Parents(task))
	}
	limit := max(8, 16_000_000/edgeCount)

	sums := make([]int, len(tasks))
	prefixSums := make([]int, 1, len(tasks)+1)
	ranges := make([][]indexRange, len(tasks))
	var childRanges []indexRange
	for _, task := range computePostorder(g) {
		number := int32(len(prefixSums) - 1)
		prefixSums = append(prefixSums, prefixSums[number]+tasks[task].PriorityWeight-baseline)
		childRanges = childRanges[:0]
		for _, child := range g.Children(task) {
			childRanges = append(childRanges, ranges[child]...)
			remainingParents[child]--
			if remainingParents[child] == 0 {
				ranges[child] = nil
			}
		}
		childRanges = append(childRanges, indexRange{number, number + 1})
		merged := mergeRanges(childRanges)
		for _, s := range merged {
			sums[task] += prefixSums[s.to] - prefixSums[s.from]
		}
		if remainingParents[task] > 0 {
			ranges[task] = slices.Clone(coarsenRanges(merged, limit))
		}
	}
	return sums
}

// computePostorder returns the tasks in depth-first postorder.
func computePostorder(g *ir.Graph) []int {
	order := make([]int, 0, len(g.Order()))
	visited := make([]int32, len(g.Order())) // The number of children already visited, by task.
	entered := make([]bool, len(g.Order()))
	var stack []int
	for _, root := range g.Order() {
		if !entered[root] {
			stack = append(stack, root)
			entered[root] = true
		}
		for len(stack) > 0 {
			task := stack[len(stack)-1]
			if children := g.Children(task); int(visited[task]) == len(children) {
				order = append(order, task)
				stack = stack[:len(stack)-1]
			} else if child := children[visited[task]]; entered[child] {
				visited[task]++
			} else {
				stack = append(stack, child)
				entered[child] = true
			}
		}
	}
	return order
}

// mergeRanges sorts ranges and merges the adjacent or overlapping ones, in place.
func mergeRanges(ranges []indexRange) []indexRange {
	slices.SortFunc(ranges, func(a, b indexRange) int { return cmp.Compare(a.from, b.from) })
	return mergeNearbyRanges(ranges, 0)
}

// mergeNearbyRanges merges the sorted ranges that are at most gap apart, in place.
func mergeNearbyRanges(ranges []indexRange, gap int32) []indexRange {
	joined := ranges[:1]
	for _, s := range ranges[1:] {
		if last := &joined[len(joined)-1]; s.from-last.to <= gap {
			last.to = max(last.to, s.to)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func coarsenRanges(ranges []indexRange, limit int) []indexRange {
	for gap := int32(1); len(ranges) > limit; gap *= 2 {
		ranges = mergeNearbyRanges(ranges, gap)
	}
	return ranges
}
