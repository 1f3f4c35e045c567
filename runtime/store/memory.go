package store

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"modernc.org/sqlite"
)

const (
	// memoryOptions selects in-memory databases that the connections of one process share by name.
	memoryOptions = "vfs=memdb&_foreign_keys=1"
	templatePath  = "/dagc-template"
)

// openTemplate returns an empty, migrated in-memory store that stays open. Copying it takes a tenth of the time of
// the migrations.
var openTemplate = sync.OnceValues(func() (*Store, error) {
	ctx := context.Background()
	s, err := openSQLite(ctx, &sqliteDialect{}, templatePath, memoryOptions)
	if err != nil {
		return nil, err
	}
	return s.finishOpen(s.migrate(ctx, nil))
})

// OpenMemory returns an empty in-memory store, which is discarded by Close.
func OpenMemory(ctx context.Context) (*Store, error) {
	if _, err := openTemplate(); err != nil {
		return nil, err
	}
	s, err := openSQLite(ctx, &sqliteDialect{}, "/"+rand.Text(), memoryOptions)
	if err != nil {
		return nil, err
	}
	return s.finishOpen(s.tx.conn.Raw(restoreTemplate))
}

// restoreTemplate copies every page of the template into the database of conn.
func restoreTemplate(conn any) error {
	type restorer interface {
		NewRestore(sourceURI string) (*sqlite.Backup, error)
	}
	backup, err := conn.(restorer).NewRestore("file:" + templatePath + "?" + memoryOptions)
	if err != nil {
		return err
	}
	_, err = backup.Step(-1)
	return errors.Join(err, backup.Finish())
}
