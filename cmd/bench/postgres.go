package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// scratchDatabase is a new database on the PostgreSQL server of -postgres.
type scratchDatabase struct {
	name, uri string
	// admin is connected to the database that -postgres names.
	admin *pgx.Conn
}

func createDatabase(ctx context.Context, serverURI string) (*scratchDatabase, error) {
	uri, err := url.Parse(serverURI)
	if err != nil || !strings.HasPrefix(uri.Scheme, "postgres") {
		return nil, errors.New("-postgres must be a URI such as postgres://USER@HOST/DATABASE")
	}
	db := &scratchDatabase{name: "dagc_bench_" + strings.ToLower(rand.Text())}
	uri.Path = "/" + db.name
	db.uri = uri.String()
	if db.admin, err = pgx.Connect(ctx, serverURI); err != nil {
		return nil, err
	}
	if _, err := db.admin.Exec(context.WithoutCancel(ctx), "create database "+db.name); err != nil {
		return nil, errors.Join(fmt.Errorf("creating a database: %w", err), db.admin.Close(ctx))
	}
	return db, nil
}

// drop also works after the benchmark was interrupted.
func (db *scratchDatabase) drop() error {
	_, err := db.admin.Exec(context.Background(), "drop database "+db.name+" with (force)")
	return errors.Join(err, db.admin.Close(context.Background()))
}

// readCPUTime returns the CPU time of the whole PostgreSQL server, including its exited backends. It is zero if the
// server's processes are not visible on this machine.
func (db *scratchDatabase) readCPUTime() (total time.Duration) {
	backend, err := readProcess(int(db.admin.PgConn().PID()))
	if err != nil || backend.name != "postgres" {
		return 0
	}
	for _, process := range listProcessTree(backend.parentID) {
		total += process.cpuTimeWithChildren
	}
	return total
}
