package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"dagc/runtime/cluster/agent"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/home"
	"dagc/spec/testutil/testenv"
)

func newTestDirectory(t *testing.T) directory {
	dir := newDirectory(home.Home{Dir: t.TempDir()})
	testenv.Must(dir.create())
	return dir
}

func TestClaimAttempt_IsExclusiveWithAndWithoutTemplate(t *testing.T) {
	t.Parallel()
	dir := newTestDirectory(t)
	testenv.Must(0, dir.createClaimTemplate("1-linked"))
	for pid, owner := range map[int]string{1: "1-linked", 2: "2-unlinked"} {
		attempt := "attempt-of-" + owner
		testenv.Must(0, dir.claimAttempt(attempt, owner))
		for _, competitor := range []string{"1-linked", "2-unlinked"} {
			if err := dir.claimAttempt(attempt, competitor); !errors.Is(err, fs.ErrExist) {
				t.Errorf("the second claim of %s, by %s, returned %v", attempt, competitor, err)
			}
		}
		if !dir.isClaimedBy(attempt, pid) || dir.getState(attempt) != Orphaned {
			t.Errorf("%s has the state %d, or another owner", attempt, dir.getState(attempt))
		}
	}
}

// logServer accepts the log and the report of one attempt.
type logServer struct {
	// acceptedBytes is the log size from which it rejects requests.
	acceptedBytes atomic.Int64
	mu            sync.Mutex
	log           []byte
	isReported    bool
}

func (s *logServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || int64(len(s.log)) >= s.acceptedBytes.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	var report protocol.Report
	if r.URL.Path == protocol.LogPath {
		var compressed protocol.CompressedChunk
		testenv.Must(0, compressed.Decode(r.URL, body))
		report.Log = testenv.Must(compressed.Decompress())
	} else {
		testenv.Must(0, json.Unmarshal(body, &report))
		s.isReported = true
	}
	s.log = append(s.log, report.Log.GetTextFrom(int64(len(s.log)))...)
}

func TestLogUploader_DeliversWholeLogAcrossOutage(t *testing.T) {
	t.Parallel()
	var text []byte
	for line := 0; len(text) < 3*protocol.MaxChunkBytes; line++ {
		text = fmt.Appendf(text, "line %d\n", line)
	}
	for name, c := range map[string]struct{ logBytes, acceptedBytes int }{
		"no output":                   {0, 0},
		"short log without a server":  {10, 0},
		"outage within a long log":    {len(text), 1},
		"outage before the last part": {protocol.MaxChunkBytes + 10, 1},
		"no outage":                   {len(text), len(text)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, expected, server := newTestDirectory(t), text[:c.logBytes], new(logServer)
			server.acceptedBytes.Store(int64(c.acceptedBytes))
			listener := httptest.NewServer(server)
			defer listener.Close()
			client := agent.NewLocalClient(func() (net.Conn, error) { return net.Dial("tcp", listener.Listener.Addr().String()) })

			d := &delivery{dir: dir, client: client, attempt: "a", spool: dir.getSpool()}
			uploader := &logUploader{delivery: d}
			testenv.Must(io.Copy(uploader, bytes.NewReader(expected)))
			uploader.stop()
			testenv.Must(0, d.spoolBufferedText())
			testenv.Must(0, dir.storeResult("a", &d.storedResult, nil))

			server.acceptedBytes.Store(int64(len(text) + 1))
			dir.deliverStoredResult(t.Context(), client, nil, "a")
			server.mu.Lock()
			defer server.mu.Unlock()
			if !bytes.Equal(server.log, expected) || !server.isReported {
				t.Errorf("the server has %d bytes, expected %d; isReported is %t", len(server.log), len(expected), server.isReported)
			}
			for _, subdirectory := range []string{spoolDir, resultsDir} {
				if entries := testenv.Must(os.ReadDir(dir.getPath(subdirectory))); len(entries) > 0 {
					t.Errorf("%s still contains %v", subdirectory, entries)
				}
			}
		})
	}
}
