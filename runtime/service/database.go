package service

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
)

// Ping returns an error if the database does not respond.
func (d Database) Ping(ctx context.Context) error {
	_, err := d.svc.store.ListPools(ctx)
	return err
}

// Clean dispatches req in batches until nothing is left to delete, and returns the number of deleted runs. A server
// keeps scheduling between the batches.
func (d Database) Clean(ctx context.Context, actor string, req request.Clean) (runCount int, err error) {
	for batch := (request.CleanResult{More: true}); batch.More && err == nil; runCount += batch.Runs {
		req.After = batch.Last
		batch, err = request.Do(ctx, d.svc, actor, req)
	}
	return runCount, err
}

// Backup writes a consistent copy of the database to a new file at path, with mode 0600. It works while a server is
// running. The copy has neither the logs nor the vault's key.
func (d Database) Backup(ctx context.Context, path string) error {
	if err := auth.Authorize(ctx, auth.ExportDatabase); err != nil {
		return err
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return errcode.New(errcode.ErrConflict, "%s already exists; name a new file for the backup", path)
	}
	// Write to a temporary file, so that path never names an incomplete backup.
	tempFile, err := os.CreateTemp(filepath.Dir(path), ".backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	defer tempFile.Close()
	if err := d.svc.store.Backup(ctx, tempFile.Name()); err != nil {
		return err
	}
	if err := tempFile.Sync(); err != nil {
		return err
	}
	return os.Rename(tempFile.Name(), path)
}
