package worker

import (
	"context"
	"fmt"
	"os"

	"dagc/stdlib/action"
)

// runAsCurrentUser runs the attempt. A supervisor or a remote worker has applied and cleared Task.RunAsUser. Elsewhere
// the key is ignored, unless that would give the task the permissions of root.
func (a *attempt) runAsCurrentUser(ctx context.Context) error {
	switch name := a.workload.Task.RunAsUser; {
	case name == "" || name == "root" && os.Geteuid() == 0:
	case os.Geteuid() == 0:
		return action.Fatal{Err: fmt.Errorf("`run_as_user` takes effect only under `dagc serve` and `dagc worker`, "+
			"and the task would run as root; run dagc as %s instead", name)}
	case a.workload.FirstPokeTime.IsZero():
		a.log.writeNotice("`run_as_user` takes effect only under `dagc serve` and `dagc worker`: the task runs as you")
	}
	return a.runWithRecover(ctx)
}
