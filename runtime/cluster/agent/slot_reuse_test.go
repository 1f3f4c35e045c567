package agent_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testenv"
)

const chainDag = `dag d {
  @task a { bash = "printf a >> executions" }
  @task b { bash = "printf b >> executions" }
  @task c { bash = "printf c >> executions" }
  @task d { bash = "printf d >> executions" }
  a >> b >> c >> d
}`

// forwardReport passes r to the server, and returns its response and whether that grants an attempt.
func (f *fixture) forwardReport(r *http.Request) (recorder *httptest.ResponseRecorder, hasAttempt bool) {
	recorder = httptest.NewRecorder()
	f.server.Load().ServeHTTP(recorder, r)
	var response protocol.ReportResponse
	return recorder, json.Unmarshal(recorder.Body.Bytes(), &response) == nil && response.Next != nil
}

func copyResponse(w http.ResponseWriter, recorder *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), recorder.Header())
	w.WriteHeader(recorder.Code)
	_, _ = recorder.Body.WriteTo(w)
}

func TestReport_GrantsNoAttemptWithoutJoinToken(t *testing.T) {
	f := openFixture(t, chainDag)
	f.reportHandler = func(w http.ResponseWriter, r *http.Request) {
		var report protocol.Report
		if json.NewDecoder(r.Body).Decode(&report) == nil && report.Next != nil {
			report.Next.JoinToken = "revoked"
		}
		r.Body = io.NopCloser(bytes.NewReader(testenv.Must(json.Marshal(report))))
		recorder, hasAttempt := f.forwardReport(r)
		if hasAttempt {
			t.Error("a report with an invalid join token was granted an attempt")
		}
		copyResponse(w, recorder)
	}
	f.startListening()
	f.startWorker("worker")
	f.waitForRunState(f.triggerRun(), engine.RunSuccess)
}

func TestWorker_RunsAssignedTryOnceWhenResponseIsLost(t *testing.T) {
	f := openFixture(t, chainDag)
	// The first response with an attempt arrives, the second is lost, and the third is lost in a server restart.
	const lostResponseNumber, restartNumber = 2, 3
	var assignmentCount atomic.Int64
	restartRequests, restarted := make(chan struct{}, 1), make(chan struct{})
	f.reportHandler = func(w http.ResponseWriter, r *http.Request) {
		recorder, hasAttempt := f.forwardReport(r)
		if hasAttempt {
			switch assignmentCount.Add(1) {
			case restartNumber:
				restartRequests <- struct{}{}
				<-restarted
				fallthrough
			case lostResponseNumber:
				panic(http.ErrAbortHandler)
			}
		}
		copyResponse(w, recorder)
	}
	f.startListening()
	f.startWorker("worker")

	// No slot is reused after a repeated offer, so a loaded machine may need several runs.
	runCount := 1
	runRef := f.triggerRun()
	f.waitUntil("three reused slots", func() bool {
		select {
		case <-restartRequests:
			f.stopServer()
			f.startServer()
			close(restarted)
			return true
		default:
		}
		if testenv.Must(f.svc.FindRun(t.Context(), runRef.DagID, runRef.RunID)).State == engine.RunSuccess {
			runCount++
			runRef = f.triggerRun()
		}
		return false
	})
	f.waitForRunState(runRef, engine.RunSuccess)
	if actual, expected := f.readFile("executions"), strings.Repeat("abcd", runCount); actual != expected {
		t.Errorf("the executions are %q, expected %q", actual, expected)
	}
}

func TestWorker_RequestsNoAttemptInRetransmissionWhileDraining(t *testing.T) {
	f := openFixture(t, chainDag)
	var transmissionCount atomic.Int64
	reportReceived, drainStarted := make(chan struct{}), make(chan struct{})
	f.reportHandler = func(w http.ResponseWriter, r *http.Request) {
		body := testenv.Must(io.ReadAll(r.Body))
		if transmissionCount.Add(1) == 1 {
			close(reportReceived)
			<-drainStarted
			panic(http.ErrAbortHandler)
		}
		<-drainStarted
		var report protocol.Report
		if err := json.Unmarshal(body, &report); err != nil || report.Next != nil {
			t.Errorf("the retransmission has Next %+v and the error %v, expected neither", report.Next, err)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		f.server.Load().ServeHTTP(w, r)
	}
	f.startListening()
	drain, serveResult := f.startWorker("draining")
	f.triggerRun()
	<-reportReceived
	drain()
	close(drainStarted)
	if err := <-serveResult; err != nil {
		t.Fatal(err)
	}
	if actual, expected := f.readFile("executions"), "a"; actual != expected {
		t.Errorf("the executions are %q, expected %q", actual, expected)
	}
}
