package store

import (
	"context"
	"time"
)

// ImportError records why a file in the served directory failed to load.
type ImportError struct {
	ID   int64     `json:"id"`
	File string    `json:"file"`
	At   time.Time `json:"at"`
	// Report is the compiler's text, without colour.
	Report string `json:"report"`
}

// SetImportError records a file's error, or with an empty report that it has none.
func (tx *Tx) SetImportError(file, report string, now time.Time) error {
	_, err := tx.exec(`DELETE FROM import_errors WHERE file = ? AND report <> ?`, file, report)
	if err == nil && report != "" {
		_, err = tx.exec(`INSERT INTO import_errors (file, created_at, report) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, file, unixMicros{&now}, report)
	}
	return err
}

// ImportErrorFilter selects import errors. A zero field matches all.
type ImportErrorFilter struct {
	ID   int64
	File string
	Page
}

// ListImportErrors returns the errors that match, by file.
func (q Queries) ListImportErrors(ctx context.Context, f ImportErrorFilter) (Listing[ImportError], error) {
	var c whereBuilder
	c.addIf(f.ID != 0, "id = ?", f.ID)
	c.addIf(f.File != "", "file = ?", f.File)
	return q.queryListing(ctx, func(e *ImportError) []any { return []any{&e.ID, &e.File, unixMicros{&e.At}, &e.Report} },
		`id, file, created_at, report`, "import_errors", c, " ORDER BY file", f.Page)
}
