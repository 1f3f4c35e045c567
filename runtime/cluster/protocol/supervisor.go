package protocol

import (
	"time"

	"dagc/spec/ir"
)

// TryRoot is the path prefix of the calls that take a try token.
const TryRoot = Root + "v1/try/"

// UnlimitedLease is the lease of an attempt that runs in a local process, whose exit is observed directly.
const UnlimitedLease = 10 * 365 * 24 * time.Hour

// Instruction is a line of JSON on the standard input of a local process that runs attempts. It replaces the queue
// and the claim; every later call is a call of the API. An Instruction without a Grant stops its attempt.
type Instruction struct {
	Attempt string         `json:"attempt"`
	Grant   *ClaimResponse `json:"grant,omitempty"`
}

// MaxBodyBytes bounds the body of any call. A report contains an output and XComs in base64, and their secrets.
const MaxBodyBytes = 6 * ir.MaxOutputBytes
