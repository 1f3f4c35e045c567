// Package embeddednats runs a NATS server in the dagc server's process.
//
// It opens no port. A worker connects through the execution API, and so under the server's TLS, and may only
// pull from the queue that it joined.
package embeddednats

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"dagc/runtime/cluster/queue"
)

// Broker is a running NATS server.
type Broker struct {
	nats             *server.Server
	stream, password string
	authorize        func(queue, token string) bool
}

// Start starts a broker for stream, with its files in dir. authorize validates the join token that a worker
// sends as its password.
func Start(dir, stream string, authorize func(queue, token string) bool) (b *Broker, err error) {
	b = &Broker{stream: stream, password: rand.Text(), authorize: authorize}
	b.nats, err = server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, NoLog: true, JetStream: true, StoreDir: dir, CustomClientAuthentication: b,
		WriteDeadline: 2 * time.Second, // A worker that has stopped reading must not block Close.
	})
	if err != nil {
		return nil, err
	}
	b.nats.Start()
	if !b.nats.ReadyForConnections(10 * time.Second) {
		b.Close()
		return nil, errors.New("the embedded NATS server did not start; check that " + dir + " can be written")
	}
	return b, nil
}

// Close stops the broker, and ends its connections.
func (b *Broker) Close() {
	b.nats.Shutdown()
	b.nats.WaitForShutdown()
}

// Dial returns an unauthenticated connection.
func (b *Broker) Dial() (net.Conn, error) { return b.nats.InProcessConn() }

// Address returns the address with the dagc server's own unrestricted credentials.
func (b *Broker) Address() queue.Address {
	return queue.Address{Dial: b.Dial, User: "dagc", Password: b.password}
}

// Check implements server.Authentication.
func (b *Broker) Check(client server.ClientAuthentication) bool {
	login := client.GetOpts()
	if subtle.ConstantTimeCompare([]byte(login.Password), []byte(b.password)) == 1 {
		return true
	}
	publish, subscribe := queue.Subjects(b.stream, login.Username)
	client.RegisterUser(&server.User{Username: login.Username, Permissions: &server.Permissions{
		Publish: &server.SubjectPermission{Allow: publish}, Subscribe: &server.SubjectPermission{Allow: subscribe},
	}})
	return b.authorize(login.Username, login.Password)
}
