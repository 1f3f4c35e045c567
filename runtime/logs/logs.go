// Package logs stores and reads the output of each try.
//
// A log is append-only plain text, masked before it is written. A try without output has no log file, and
// reads as an empty log.
package logs

import (
	"io"
)

// Key identifies one try of one task instance.
type Key struct {
	// Run is any text that is unique among the runs of a Store.
	Run string `json:"run"`
	// Task is any text that is unique among the run's tasks and hooks.
	Task string `json:"task"`
	// MapIndex is -1 unless the task is mapped.
	MapIndex int `json:"map_index"`
	Try      int `json:"try"`
}

// Sink is where a worker writes logs.
type Sink interface {
	// Append opens the log for appending, and creates it if it does not exist.
	Append(Key) (io.WriteCloser, error)
}

// Store contains logs. It is safe for concurrent use.
type Store interface {
	Sink
	// Open returns a snapshot of the log.
	Open(Key) (Log, error)
	// Remove deletes a log. It succeeds if there is none.
	Remove(Key) error
	// RemoveRun deletes every log of a run.
	RemoveRun(run string) error
}

// Log is a snapshot of a log. Its size does not change.
type Log struct {
	*io.SectionReader
	io.Closer
}
