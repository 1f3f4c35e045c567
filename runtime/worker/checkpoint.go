package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"dagc/runtime/internal/mask"
	"dagc/stdlib/action"
)

// The keys of the checkpoints in the state of a task instance.
const (
	actionCheckpointKey = "ctx.state"
	fileCheckpointKey   = "$" + action.StateVariable
)

// checkpointSaveTimeout bounds a save once its attempt is being stopped, as in a handler of SIGTERM.
const checkpointSaveTimeout = 5 * time.Second

// tryCheckpoint implements action.Checkpoint with one key of the instance's state.
type tryCheckpoint struct {
	attempt *attempt
	key     string
}

// hasEarlierAttempt reports whether an earlier try or poke may have saved a checkpoint.
func (workload *Workload) hasEarlierAttempt() bool {
	return workload.FailedTries > 0 || !workload.FirstPokeTime.IsZero()
}

func (c tryCheckpoint) Load(ctx context.Context) (data []byte, _ error) {
	workload := c.attempt.workload
	if workload.Runtime == nil || !workload.hasEarlierAttempt() {
		return nil, nil
	}
	entry, err := workload.Runtime.GetState(ctx, c.key)
	if errors.Is(err, action.ErrNotFound) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(entry.Value, &data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load `%s`: %w", c.key, err)
	}
	c.attempt.masker.AddDerived(entry.Secrets...)
	return data, nil
}

func (c tryCheckpoint) Save(ctx context.Context, data []byte) error {
	server := c.attempt.workload.Runtime
	if len(data) > action.MaxCheckpointBytes {
		return fmt.Errorf("`%s` is larger than the limit of %d KiB", c.key, action.MaxCheckpointBytes>>10)
	}
	if server == nil {
		return fmt.Errorf("cannot save `%s` without a scheduler", c.key)
	}
	entry := StateEntry{Key: c.key, Secrets: c.attempt.buildLogMasker().FindSecrets(string(data))}
	if len(data) > 0 {
		entry.Value, _ = json.Marshal(data) // Any bytes can be encoded, as base64.
	}
	saveCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(checkpointSaveTimeout, cancel) })()
	if _, err := server.ChangeState(saveCtx, entry); err != nil {
		return fmt.Errorf("cannot save `%s`: %w", c.key, err)
	}
	return nil
}

// FormatMasked returns the entry's value as JSON for display. A value that contains a secret is masked as a whole.
func (entry *StateEntry) FormatMasked() json.RawMessage {
	var data []byte
	text := mask.Placeholder
	switch {
	case len(entry.Secrets) > 0:
	case entry.Key != actionCheckpointKey && entry.Key != fileCheckpointKey || json.Unmarshal(entry.Value, &data) != nil:
		return entry.Value
	case entry.Key == actionCheckpointKey && json.Valid(data):
		return data
	default:
		text = string(data)
	}
	encoded, _ := json.Marshal(text) // Any string can be encoded.
	return encoded
}
