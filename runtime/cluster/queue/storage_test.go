package queue

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"dagc/spec/testutil/testenv"
)

func TestEnsure_UsesStorageThatNATSAllows(t *testing.T) {
	program := testenv.RequireProgram(t, "apt-get install nats-server", "nats-server", "/usr/sbin/nats-server")
	for name, c := range map[string]struct{ limits, accounts string }{
		"no memory store":    {limits: "max_memory_store: 0, max_file_store: 1Gi"},
		"no file store":      {limits: "max_memory_store: 1Gi, max_file_store: 0"},
		"max_bytes required": {accounts: "accounts { a { jetstream { max_bytes_required: true }, users: [{user: u, password: p}] } }\nno_auth_user: u"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, port := t.TempDir(), testenv.ReservePort(t)
			config := filepath.Join(dir, "nats.conf")
			if err := os.WriteFile(config, fmt.Appendf(nil, "jetstream { store_dir: %q\n%s }\n%s\n", dir, c.limits, c.accounts), 0o600); err != nil {
				t.Fatal(err)
			}
			testenv.StartServer(t, exec.Command(program, "-a", "127.0.0.1", "-p", port, "-c", config), "Server is ready", syscall.SIGKILL)
			stream := testenv.Must(Connect(Address{URL: "nats://127.0.0.1:" + port}, "s", "", slog.New(slog.DiscardHandler)))
			defer stream.Close()
			for _, queue := range []string{"first", "second"} {
				if err := stream.Ensure(t.Context(), queue); err != nil {
					t.Fatal(err)
				}
				stream.Offer(queue, "id")
				var actual string
				if err := stream.NewPuller(queue).Pull(t.Context(), 1, func(attempt string) { actual = attempt }); err != nil || actual != "id" {
					t.Errorf("queue %s: pulled %q with error %v, expected id", queue, actual, err)
				}
			}
		})
	}
}
