package e2e

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dagc/spec/testutil/testenv"
	"dagc/spec/testutil/tests3"
)

func TestObjectStore(t *testing.T) {
	t.Parallel()
	server := tests3.Start(t)
	t.Run("Script", func(t *testing.T) { testObjectStoreScript(t, server) })
	t.Run("LogStore", func(t *testing.T) { testLogStore(t, server) })
	t.Run("KillLeavesNoPartialObject", func(t *testing.T) { testKillDuringUpload(t, server) })
	t.Run("KillLeavesNoPartialFile", func(t *testing.T) { testKillDuringDownload(t, server) })
}

func testObjectStoreScript(t *testing.T, server *tests3.Server) {
	server.CreateBucket(t, "raw")
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "rates\n") }))
	t.Cleanup(api.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/object_store",
		Setup: func(env *testscript.Env) error {
			env.Setenv("DAGC_HOME", filepath.Join(env.WorkDir, ".dagc"))
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("AIRFLOW_CONN_LAKE", server.ConnURI())
			env.Setenv("AIRFLOW_CONN_API", api.URL)
			return nil
		},
	})
}

// killAtCheckpoint runs copy.dag through a proxy of server, and kills dagc when the proxy signals a checkpoint.
func killAtCheckpoint(w workspace, server *tests3.Server, intercept func(*httputil.ReverseProxy, chan<- struct{}) http.HandlerFunc) {
	checkpoint := make(chan struct{}, 1)
	proxy := httptest.NewServer(intercept(httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(server.Endpoint))), checkpoint))
	defer proxy.Close()
	cmd := w.newCommand("dagc", "run", "copy.dag")
	cmd.Env = append(cmd.Env, "AWS_EC2_METADATA_DISABLED=true", "AIRFLOW_CONN_LAKE="+(&tests3.Server{Endpoint: proxy.URL}).ConnURI())
	var output strings.Builder
	cmd.Stdout = &output
	cmd.Stderr = &output
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case <-checkpoint:
		_ = cmd.Process.Kill()
		<-exited //nolint:errcheck // The error only reports the kill.
	case err := <-exited:
		w.t.Fatalf("dagc ended before the checkpoint: %v\n%s", err, output.String())
	}
}

func testKillDuringUpload(t *testing.T, server *tests3.Server) {
	server.CreateBucket(t, "upload")
	server.Put(t, "upload", "data", "previous")
	w := newWorkspace(t, "copy.dag", `dag d { @task t { copy = "data"; to = "s3://upload/"; conn = "lake" } }`)
	if err := os.WriteFile(filepath.Join(w.dir, "data"), make([]byte, 9<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	// The server receives the first part, and never the second.
	killAtCheckpoint(w, server, func(proxy *httputil.ReverseProxy, checkpoint chan<- struct{}) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			partNumber := r.URL.Query().Get("partNumber")
			if partNumber == "2" {
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
				return
			}
			proxy.ServeHTTP(w, r)
			if partNumber == "1" {
				checkpoint <- struct{}{}
			}
		}
	})
	keys := server.ListKeys(t, "upload")
	if content := server.Get(t, "upload", "data"); content != "previous" || !slices.Equal(keys, []string{"data"}) {
		t.Errorf("the bucket has %q, and the object has %d bytes", keys, len(content))
	}
}

func testKillDuringDownload(t *testing.T, server *tests3.Server) {
	// The proxy sends more than the sockets can buffer, so dagc has written some of it by the checkpoint.
	const sentBytes = 48 << 20
	server.CreateBucket(t, "download")
	server.Put(t, "download", "data", strings.Repeat("x", sentBytes+1))
	w := newWorkspace(t, "copy.dag", `dag d { @task t { copy = "s3://download/data"; to = "out/"; conn = "lake" } }`)
	killAtCheckpoint(w, server, func(proxy *httputil.ReverseProxy, checkpoint chan<- struct{}) http.HandlerFunc {
		proxy.ModifyResponse = func(response *http.Response) error {
			if response.Request.Method == http.MethodGet {
				stall := stallingReader{checkpoint, response.Request.Context().Done()}
				response.Body = io.NopCloser(io.MultiReader(io.LimitReader(response.Body, sentBytes), stall))
			}
			return nil
		}
		return proxy.ServeHTTP
	})
	if _, err := os.Stat(filepath.Join(w.dir, "out/data")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the destination exists: %v", err)
	}
	if entries := testenv.Must(os.ReadDir(filepath.Join(w.dir, "out"))); len(entries) > 0 && runtime.GOOS == "linux" {
		t.Errorf("the kill left %v", entries)
	}
}

// stallingReader signals checkpoint on the first read, and blocks until done is closed.
type stallingReader struct {
	checkpoint chan<- struct{}
	done       <-chan struct{}
}

func (r stallingReader) Read([]byte) (int, error) {
	r.checkpoint <- struct{}{}
	<-r.done
	return 0, io.EOF
}
