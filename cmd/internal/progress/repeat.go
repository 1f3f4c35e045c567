package progress

import (
	"fmt"

	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// writeRepeatedTries writes a line for each try of u that did not fail, and whose instance no longer shows its result
// because its group has repeated.
func (d *Display) writeRepeatedTries(u service.Update) {
	if d.rows != nil && len(d.states) > maxListedTasks {
		return
	}
	finalTries := make(map[engine.Key]int, len(u.Ended))
	for i := range u.Changed {
		if instance := &u.Changed[i]; instance.State.IsTerminal() && !instance.Started.IsZero() {
			finalTries[instance.Key] = instance.Try
		}
	}
	for i := range u.Ended {
		if try := &u.Ended[i]; try.State != engine.Failed && finalTries[try.Key] != try.Try {
			d.writeStatusLine(try.Key, try.Label, try.State, describeRepeatedTry(try))
		}
	}
}

func describeRepeatedTry(try *store.Try) string {
	if try.Cause == engine.Repeated {
		return fmt.Sprintf("iteration %d ended, and another follows", try.Iteration)
	}
	return describeEnd(&engine.Instance{State: try.State, Cause: try.Cause, Message: try.Message}, try)
}

// FormatTryCount returns the number of a task's tries, with the iteration of the latest if the task is in a loop.
func FormatTryCount(task *service.Task) string {
	if task.Iteration == 0 {
		return fmt.Sprint(task.Tries)
	}
	return fmt.Sprintf("%d (iteration %d)", task.Tries, task.Iteration)
}
