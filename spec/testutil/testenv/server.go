package testenv

import (
	"bytes"
	"net"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// ReservePort returns a loopback port on which nothing listens, and reserves it until the test ends.
//
// An open connection keeps the port in use, so the kernel assigns it to no other socket, even while the test's
// server restarts. A server that sets SO_REUSEADDR, as is usual, can still bind it explicitly.
func ReservePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	reservation, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reservation.Close() })
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// StartServer runs cmd until the test ends, and then sends it stopSignal. It returns once the server has printed
// readyText, with a function that stops it earlier.
func StartServer(t testing.TB, cmd *exec.Cmd, readyText string, stopSignal syscall.Signal) (stopServer func()) {
	t.Helper()
	output := &readinessWriter{readyText: []byte(readyText), ready: make(chan struct{})}
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	stopServer = func() {
		_ = cmd.Process.Signal(stopSignal)
		<-exited
	}
	t.Cleanup(stopServer)
	select {
	case <-output.ready:
	case <-exited:
		t.Fatalf("%s ended before it was ready:\n%s", cmd.Path, output.text)
	}
	return stopServer
}

// readinessWriter closes ready once readyText has been written to it.
type readinessWriter struct {
	readyText, text []byte
	ready           chan struct{}
}

func (w *readinessWriter) Write(p []byte) (int, error) {
	if w.readyText != nil {
		w.text = append(w.text, p...)
		if bytes.Contains(w.text, w.readyText) {
			w.readyText = nil
			close(w.ready)
		}
	}
	return len(p), nil
}
