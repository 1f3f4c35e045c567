package supervisor

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"dagc/runtime/cluster/agent"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/logs"
	"dagc/runtime/worker"
)

// resultCheckInterval is how often a server looks for stored results.
const resultCheckInterval = 500 * time.Millisecond

// storedResult is all that is needed to report an attempt that has ended.
type storedResult struct {
	Token  string        `json:"token"`
	Result worker.Result `json:"result"`
	// EncryptedResult replaces, on disk, a Result that contains secrets.
	EncryptedResult []byte `json:"encrypted_result,omitempty"`
	// UploadedBytes is how much of the log a server has acknowledged.
	UploadedBytes int64 `json:"uploaded_bytes"`
}

// dialServer connects to any server of the state directory. One that is not the leader forwards the calls.
func (d directory) dialServer() (net.Conn, error) {
	for _, owner := range d.listNames(socketsDir) {
		if conn, err := home.DialSocket(d.getPath(socketsDir, owner)); err == nil {
			return conn, nil
		}
	}
	return nil, home.ErrNoServer
}

// delivery sends the log and the result of one attempt to a server.
type delivery struct {
	storedResult
	dir     directory
	client  *agent.Client
	attempt string
	// bufferedText is the log from UploadedBytes on, unless isSpooled is set. spool then has it.
	bufferedText []byte
	spool        logs.Sink
	// isSpooled and isStored are set if the attempt may have a file in spoolDir, and in resultsDir.
	isSpooled, isStored bool
}

// sendResult sends the rest of the log and the result. If a server has recorded the end of the attempt, it removes the
// attempt's files and returns true.
func (d *delivery) sendResult(ctx context.Context) bool {
	lastChunk, err := d.uploadLog(ctx, protocol.MaxReportLogBytes)
	if err == nil {
		err = d.client.Call(ctx, protocol.ReportPath, d.Token, protocol.Report{Result: d.Result, Log: lastChunk})
	}
	if err != nil && ctx.Err() == nil && !agent.IsAttemptEnded(err) {
		failure := worker.Result{Outcome: engine.Errored, Message: "cannot report the result: " + err.Error()}
		err = d.client.Call(ctx, protocol.ReportPath, d.Token, protocol.Report{Result: failure, Log: lastChunk})
	}
	if err != nil && !d.client.IsRejected(err) {
		return false
	}
	d.dir.removeAttempt(d.attempt, d.isSpooled, d.isStored)
	return true
}

// storeResult writes stored to disk, atomically and durably. key encrypts its secrets.
func (d directory) storeResult(attempt string, stored *storedResult, key []byte) error {
	encrypted, err := stored.encryptResult(key)
	if err != nil {
		return err
	}
	data, err := json.Marshal(encrypted)
	if err != nil {
		return err
	}
	return renameio.WriteFile(d.getPath(resultsDir, attempt), data, 0o600, renameio.WithTempDir(d.getPath(resultsDir)))
}

// deliverStoredResults delivers each result that a supervisor has stored, until ctx is done.
func (d directory) deliverStoredResults(ctx context.Context, keys KeySource) {
	client := agent.NewLocalClient(d.dialServer)
	var (
		activeAttempts sync.Map
		deliveries     sync.WaitGroup
	)
	defer deliveries.Wait()
	for ticks := time.Tick(resultCheckInterval); ; {
		for _, attempt := range d.listNames(resultsDir) {
			if _, isActive := activeAttempts.LoadOrStore(attempt, true); !isActive {
				deliveries.Go(func() {
					defer activeAttempts.Delete(attempt)
					d.deliverStoredResult(ctx, client, keys, attempt)
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (d directory) deliverStoredResult(ctx context.Context, client *agent.Client, keys KeySource, attempt string) {
	path := d.getPath(resultsDir, attempt)
	data, err := os.ReadFile(path)
	if err != nil {
		return // It is delivered already, or the next check reads it again.
	}
	var stored storedResult
	if json.Unmarshal(data, &stored) != nil {
		_ = os.Remove(path) // The attempt is then lost, once its supervisor has exited.
		return
	}
	if stored.decryptResult(ctx, keys) {
		(&delivery{storedResult: stored, dir: d, client: client, attempt: attempt, isSpooled: true, isStored: true}).sendResult(ctx)
	}
}
