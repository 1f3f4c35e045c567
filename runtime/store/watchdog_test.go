package store

import (
	"bytes"
	"context"
	"database/sql"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"dagc/spec/testutil/testenv"
)

func listenOnLoopback(t *testing.T) net.Listener {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener
}

// openThroughProxy opens a store through a proxy. After dropTraffic, existing connections stay open but
// forward nothing. Like a pooler, the proxy reports a synthetic pid to each client.
func openThroughProxy(t *testing.T) (s *Store, dropTraffic func()) {
	address, listener := testenv.Must(url.Parse(requireMigratedServer(t, ""))), listenOnLoopback(t)
	var generation atomic.Int64
	relay := func(to, from net.Conn, connGeneration int64) {
		defer from.Close()
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			if _, pid, found := bytes.Cut(buffer[:n], []byte("K\x00\x00\x00\x0c")); found && len(pid) > 0 {
				pid[0] = 0x7f
			}
			if generation.Load() == connGeneration {
				if _, _ = to.Write(buffer[:n]); err != nil {
					to.Close()
				}
			}
			if err != nil {
				return
			}
		}
	}
	go func(server string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if database, err := net.Dial("tcp", server); err == nil {
				go relay(client, database, generation.Load())
				go relay(database, client, generation.Load())
			}
		}
	}(address.Host)
	address.Host = listener.Addr().String()
	return mustOpenURL(t, address.String()), func() { generation.Add(1) }
}

func runSlowStatement(t *testing.T, s *Store) {
	query := `SELECT pg_sleep(?)`
	if isMySQL(s) {
		query = `SELECT SLEEP(?)`
	}
	mustWrite(t, s, func(tx *Tx) error { return tx.execAll([]any{1.5 * livenessProbeDelay.Seconds()}, query) })
}

func TestWatchdog_ClosesUnresponsiveConnection(t *testing.T) {
	t.Parallel()
	for name, check := range map[string]func(t *testing.T, s *Store, dropTraffic func()){
		"before a write": func(t *testing.T, s *Store, dropTraffic func()) {
			dropTraffic()
			addRun(t, s, "r", "", baseDate)
		},
		"within a write": func(t *testing.T, s *Store, dropTraffic func()) {
			err := s.Write(t.Context(), func(tx *Tx) error {
				dropTraffic()
				return tx.PutPool(Pool{Name: "p"})
			})
			if err == nil || !strings.Contains(err.Error(), "is unresponsive") {
				t.Errorf("actual %v", err)
			}
			addRun(t, s, "r", "", baseDate)
		},
		"within a commit": func(t *testing.T, s *Store, dropTraffic func()) {
			var reported error
			ctx := WithUncertainCommitHandler(t.Context(), func(err error) { reported = err })
			err := s.Write(ctx, func(*Tx) error {
				dropTraffic()
				return nil
			})
			assertErrorContains(t, err, "is unresponsive")
			assertErrorContains(t, reported, ErrUncertainCommit.Error())
		},
		"before a read": func(t *testing.T, s *Store, dropTraffic func()) {
			testenv.Must(s.ListPools(t.Context()))
			dropTraffic()
			assertEqual(t, len(testenv.Must(s.ListPools(t.Context()))), 1)
		},
		"but not one that is slow": func(t *testing.T, s *Store, _ func()) {
			runSlowStatement(t, s)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, dropTraffic := openThroughProxy(t)
			check(t, s, dropTraffic)
		})
	}
}

// Another host of the URL may be down, or another server.
func TestWatchdog_ProbesOnlyConnectedHost(t *testing.T) {
	t.Parallel()
	address, other := testenv.Must(url.Parse(requirePostgres(t))), listenOnLoopback(t)
	var connectionCount atomic.Int64
	go func() {
		for conn, err := other.Accept(); err == nil; conn, err = other.Accept() {
			connectionCount.Add(1)
			conn.Close()
		}
	}()
	address.Host = other.Addr().String() + "," + address.Host
	s := mustOpenURL(t, address.String())
	connectionCount.Store(0)
	runSlowStatement(t, s)
	assertEqual(t, connectionCount.Load(), 0)
}

// throttledConn sends one byte per microsecond.
type throttledConn struct{ net.Conn }

func (c throttledConn) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * time.Microsecond)
	return c.Conn.Write(p)
}

func TestWatchdog_AllowsSlowUpload(t *testing.T) {
	t.Parallel()
	config := testenv.Must(pgx.ParseConfig(requirePostgres(t)))
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return throttledConn{conn}, err
	}
	db := sql.OpenDB(newPostgresConnector(config))
	defer db.Close()
	text := strings.Repeat("x", int(1.5*livenessProbeDelay.Seconds()*1e6))
	if length, err := (Queries{querier: db}).queryOne(t.Context(), singleColumn[int], `SELECT length(?)`, text); err != nil || *length != len(text) {
		t.Errorf("actual %v, %v", length, err)
	}
}
