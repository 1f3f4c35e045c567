package scheduler

import (
	"cmp"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// ListPoolTasks implements Loop.
func (l loop) ListPoolTasks(pool string) request.PoolTasks {
	tasks := request.PoolTasks{WaitingCounts: map[string]int{}}
	for _, sub := range l.s.queue.subqueues {
		for _, item := range sub.items {
			if instance, _ := item.run.Engine.Instance(item.key); instance.State != engine.Scheduled || item.run.isDropped {
				continue
			}
			name, task := describePoolTask(item.run, item.key)
			tasks.WaitingCounts[name]++
			if name == pool {
				tasks.Waiting = append(tasks.Waiting, task)
			}
		}
	}
	for _, runs := range l.s.runs.byDag {
		for _, r := range runs {
			for key := range r.executing {
				if name, task := describePoolTask(r, key); name == pool && !r.isTriggerWait(key) {
					tasks.Holding = append(tasks.Holding, task)
				}
			}
		}
	}
	tasks.Holding = selectFirstPoolTasks(tasks.Holding)
	tasks.Waiting = selectFirstPoolTasks(tasks.Waiting)
	return tasks
}

func describePoolTask(r *run, key engine.Key) (pool string, _ request.PoolTask) {
	task := r.plan().Task(key)
	ref := request.RunRef{DagID: r.Record.DagID, RunID: r.Record.RunID}
	return cmp.Or(task.Pool, store.DefaultPool), request.PoolTask{RunRef: ref, RunNumber: r.Record.ID, Key: key, Slots: task.PoolSlots}
}

func selectFirstPoolTasks(tasks []request.PoolTask) []request.PoolTask {
	slices.SortFunc(tasks, func(a, b request.PoolTask) int {
		return cmp.Or(cmp.Compare(a.RunNumber, b.RunNumber), cmp.Compare(a.Key.Task, b.Key.Task), cmp.Compare(a.Key.Index, b.Key.Index))
	})
	return slices.Clone(tasks[:min(len(tasks), request.MaxPoolTasks)])
}
