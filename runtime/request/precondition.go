package request

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"dagc/runtime/engine"
)

// Precondition is the state that the sender of a request last saw. If that state has changed, the request
// fails with ErrConflict. The check is atomic with the change. A zero field is not checked.
type Precondition struct {
	// RunNumber is store.Run.ID, which differs for a run that was deleted and created again.
	RunNumber int64 `json:"run_number,omitempty"`
	// Round is the run's engine.Status.Round, or 1 if it has not started.
	Round    int             `json:"round,omitempty"`
	RunState engine.RunState `json:"run_state,omitempty"`
	// TaskState and TaskTry apply to the first task that the request names.
	TaskState engine.State `json:"task_state,omitempty"`
	TaskTry   int          `json:"task_try,omitempty"`
	// Version is the hash of the dag's latest version. It is checked only if the request uses that version.
	Version string `json:"version,omitempty"`
	// Preview is the digest of the reply to a dry run: HashInstances or BackfillPlan.Hash.
	Preview string `json:"preview,omitempty"`
}

// HashInstances returns the Precondition.Preview of a Clear or a Mark. All states that are not final
// hash alike, so that a sensor's pokes do not invalidate a preview.
func HashInstances(instances []Instance) string {
	digest := sha256.New()
	var line []byte
	var prefixLength int
	for i, instance := range instances {
		if i == 0 || instance.TaskID != instances[i-1].TaskID { // The elements of a task share the quoted TaskID.
			line = fmt.Appendf(line[:0], "%q ", instance.TaskID)
			prefixLength = len(line)
		}
		state := instance.State
		if !state.IsTerminal() {
			state = engine.None
		}
		line = strconv.AppendInt(line[:prefixLength], int64(instance.MapIndex), 10)
		line = append(line, " "+state+"\n"...)
		digest.Write(line)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// Hash returns the Precondition.Preview of a Backfill.
func (p BackfillPlan) Hash() string {
	digest := sha256.New()
	for _, date := range p.Dates {
		fmt.Fprintln(digest, date.UnixMicro())
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}
