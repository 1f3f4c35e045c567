package worker

import (
	"fmt"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// checkOutput implements action.Try.CheckOutput. It runs the checks that follow a successful Run, including the
// engine's check of a branch's choice. The result that it stores is replaced when Run returns.
func (a *attempt) checkOutput(result value.Value) error {
	if err := a.processResult(result); err != nil {
		return err
	}
	for _, id := range a.result.Choice {
		if len(ir.ResolveChoice(a.workload.Task.Group, a.workload.DownstreamIDs, id)) == 0 {
			return fmt.Errorf("the branch chose %q, which is not one of its direct downstream tasks (%s)",
				id, strings.Join(a.workload.DownstreamIDs, ", "))
		}
	}
	return nil
}
