package store

import "context"

// Backup writes a consistent copy of the database to the empty file at path, without blocking writers.
func (s *Store) Backup(ctx context.Context, path string) error {
	return s.wrapError("back up", s.dialect.backup(ctx, s.db, path))
}
