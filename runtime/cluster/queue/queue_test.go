package queue

import (
	"log/slog"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"dagc/spec/testutil/testenv"
)

func TestOffer_SurvivesLossOfNATSServer(t *testing.T) {
	program := testenv.RequireProgram(t, "apt-get install nats-server", "nats-server", "/usr/sbin/nats-server")
	var clients, routes []string
	for range replicaCount {
		clients = append(clients, testenv.ReservePort(t))
		routes = append(routes, "nats://127.0.0.1:"+testenv.ReservePort(t))
	}
	kill := map[string]func(){}
	for i, port := range clients {
		server := exec.Command(program, "-a", "127.0.0.1", "-p", port, "-js", "-sd", t.TempDir(), "-n", "n"+port,
			"--cluster_name", "c", "--cluster", routes[i], "--routes", strings.Join(routes, ","))
		kill["n"+port] = testenv.StartServer(t, server, "Server is ready", syscall.SIGKILL)
	}
	stream, err := Connect(Address{URL: "nats://127.0.0.1:" + strings.Join(clients, ",nats://127.0.0.1:")}, "s", "q", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	puller := stream.NewPuller("q")
	// waitForDelivery publishes and pulls id until it is delivered.
	waitForDelivery := func(id string) {
		t.Helper()
		for actual, start := "", time.Now(); actual != id; time.Sleep(50 * time.Millisecond) {
			if err = stream.Ensure(t.Context(), "q"); err == nil {
				stream.Offer("q", id)
				err = puller.Pull(t.Context(), 1, func(attempt string) { actual = attempt })
			}
			if time.Since(start) > time.Minute {
				t.Fatalf("%s did not come through: %v", id, err)
			}
		}
	}
	waitForDelivery("first")
	jetStream, err := stream.js.Stream(t.Context(), "s")
	if err != nil {
		t.Fatal(err)
	}
	kill[jetStream.CachedInfo().Cluster.Leader]()
	waitForDelivery("second")
}
