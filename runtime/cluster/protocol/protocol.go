// Package protocol defines version 1 of the execution API, over which workers claim attempts from a server
// and report their results.
//
// Each call is an idempotent POST with a bearer token, of JSON except to LogPath. An error response is plain text.
// An error is retryable unless it has FinalHeader; a final 409 means that the attempt has ended or belongs
// to another worker.
//
// A join token authorizes a worker for one queue. The queue carries only opaque attempt ids. A claim
// exchanges an id for a try token, which expires, and is valid only for that attempt while it runs.
package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"dagc/runtime/worker"
)

// Root is the path prefix of every version of the API.
const Root = "/execution/"

// FinalHeader distinguishes a server's rejection from a proxy's error response.
const FinalHeader = "Dagc-Final"

// The calls that take a join token.
const (
	// JoinPath takes a WorkerStatus every StatusInterval, and returns a JoinResponse.
	JoinPath = Root + "v1/workers"
	// QueuePath is a GET that upgrades to the protocol QueueUpgrade: a connection to the server's embedded NATS.
	QueuePath    = Root + "v1/queue"
	QueueUpgrade = "nats"
	// ClaimPath takes a Claim and returns a ClaimResponse.
	ClaimPath = Root + "v1/claims"
)

// The calls that take a try token.
const (
	// StartPath takes a Start, with the Handoff of a Launch as its token, and returns a ClaimResponse.
	StartPath = Root + "v1/try/start"
	// HeartbeatPath takes a Heartbeat and returns a HeartbeatResponse.
	HeartbeatPath = Root + "v1/try/heartbeat"
	// LogPath takes a CompressedChunk.
	LogPath = Root + "v1/try/log"
	// CachePath takes a cache key, and returns a worker.CacheEntry or null.
	CachePath = Root + "v1/try/cache"
	// ReportPath takes a Report, and returns a ReportResponse once it is committed.
	ReportPath = Root + "v1/try/report"
)

const (
	// DefaultQueue is the queue of a task that sets no `queue`.
	DefaultQueue = "default"
	// StatusInterval is how often a worker sends its WorkerStatus.
	StatusInterval = 2 * time.Second
	// TokenMargin is how long a try token outlives its lease, so that a result
	// can wait for a server that is down.
	TokenMargin = 10 * time.Minute
	// MaxSlots bounds the slots of a worker.
	MaxSlots = 10_000
)

// Digest returns the hash that the store keeps for a join token or a nonce.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Member identifies a worker.
type Member struct {
	Name  string `json:"name"`
	Queue string `json:"queue"`
	// Process is random, and new at each start: a worker may share its name with the one that it replaces.
	Process string `json:"process"`
}

// WorkerStatus is a worker's periodic report of its state.
type WorkerStatus struct {
	Member
	Slots int `json:"slots"`
	// Kind is "process" or "kubernetes".
	Kind string `json:"kind"`
	// Draining is set if the worker accepts no more attempts, and Gone if it is exiting.
	Draining bool `json:"draining"`
	Gone     bool `json:"gone,omitempty"`
}

// JoinResponse tells a worker where its queue is.
type JoinResponse struct {
	Stream string `json:"stream"`
	// Embedded is set if NATS is reached through QueuePath.
	Embedded bool `json:"embedded"`
}

// Claim asks for an attempt whose id came through the queue.
type Claim struct {
	Member
	// Attempt is empty to ask for the attempt that was assigned to a NextClaim with Nonce.
	Attempt string `json:"attempt"`
	// Nonce is random. Repeating a granted claim with the same Nonce succeeds.
	Nonce string `json:"nonce"`
	// Launch is set if another process will run the attempt.
	Launch bool `json:"launch,omitempty"`
}

// Start asks to be the one process that runs a launched attempt.
type Start struct {
	Nonce string `json:"nonce"`
}

// ClaimResponse gives an attempt to a worker. It has a Launch if the claim asked for
// one, and otherwise a Workload.
type ClaimResponse struct {
	Token string `json:"token"`
	// Lease is the time after the last heartbeat at which the server marks the attempt as lost.
	Lease time.Duration `json:"lease"`
	// Workload is the JSON of a Workload.
	Workload json.RawMessage `json:"workload,omitempty"`
	Launch   *Launch         `json:"launch,omitempty"`
	// ResultKey encrypts a result that a supervisor stores on disk. Only a supervisor receives it.
	ResultKey []byte `json:"result_key,omitempty"`
}

// Launch contains the parameters for starting an attempt in another process, and none of the task's secrets.
type Launch struct {
	// Handoff is the single-use token for StartPath.
	Handoff   string            `json:"handoff"`
	Image     string            `json:"image,omitempty"`
	Resources map[string]string `json:"resources,omitempty"`
	Dag       string            `json:"dag_id"`
	Run       string            `json:"run_id"`
	Task      string            `json:"task_id"`
}

// Heartbeat renews a lease. A launcher's heartbeat does so only until the attempt has started.
type Heartbeat struct {
	// Rendering is sent once, when it is known.
	Rendering *worker.Rendering `json:"rendering,omitempty"`
}

// HeartbeatResponse answers a Heartbeat.
type HeartbeatResponse struct {
	Token string `json:"token"`
	// Stop asks the worker to stop the attempt, and then to report.
	Stop bool `json:"stop,omitempty"`
}

// Report ends an attempt. A launcher may only report a failure.
type Report struct {
	Result worker.Result `json:"result"`
	// Log is the final chunk of the log.
	Log Chunk `json:"log,omitzero"`
	// Next, if it is not nil, asks for another attempt in the same slot.
	Next *NextClaim `json:"next,omitempty"`
}

// NextClaim asks for an attempt that starts in the commit of a Report. If the response is lost, the repeated Report
// is rejected, and a Claim with the same Nonce returns that attempt.
type NextClaim struct {
	Member
	JoinToken string `json:"join_token"`
	Nonce     string `json:"nonce"`
}

// ReportResponse answers a Report.
type ReportResponse struct {
	// Next is the attempt that was assigned to the report's NextClaim, or nil.
	Next *ClaimResponse `json:"next,omitempty"`
}
