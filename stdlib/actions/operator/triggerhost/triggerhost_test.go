package triggerhost

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"dagc/stdlib/action"
)

// runFakeHost fires each trigger after a second, with its spec as the event. The spec "crash" ends the process.
func runFakeHost(ctx context.Context, cmd action.Command, _ io.Writer) (action.Exit, error) {
	conn, peer := net.Pipe()
	var server sync.WaitGroup
	server.Go(func() { cmd.ServeChannel(peer) })
	defer server.Wait()
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	sendLater := func(delay time.Duration, m message) {
		time.AfterFunc(delay, func() { _ = json.NewEncoder(conn).Encode(m) })
	}
	sendLater(time.Second, message{Type: "ready"})
	for decoder := json.NewDecoder(conn); ; {
		var m message
		if decoder.Decode(&m) != nil || string(m.Body) == `"crash"` {
			return action.Exit{Code: 1}, nil
		}
		if m.Type == "start" {
			sendLater(time.Second, message{Type: "end", ID: m.ID, Body: m.Body})
		}
	}
}

func TestAwait_FailsOnlyTriggerThatCrashesProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool Pool
		var waits sync.WaitGroup
		for _, spec := range []string{`"crash"`, "1", "2", "3", "4"} {
			waits.Go(func() {
				event, err := pool.Await(t.Context(), Config{RunShared: runFakeHost}, Trigger{Spec: []byte(spec), Log: io.Discard})
				if isExpectedFailure := spec == `"crash"` && err != nil && strings.Contains(err.Error(), "times in a row"); !isExpectedFailure && string(event) != spec {
					t.Errorf("the trigger %s: event %s, error %v", spec, event, err)
				}
			})
		}
		waits.Wait()
		time.Sleep(2 * idleTimeout)
		pool.mu.Lock()
		defer pool.mu.Unlock()
		if len(pool.hosts) > 0 {
			t.Errorf("%d idle processes remain", len(pool.hosts))
		}
	})
}

func TestAwait_TimeoutDuringSlowStartAffectsNoOtherTrigger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool Pool
		config := Config{RunShared: func(ctx context.Context, cmd action.Command, output io.Writer) (action.Exit, error) {
			time.Sleep(2 * cleanupTimeout)
			return runFakeHost(ctx, cmd, output)
		}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() {
			_, _ = pool.Await(ctx, config, Trigger{IsCancellationFinal: func() bool { return true }})
		}()
		var log strings.Builder
		if event, err := pool.Await(t.Context(), config, Trigger{Spec: []byte("1"), Log: &log}); string(event) != "1" || log.Len() > 0 {
			t.Errorf("event %s, error %v, log %q", event, err, log.String())
		}
		time.Sleep(2 * idleTimeout)
	})
}

func TestAwait_ReportsFailedStart(t *testing.T) {
	config := Config{RunShared: func(_ context.Context, _ action.Command, output io.Writer) (action.Exit, error) {
		_, err := io.WriteString(output, "airflow is not installed\n")
		return action.Exit{Code: 1}, err
	}}
	_, err := new(Pool).Await(t.Context(), config, Trigger{})
	if expected := "cannot start the trigger process: airflow is not installed"; err == nil || err.Error() != expected {
		t.Errorf("actual %v, expected %s", err, expected)
	}
}
