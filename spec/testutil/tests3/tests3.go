// Package tests3 runs a real S3 server, SeaweedFS, on loopback. The server verifies signatures.
package tests3

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"dagc/spec/testutil/testenv"
)

// The only credentials that the server accepts.
const (
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key"
)

// ReadyText is what the server prints once it listens.
const ReadyText = "Start Seaweed S3 API Server"

// PortCount is the number of ports that NewCommand needs.
const PortCount = 8

// Server is a running S3 server.
type Server struct {
	// Endpoint is the server's URL.
	Endpoint string
	// Client is for the requests that the methods of Server do not cover.
	Client minio.Core
}

// NewCommand returns the command that runs the program weedPath with its data in dir and its S3 API on ports[0], and
// a function that deletes the sockets that it leaves outside dir.
func NewCommand(weedPath, dir string, ports [PortCount]string) (cmd *exec.Cmd, removeSockets func(), err error) {
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, AccessKey, SecretKey)
	cmd = exec.Command(weedPath, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024",
		"-volume.max=1000", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock")
	cmd.Dir = dir
	var socketPaths []string
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		cmd.Args = append(cmd.Args, "-"+service+".port="+ports[2*i], "-"+service+".port.grpc="+ports[2*i+1])
		socketPaths = append(socketPaths, "/tmp/seaweedfs-"+service+"-grpc-"+ports[2*i+1]+".sock")
	}
	removeSockets = func() {
		for _, path := range socketPaths {
			_ = os.Remove(path)
		}
	}
	return cmd, removeSockets, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600)
}

// Connect returns the Server that listens on a loopback port. It makes no request.
func Connect(port string) *Server {
	options := &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1"}
	return &Server{Endpoint: "http://127.0.0.1:" + port, Client: *testenv.Must(minio.NewCore("127.0.0.1:"+port, options))}
}

// Start runs a server without buckets until the test ends. It takes seconds, so subtests should share one.
func Start(t testing.TB) *Server {
	t.Helper()
	weedPath := testenv.RequireProgram(t, "install seaweedfs from conda-forge", "weed")
	var ports [PortCount]string
	for i := range ports {
		ports[i] = testenv.ReservePort(t)
	}
	cmd, removeSockets, err := NewCommand(weedPath, t.TempDir(), ports)
	failOnError(t, err)
	t.Cleanup(removeSockets)
	testenv.StartServer(t, cmd, ReadyText, syscall.SIGKILL)
	return Connect(ports[0])
}

// ConnURI returns the URI of an `aws` connection to the server.
func (s *Server) ConnURI() string {
	return "aws://" + AccessKey + ":" + SecretKey + "@/?region_name=us-east-1&endpoint_url=" + url.QueryEscape(s.Endpoint)
}

// CreateBucket creates a bucket.
func (s *Server) CreateBucket(t testing.TB, bucket string) {
	t.Helper()
	failOnError(t, s.Client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}))
}

// Put writes an object.
func (s *Server) Put(t testing.TB, bucket, key, content string) {
	t.Helper()
	_, err := s.Client.PutObject(t.Context(), bucket, key, strings.NewReader(content), int64(len(content)), "", "",
		minio.PutObjectOptions{DisableContentSha256: true})
	failOnError(t, err)
}

// Get returns the content of an object, which must exist.
func (s *Server) Get(t testing.TB, bucket, key string) string {
	t.Helper()
	body, _, _, err := s.Client.GetObject(t.Context(), bucket, key, minio.GetObjectOptions{})
	failOnError(t, err)
	content, err := io.ReadAll(body)
	failOnError(t, errors.Join(err, body.Close()))
	return string(content)
}

// ListKeys returns the keys of a bucket's objects.
func (s *Server) ListKeys(t testing.TB, bucket string) (keys []string) {
	t.Helper()
	for object := range s.Client.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{Recursive: true}) {
		failOnError(t, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}

func failOnError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
