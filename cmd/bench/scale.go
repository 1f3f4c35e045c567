package main

import "fmt"

// listScaleWorkloads returns the workloads that check that time and memory grow linearly with size.
func listScaleWorkloads() []workload {
	compile := func(command string) func(*bench, int) *subject {
		return func(b *bench, tasks int) *subject {
			return b.newDagcGraphSubject(graph{taskCount: tasks, chained: true}, command)
		}
	}
	return []workload{
		{"scale-check", "check 10,000 and 100,000 tasks", newScalingBenchmark(compile("check"))},
		{"scale-serialize", "serialize 10,000 and 100,000 tasks", newScalingBenchmark(compile("serialize"))},
		{"scale-map", "map a value task over 10,000 and 100,000 elements", newScalingBenchmark(newMappedSubject)},
	}
}

func newScalingBenchmark(newSubject func(b *bench, tasks int) *subject) func(*bench) error {
	return func(b *bench) error {
		small := newSubject(b, 10_000)
		large := newSubject(b, 100_000)
		small.name = "dagc, 10,000"
		large.name = "dagc, 100,000"
		if err := b.measureSubjects("task", small, large); err != nil {
			return err
		}
		b.checkMaxRatio(12, "the time of 10,000", large.wall, small.wall)
		b.checkMaxRatio(12, "the memory of 10,000", large.peakBytes, small.peakBytes)
		return nil
	}
}

func newMappedSubject(b *bench, elements int) *subject {
	file := fmt.Sprintf("map_%d.dag", elements)
	return b.newDagcSubject(elements, map[string]string{file: fmt.Sprintf(`dag bench {
  param count: int = %d
  @task numbers { value = 1..params.count }
  @task square(n: int) { value = n * n }
  @task total(squares: list<int>) { value = sum(squares) }
  total(square(each numbers()))
}
`, elements)}, "run", file)
}
