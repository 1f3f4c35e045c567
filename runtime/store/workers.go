package store

import (
	"context"
	"time"
)

// JoinToken is the record of a credential with which workers serve one queue.
type JoinToken struct {
	ID    string `json:"id"`
	Queue string `json:"queue"`
	// Hash is that of the secret, which is not stored.
	Hash    string    `json:"-"`
	Created time.Time `json:"created_at"`
}

// ListJoinTokens returns every join token, the oldest first.
func (q Queries) ListJoinTokens(ctx context.Context) ([]JoinToken, error) {
	return q.queryAll(ctx, func(t *JoinToken) []any { return []any{&t.ID, &t.Queue, &t.Hash, unixMicros{&t.Created}} },
		`SELECT id, queue, hash, created_at FROM join_tokens ORDER BY created_at, id`)
}

// AddJoinToken records a join token.
func (tx *Tx) AddJoinToken(t *JoinToken) error {
	_, err := tx.exec(`INSERT INTO join_tokens (id, queue, hash, created_at) VALUES (?, ?, ?, ?)`, t.ID, t.Queue, t.Hash, unixMicros{&t.Created})
	return err
}

// DeleteJoinToken deletes a join token, or returns ErrNotFound.
func (tx *Tx) DeleteJoinToken(id string) error {
	return tx.execExpectingRow("join token", `DELETE FROM join_tokens WHERE id = ?`, id)
}

// Claim records that an attempt was published to a queue. Once it has a Holder, a worker has claimed it, and
// no other may run it.
type Claim struct {
	// Attempt is the id by which workers know it.
	Attempt string
	Run     int64
	// Worker is the name of the worker that claimed it, and Process distinguishes workers with the same name.
	Worker, Process string
	// Holder is a digest of the nonce that it was taken with. Runner is that of
	// the process that runs it: the holder, or a Pod, or none yet.
	Holder, Runner string
	// LogStart is the size that the try's log had, from its earlier pokes.
	LogStart int64
}

// ListClaims returns the claims of all attempts whose result is not recorded.
func (q Queries) ListClaims(ctx context.Context) ([]Claim, error) {
	return q.queryAll(ctx, func(c *Claim) []any {
		return []any{&c.Attempt, &c.Run, &c.Worker, &c.Process, &c.Holder, &c.Runner, &c.LogStart}
	}, `SELECT attempt, run, worker, process, holder, runner, log_start FROM claims`)
}

// PutClaim records a claim, or a change to it.
func (tx *Tx) PutClaim(c *Claim) error {
	_, err := tx.exec(`INSERT INTO claims (attempt, run, worker, process, holder, runner, log_start) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (attempt) DO UPDATE SET worker = excluded.worker, process = excluded.process, holder = excluded.holder,
			runner = excluded.runner, log_start = excluded.log_start`,
		c.Attempt, c.Run, c.Worker, c.Process, c.Holder, c.Runner, c.LogStart)
	return err
}

// DeleteClaim deletes the claim of an attempt, if it has one.
func (tx *Tx) DeleteClaim(attempt string) error {
	_, err := tx.exec(`DELETE FROM claims WHERE attempt = ?`, attempt)
	return err
}
