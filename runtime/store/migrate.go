package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
)

// migrations contains a script for each version of the schema, in the order of their names.
//
//go:embed migrations/*.sql
var migrations embed.FS

// ErrNewerSchema is returned for a database that a later release of dagc has migrated.
var ErrNewerSchema = errors.New("upgrade dagc to use it")

// migrate applies the pending migrations. An up-to-date schema costs one query. prepare, if not nil, runs before
// any change.
func (s *Store) migrate(ctx context.Context, prepare func(context.Context) error) error {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	// Any other error means that the database is new, or recurs in applyMigrations.
	if version, err := s.readSchemaVersion(ctx, len(files)); version == len(files) || errors.Is(err, ErrNewerSchema) {
		return err
	}
	if prepare != nil {
		if err := prepare(ctx); err != nil {
			return err
		}
	}
	scripts := make([]string, len(files))
	for i, file := range files {
		script, err := migrations.ReadFile("migrations/" + file.Name())
		if err != nil {
			return err
		}
		scripts[i] = string(script)
	}
	return s.dialect.applyMigrations(ctx, s, scripts)
}

// readSchemaVersion returns ErrNewerSchema if the version exceeds maxVersion.
func (s *Store) readSchemaVersion(ctx context.Context, maxVersion int) (int, error) {
	version, err := s.tx.queryOne(ctx, singleColumn[int], `SELECT COALESCE(MAX(version), 0) FROM schema_versions`)
	if err != nil {
		return 0, err
	}
	if *version > maxVersion {
		return 0, fmt.Errorf("%s has schema version %d, and this dagc knows up to %d: %w", s.name, *version, maxVersion, ErrNewerSchema)
	}
	return *version, nil
}

// applyMigrationsAtomically applies the pending scripts in one transaction, on a database with transactional DDL.
func (s *Store) applyMigrationsAtomically(ctx context.Context, scripts []string, replacements []ddlReplacement) error {
	return s.Write(ctx, func(tx *Tx) error {
		if _, err := tx.conn.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS schema_versions (version INTEGER PRIMARY KEY)`); err != nil {
			return err
		}
		version, err := s.readSchemaVersion(ctx, len(scripts))
		if err != nil {
			return err
		}
		for i, script := range scripts[version:] {
			if _, err := tx.conn.ExecContext(ctx, translateDDL(script, replacements)); err != nil {
				return err
			}
			if _, err := tx.exec(`INSERT INTO schema_versions (version) VALUES (?)`, version+i+1); err != nil {
				return err
			}
		}
		return nil
	})
}
