package request

import "time"

// Cluster is a snapshot of the workers and queues, each sorted by name.
type Cluster struct {
	Workers []Worker `json:"workers"`
	Queues  []Queue  `json:"queues"`
}

// Worker is a worker that has sent a heartbeat in the last few seconds.
type Worker struct {
	Name  string `json:"name"`
	Queue string `json:"queue"`
	// Kind is process or kubernetes, and State is active or draining.
	Kind     string    `json:"kind"`
	State    string    `json:"state"`
	Running  int       `json:"running"`
	Slots    int       `json:"slots"`
	LastSeen time.Time `json:"last_seen"`
}

// Queue is a queue that has workers or tasks.
type Queue struct {
	Name    string `json:"name"`
	Workers int    `json:"workers"`
	Slots   int    `json:"slots"`
	Running int    `json:"running"`
	// Waiting counts the ready tasks that no worker has claimed.
	Waiting int `json:"waiting"`
}
