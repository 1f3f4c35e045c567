package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"dagc/runtime/engine"
	"dagc/spec/testutil/testenv"
)

// spanRecorder records the spans of OTLP requests.
type spanRecorder struct {
	url   string
	mutex sync.Mutex
	spans []*tracepb.Span
}

// startSpanRecorder returns a recorder that passes each request on to next.
func startSpanRecorder(t *testing.T, next http.Handler) *spanRecorder {
	recorder := &spanRecorder{}
	recorder.url = startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The client has exited.
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Header.Get("Content-Encoding") == "gzip" {
			body = testenv.Must(io.ReadAll(testenv.Must(gzip.NewReader(bytes.NewReader(body)))))
		}
		var data tracepb.TracesData
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" || bytes.Contains(body, []byte("hunter2")) {
			t.Errorf("%s: the request is invalid or contains a secret: %v: %q", r.URL, err, body)
		}
		next.ServeHTTP(w, r)
		recorder.mutex.Lock()
		defer recorder.mutex.Unlock()
		for _, resource := range data.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				recorder.spans = append(recorder.spans, scope.Spans...)
			}
		}
	})
	return recorder
}

func (r *spanRecorder) listSpans() []*tracepb.Span {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.spans)
}

// describeSpans formats each span as parent>name, with the suffix ! for an error. A parent must be in the same trace.
func (r *spanRecorder) describeSpans() string {
	spans := r.listSpans()
	var descriptions []string
	for _, span := range spans {
		description := span.Name
		for _, parent := range spans {
			if bytes.Equal(parent.SpanId, span.ParentSpanId) && bytes.Equal(parent.TraceId, span.TraceId) {
				description = parent.Name + ">" + span.Name
			}
		}
		if span.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR {
			description += "!"
		}
		descriptions = append(descriptions, description)
	}
	slices.Sort(descriptions)
	return strings.Join(descriptions, " ")
}

func (r *spanRecorder) findSpan(name string) *tracepb.Span {
	spans := r.listSpans()
	return spans[slices.IndexFunc(spans, func(span *tracepb.Span) bool { return span.Name == name })]
}

func (r *spanRecorder) formatTraceParent(name string) string {
	span := r.findSpan(name)
	return fmt.Sprintf("00-%x-%x-01", span.TraceId, span.SpanId)
}

// startOTelTUI starts otel-tui, which embeds the OpenTelemetry Collector's receiver, in a tmux server of its own. It
// accepts only the bearer token `receiver-token`.
func startOTelTUI(s *serveFixture) (endpoint *url.URL, runTmux func(args ...string) string) {
	program := testenv.RequireProgram(s.t, "install otel-tui from conda-forge, as .ci/run does", "otel-tui")
	testenv.RequireProgram(s.t, "install tmux", "tmux")
	runTmux = func(args ...string) string {
		// The socket's path is relative, since its length is limited.
		cmd := s.newCommand("tmux", append([]string{"-u", "-f", os.DevNull, "-S", "tmux.sock"}, args...)...)
		cmd.Env = append(cmd.Env, "AUTH_TOKEN=receiver-token")
		output, err := cmd.CombinedOutput()
		if err != nil {
			s.t.Errorf("tmux %s: %v: %s", args, err, output)
		}
		return string(output)
	}
	port := testenv.ReservePort(s.t)
	pidText := runTmux("new-session", "-d", "-P", "-F", "#{pane_pid}", "-x", "250", "-y", "60",
		program, "--host", "127.0.0.1", "--http", port, "--grpc", testenv.ReservePort(s.t), "--disable-internal-metrics")
	pid := testenv.Must(strconv.Atoi(strings.TrimSpace(pidText)))
	// otel-tui survives the SIGHUP of `tmux kill-server`. tmux exits with its last process.
	s.t.Cleanup(func() { s.requireNoError(syscall.Kill(pid, syscall.SIGKILL)) })
	endpoint = &url.URL{Scheme: "http", Host: "127.0.0.1:" + port}
	s.waitForValue("<nil>", func() string {
		response, err := http.Get(endpoint.String())
		if err == nil {
			err = response.Body.Close()
		}
		return fmt.Sprint(err)
	})
	return endpoint, runTmux
}

const childSpanScript = `import os
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
parent = propagate.extract({"traceparent": os.environ["TRACEPARENT"]})
provider.get_tracer("task").start_span("own_span", parent).end()
`

func TestTraces_ReachReceiverWithChildSpanAcrossRestart(t *testing.T) {
	s := newServeFixture(t)
	// Airflow depends on OpenTelemetry's Python SDK.
	airflow := testenv.Must(filepath.EvalSymlinks(testenv.RequireProgram(t, "install Airflow, as .ci/run does", "airflow")))
	endpoint, runTmux := startOTelTUI(s)
	recorder := startSpanRecorder(t, httputil.NewSingleHostReverseProxy(endpoint))
	headers := make(chan string, 1)
	apiURL := startHTTPServer(t, func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header.Get("Traceparent") })
	s.writeFile("dags/child.py", childSpanScript)
	s.writeFile("dags/d.dag", fmt.Sprintf(`dag d {
  @task call { http = %q }
  @task work { bash = "echo started > started; until [ -e resume ]; do sleep 0.05; done; %s child.py" }
  @task leak { python = "import os; raise ValueError(os.environ['T'])"; env = {T: secrets.token}; retries = 1; retry_delay = 0s }
  call >> work >> leak
}`, apiURL, filepath.Join(filepath.Dir(airflow), "python")))
	s.env = []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + recorder.url, "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20receiver-token",
		"OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_SERVICE_NAME=pipelines", "DAGC_SECRET_TOKEN=hunter2-token",
	}
	s.startServer("dags")
	s.triggerRun("d")
	s.waitForFile("dags/started", "started")
	s.stopServer(syscall.SIGTERM)
	s.startServer("dags")
	s.writeFile("dags/resume", "")
	s.waitForRuns(1)
	s.stopServer(syscall.SIGTERM)

	s.waitForValue("d! d>call d>leak! d>leak! d>work work>own_span", recorder.describeSpans)
	if actual, expected := <-headers, recorder.formatTraceParent("call"); actual != expected {
		t.Errorf("traceparent: actual %q, expected %q", actual, expected)
	}
	if message := recorder.findSpan("leak").Status.Message; !strings.Contains(message, "***") {
		t.Errorf("the status %q lacks the masked secret", message)
	}
	run, call, work := recorder.findSpan("d"), recorder.findSpan("call"), recorder.findSpan("work")
	times := []uint64{run.StartTimeUnixNano, call.EndTimeUnixNano, work.EndTimeUnixNano, run.EndTimeUnixNano}
	if times[0] == 0 || !slices.IsSorted(times) {
		t.Errorf("the span of the run does not contain those of its tries: %v", times)
	}

	waitForScreen := func(texts ...string) {
		t.Helper()
		s.waitForValue("", func() string {
			screen := runTmux("capture-pane", "-p")
			if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) }) {
				return screen
			}
			return ""
		})
	}
	waitForScreen("pipelines")
	runTmux("send-keys", "Enter")
	waitForScreen("Trace Timeline", fmt.Sprintf("%x", run.TraceId), "call", "work", "own_span", "leak")
}

func TestTraces_PassTraceParentToWorkers(t *testing.T) {
	t.Parallel()
	recorder := startSpanRecorder(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	c := newWatcherCluster(t, map[string]string{"d.dag": `dag d { @task t { bash = "printf %s $TRACEPARENT > $SCRATCH/parent" } }`})
	// Only the server has the variables.
	program := testenv.Must(exec.LookPath("dagc"))
	c.Dagc = c.WriteFile("traced-dagc", fmt.Sprintf("#!/bin/sh\nexport OTEL_BSP_SCHEDULE_DELAY=10\n"+
		"export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=%s/v1/traces\nexec %s \"$@\"\n", recorder.url, program))
	if err := os.Chmod(c.Dagc, 0o700); err != nil {
		t.Fatal(err)
	}
	server := c.StartServer("server", "--nats", "embedded")
	c.Dagc = program
	c.StartWorker("worker", "default")
	c.Trigger(server, "d", "first")
	c.WaitForRun("d", "first", engine.RunSuccess)
	c.WaitUntil("the spans have arrived", func() bool { return recorder.describeSpans() == "d d>t" })
	if actual, expected := c.ReadFile("parent"), recorder.formatTraceParent("t"); actual != expected {
		t.Errorf("TRACEPARENT: actual %q, expected %q", actual, expected)
	}
}

func TestTraces_FollowVariablesInLocalRun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ variable, expectedSpans, expectedOutput string }{
		{"OTEL_TRACES_EXPORTER=otlp", "d d>t", "-01]"},
		{"OTEL_TRACES_SAMPLER=always_off", "", "-00]"},
		{"OTEL_SDK_DISABLED=true", "", "[]"},
		{"OTEL_TRACES_EXPORTER=none", "", "[]"},
		{"OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "", "only http/protobuf is supported"},
		{"OTEL_EXPORTER_OTLP_HEADERS=hunter2", "", "must be NAME=VALUE pairs"},
	} {
		w := workspace{t, t.TempDir()}
		recorder := startSpanRecorder(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		cmd := w.newCommand("sh", "-ec", `cat > d.dag; dagc run d.dag; cat parent`)
		cmd.Stdin = strings.NewReader(`dag d { @task t { bash = "echo \"[$TRACEPARENT]\" > parent" } }`)
		cmd.Env = append(cmd.Env, "TRACEPARENT=", "OTEL_EXPORTER_OTLP_ENDPOINT="+recorder.url, c.variable)
		output, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(output), c.expectedOutput) || strings.Contains(string(output), "hunter2") {
			t.Errorf("%s: %v, expected %q in:\n%s", c.variable, err, c.expectedOutput, output)
		}
		if actual := recorder.describeSpans(); actual != c.expectedSpans {
			t.Errorf("%s: actual spans %q, expected %q", c.variable, actual, c.expectedSpans)
		}
	}
}

// The collector never responds, and the queue of spans has one entry, so the run ends only if nothing waits for either.
func TestTelemetry_UnresponsiveCollectorDoesNotBlockRuns(t *testing.T) {
	s := newServeFixture(t)
	requestPaths := make(chan string, 100)
	collectorURL := startHTTPServer(t, func(_ http.ResponseWriter, r *http.Request) {
		requestPaths <- r.URL.Path
		<-t.Context().Done()
	})
	s.env = []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + collectorURL, "OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_MAX_QUEUE_SIZE=1",
		"OPENLINEAGE_URL=" + collectorURL,
	}
	s.writeFile("dags/d.dag", "dag d {\n@task a { bash = \"true\" }\n@task b { bash = \"true\" }\na >> b\n}")
	s.startServer("dags")
	for runCount := 1; runCount <= 5; runCount++ {
		s.triggerRun("d")
		s.waitForRuns(runCount)
	}
	for receivedPaths := map[string]bool{}; len(receivedPaths) < 2; {
		receivedPaths[<-requestPaths] = true
	}
	s.stopServer(syscall.SIGTERM)
}
