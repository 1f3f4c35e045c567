// Package queue transports attempt ids from a server to its workers over NATS JetStream.
//
// A message may be lost or duplicated: the server repeats an offer until it is claimed, and grants one
// claim. The stream is therefore kept in memory where NATS allows that, and recreated whenever it is
// missing.
package queue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// requestTimeout bounds each NATS request, including a wait for messages.
	requestTimeout = 2 * time.Second
	// offerTTL is how long an offer stays in the stream. Later offers replace it.
	offerTTL = 10 * time.Second
	// replicaCount is how many servers of a NATS cluster hold the stream.
	replicaCount = 3
	// maxStreamBytes holds about 150,000 offers. Some NATS accounts reject a stream without a limit.
	maxStreamBytes = 16 << 20
)

// Address contains the parameters of a NATS connection.
type Address struct {
	// URL is a comma-separated list of servers, and may include a login or a token.
	URL string
	// Credentials is the path of a .creds file, or empty.
	Credentials string
	// Roots contains the certificate authorities for tls:// servers. Nil selects the system's.
	Roots *x509.CertPool
	// Dial, if not nil, gives connections to an embedded server, which takes
	// User and Password.
	Dial           func() (net.Conn, error)
	User, Password string
}

type dialer func() (net.Conn, error)

func (d dialer) Dial(string, string) (net.Conn, error) { return d() }

// Stream is a connection to the queues of one dagc cluster. It reconnects by
// itself, and is safe for concurrent use.
type Stream struct {
	name string
	conn *nats.Conn
	js   jetstream.JetStream
}

// Connect returns the stream name, whether or not NATS is reachable. queue is a worker's queue, or "" for a
// server.
func Connect(address Address, name, queue string, log *slog.Logger) (*Stream, error) {
	options := []nats.Option{
		nats.Name("dagc"), nats.CustomInboxPrefix(formatInboxPrefix(queue)),
		nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort(), nats.MaxReconnects(-1), nats.ReconnectBufSize(-1),
		nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.PingInterval(requestTimeout), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(requestTimeout),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }),
	}
	if strings.Contains(address.URL, "tls://") {
		options = append(options, nats.Secure(&tls.Config{RootCAs: address.Roots, MinVersion: tls.VersionTLS12}))
	}
	if address.Credentials != "" {
		options = append(options, nats.UserCredentials(address.Credentials))
	}
	if address.Dial != nil {
		options = append(options, nats.SetCustomDialer(dialer(address.Dial)), nats.SkipHostLookup(), nats.UserInfo(address.User, address.Password))
	}
	conn, err := nats.Connect(cmp.Or(address.URL, "embedded"), options...)
	if err != nil {
		if strings.Contains(address.URL, "@") && strings.Contains(err.Error(), "parse") {
			err = errors.New("its URL is not valid") // The parser quotes the password.
		}
		return nil, fmt.Errorf("cannot connect to NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	return &Stream{name, conn, js}, err
}

// Close ends the connection.
func (s *Stream) Close() { s.conn.Close() }

// IsConnected reports whether NATS is currently reachable.
func (s *Stream) IsConnected() bool { return s.conn.IsConnected() }

// formatConsumerName returns queue if it is valid in a NATS subject, and otherwise a hash of it.
func formatConsumerName(queue string) string {
	if len(queue) <= 64 && strings.Trim(queue, "abcdefghijklmnopqrstuvwxyz0123456789_-") == "" {
		return queue
	}
	sum := sha256.Sum256([]byte(queue))
	return "Q" + hex.EncodeToString(sum[:12])
}

func formatInboxPrefix(queue string) string {
	return "_INBOX." + formatConsumerName(cmp.Or(queue, "Server"))
}

// FormatTriggerQueue returns the name under which the waits for triggers of queue are offered. Workers pull those
// even when they have no free slot.
func FormatTriggerQueue(queue string) string { return queue + "\x00triggers" }

// Subjects returns the subjects that the workers of queue publish and subscribe to.
func Subjects(stream, queue string) (publish, subscribe []string) {
	for _, name := range []string{queue, FormatTriggerQueue(queue)} {
		consumer := stream + "." + formatConsumerName(name)
		publish = append(publish,
			"$JS.API.CONSUMER.INFO."+consumer, "$JS.API.CONSUMER.MSG.NEXT."+consumer, "$JS.ACK."+consumer+".>", "$JS.ACK.*.*."+consumer+".>")
	}
	return publish, []string{formatInboxPrefix(queue) + ".>"}
}

// Ensure creates the stream and the consumers for queue, if they do not exist.
func (s *Stream) Ensure(ctx context.Context, queue string) error {
	if err := s.ensureConsumer(ctx, queue); err != nil {
		return err
	}
	return s.ensureConsumer(ctx, FormatTriggerQueue(queue))
}

func (s *Stream) ensureConsumer(ctx context.Context, queue string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := s.js.Consumer(ctx, s.name, formatConsumerName(queue)); err == nil || !s.IsConnected() {
		return s.wrapError(err)
	}
	stream, err := s.js.Stream(ctx, s.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = s.createStream(ctx)
	}
	if err == nil {
		_, err = stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: formatConsumerName(queue), FilterSubject: s.name + "." + formatConsumerName(queue),
			AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: -1, MaxWaiting: 10_000, InactiveThreshold: time.Hour,
		})
	}
	return s.wrapError(err)
}

// createStream creates the stream in memory, or on disk if NATS rejects that, as its Helm chart does by default.
func (s *Stream) createStream(ctx context.Context) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{
		Name: s.name, Subjects: []string{s.name + ".*"},
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage, MaxAge: offerTTL, MaxBytes: maxStreamBytes,
	}
	if s.conn.ConnectedClusterName() != "" {
		config.Replicas = replicaCount
	}
	stream, err := s.js.CreateStream(ctx, config)
	if _, rejected := errors.AsType[*jetstream.APIError](err); !rejected {
		return stream, err
	}
	config.Storage = jetstream.FileStorage
	return s.js.CreateStream(ctx, config)
}

// Offer publishes attempt to queue, without waiting for an acknowledgement.
func (s *Stream) Offer(queue, attempt string) {
	_ = s.conn.Publish(s.name+"."+formatConsumerName(queue), []byte(attempt)) // It will be offered again.
}

// Puller takes offers from one queue.
type Puller struct {
	stream   *Stream
	queue    string
	consumer jetstream.Consumer
}

// NewPuller returns a puller for one goroutine.
func (s *Stream) NewPuller(queue string) *Puller { return &Puller{stream: s, queue: queue} }

// Pull calls onOffer for each of up to count offers as it arrives, for at most requestTimeout.
func (p *Puller) Pull(ctx context.Context, count int, onOffer func(attempt string)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if p.consumer == nil {
		if p.consumer, err = p.stream.js.Consumer(ctx, p.stream.name, formatConsumerName(p.queue)); err != nil {
			return p.stream.wrapError(err)
		}
	}
	batch, err := p.consumer.Fetch(count, jetstream.FetchContext(ctx))
	if err != nil {
		return p.stream.wrapError(err)
	}
	for message := range batch.Messages() {
		_ = message.Ack() // A lost ack only causes a harmless redelivery.
		onOffer(string(message.Data()))
	}
	if ctx.Err() != nil {
		return nil
	}
	return p.stream.wrapError(batch.Error())
}

func (s *Stream) wrapError(err error) error {
	if err != nil && !s.IsConnected() {
		return fmt.Errorf("NATS cannot be reached: %w", cmp.Or(s.conn.LastError(), nats.ErrNoServers))
	}
	return err
}
