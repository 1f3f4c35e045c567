package action

import "context"

// MaxCheckpointBytes bounds a checkpoint.
const MaxCheckpointBytes = 64 << 10

// StateVariable is the environment variable with the path of the checkpoint file. See Command.HasStateFile.
const StateVariable = "DAGC_STATE"

// Checkpoint is a value that a task instance keeps across its tries and pokes, until it is cleared.
type Checkpoint interface {
	// Load returns the saved value, or nil. It must not be called while a process of the try runs.
	Load(ctx context.Context) ([]byte, error)
	// Save commits data before it returns. Empty data deletes the value.
	Save(ctx context.Context, data []byte) error
}
