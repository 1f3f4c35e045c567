package embeddednats

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"dagc/runtime/cluster/queue"
)

func TestBroker_RestrictsWorkerToItsQueue(t *testing.T) {
	const specialName = "GPU.large *"
	b, err := Start(t.TempDir(), "s", func(queue, token string) bool { return token == "for "+queue })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	connect := func(address queue.Address, name string) *queue.Stream {
		stream, err := queue.Connect(address, "s", name, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(stream.Close)
		return stream
	}
	server := connect(b.Address(), "")
	for _, name := range []string{"other", specialName} {
		if err := server.Ensure(t.Context(), name); err != nil {
			t.Fatal(err)
		}
		server.Offer(name, "id in "+name)
	}
	var actual string
	worker := connect(queue.Address{Dial: b.Dial, User: specialName, Password: "for " + specialName}, specialName)
	if err := worker.NewPuller(specialName).Pull(t.Context(), 1, func(id string) { actual = id }); err != nil || actual != "id in "+specialName {
		t.Errorf("got %q, %v", actual, err)
	}

	if _, err := nats.Connect("", nats.InProcessServer(b.nats), nats.UserInfo("other", "for "+specialName)); err == nil {
		t.Error("logged in to another queue")
	}
	permissionErrors := make(chan error, 8)
	conn, err := nats.Connect("", nats.InProcessServer(b.nats), nats.UserInfo(specialName, "for "+specialName),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { permissionErrors <- err }))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, subject := range []string{"s.other", "$JS.API.CONSUMER.MSG.NEXT.s.other", "$JS.API.STREAM.DELETE.s"} {
		if err := conn.Publish(subject, nil); err != nil || conn.Flush() != nil || conn.LastError() == nil || !strings.Contains((<-permissionErrors).Error(), subject) {
			t.Errorf("could publish to %s", subject)
		}
	}
}
