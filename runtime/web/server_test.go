package web

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"dagc/spec/testutil/testenv"
)

const testTimeout = 100 * time.Millisecond

// startAndSend starts a server and sends it text. stop shuts the server down.
func startAndSend(t *testing.T, handler http.HandlerFunc, text string) (conn net.Conn, stop func()) {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- Server{Handler: handler, Log: slog.New(slog.DiscardHandler), ioTimeout: testTimeout}.Serve(ctx, listener)
	}()
	conn = testenv.Must(net.Dial("tcp", listener.Addr().String()))
	t.Cleanup(func() {
		conn.Close()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	testenv.Must(io.WriteString(conn, text))
	return conn, stop
}

func TestServer_DisconnectsSlowClients(t *testing.T) {
	read := func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) }
	for name, text := range map[string]string{"headers": "GET / HTTP/1.1\r\n", "body": "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nx"} {
		conn, _ := startAndSend(t, read, text)
		if _, err := io.ReadAll(conn); err != nil {
			t.Errorf("a client that never ends its %s stays connected: %v", name, err)
		}
	}
	disconnected := make(chan struct{})
	startAndSend(t, func(w http.ResponseWriter, _ *http.Request) {
		defer close(disconnected)
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<16))
		}
	}, "GET / HTTP/1.1\r\nHost: h\r\n\r\n")
	<-disconnected
}

func TestServer_SlowHandlerOutlivesIOTimeoutAndShutdown(t *testing.T) {
	started := make(chan struct{})
	conn, stop := startAndSend(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		w.(http.Flusher).Flush()
		close(started)
		time.Sleep(3 * testTimeout)
		fmt.Fprint(w, "context: ", r.Context().Err())
	}, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\nx")
	<-started
	stop()
	if reply := string(testenv.Must(io.ReadAll(conn))); !strings.Contains(reply, "context: <nil>") {
		t.Errorf("the reply is %q", reply)
	}
}

func TestServer_HonorsForwardedForOnlyFromTrustedProxies(t *testing.T) {
	s := Server{Proxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	for _, c := range []struct{ peer, header, expected string }{
		{"192.0.2.1:5", "198.51.100.1", "192.0.2.1:5"},
		{"10.0.0.1:5", "", "10.0.0.1:5"},
		{"10.0.0.1:5", "203.0.113.9, 198.51.100.1, 10.0.0.2", "198.51.100.1:5"},
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = c.peer
		r.Header.Set("X-Forwarded-For", c.header)
		if actual := s.findClientAddress(r); actual != c.expected {
			t.Errorf("from %s with %q the client is %s, expected %s", c.peer, c.header, actual, c.expected)
		}
	}
}
