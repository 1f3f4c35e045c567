package failover_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"dagc/runtime/store"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// startCommitProxy returns the URL of a proxy for the PostgreSQL at databaseURL. After dropNextCommitReply, it closes
// the connection on which the database next acknowledges a commit, instead of forwarding that reply.
func startCommitProxy(t *testing.T, databaseURL string) (proxyURL string, dropNextCommitReply func()) {
	address := testenv.Must(url.Parse(databaseURL))
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	var isArmed atomic.Bool
	relayReplies := func(client, database net.Conn) {
		defer client.Close()
		for buffer := make([]byte, 64<<10); ; {
			size, err := database.Read(buffer)
			if err != nil || bytes.Contains(buffer[:size], []byte("COMMIT\x00")) && isArmed.Swap(false) {
				return
			}
			_, _ = client.Write(buffer[:size])
		}
	}
	go func(databaseHost string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if database, err := net.Dial("tcp", databaseHost); err == nil {
				go relayReplies(client, database)
				go func() {
					defer database.Close()
					_, _ = io.Copy(database, client)
				}()
			}
		}
	}(address.Host)
	address.Host = listener.Addr().String()
	return address.String(), func() { isArmed.Store(true) }
}

func TestNode_EndsTermAfterUncertainCommit(t *testing.T) {
	t.Parallel()
	proxyURL, dropNextCommitReply := startCommitProxy(t, testdb.Postgres(t))
	terms := make(chan term, 16)
	db := startServer(t, proxyURL, terms).store
	first := receive(t, "the first term", terms)

	// The statement is pipelined, so the commit reports that its run does not exist.
	err := db.Write(first.ctx, func(tx *store.Tx) error {
		return tx.RecordProgress(store.Progress{Run: 1, Tries: []store.Try{{}}})
	})
	if cause := context.Cause(first.ctx); err == nil || cause != nil {
		t.Fatalf("a rejected write returned %v and ended the term with %v, expected only an error", err, cause)
	}

	dropNextCommitReply()
	err = db.Write(first.ctx, func(tx *store.Tx) error { return tx.PutPool(store.Pool{Name: "committed"}) })
	if cause := context.Cause(first.ctx); err == nil || !errors.Is(cause, store.ErrUncertainCommit) {
		t.Fatalf("an unacknowledged write returned %v and ended the term with %v", err, cause)
	}
	pools := testenv.Must(db.ListPools(receive(t, "the second term", terms).ctx))
	if !slices.ContainsFunc(pools, func(pool store.Pool) bool { return pool.Name == "committed" }) {
		t.Errorf("the second term reads the pools %v, expected the committed one", pools)
	}
}
