package service

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/logs"
	"dagc/runtime/store"
)

// CopyTo atomically copies the state directory's database and logs into the empty server database at url, and
// returns the number of rows. The source is not modified.
func (d Database) CopyTo(ctx context.Context, url string) (rowCount int, err error) {
	if err := auth.Authorize(ctx, auth.ExportDatabase); err != nil {
		return 0, err
	}
	if activity, err := d.svc.GetActivity(ctx); err != nil {
		return 0, err
	} else if !activity.Since.IsZero() {
		return 0, errcode.New(errcode.ErrConflict, "a server is using %s, and its later writes would be missing from the copy; stop it first", d.svc.home.Dir)
	}
	target, err := store.OpenURL(ctx, url)
	if err != nil {
		return 0, err
	}
	defer target.Close()
	return d.svc.store.CopyTo(ctx, target, func(source store.Queries, tx *store.Tx) error { return d.copyLogs(ctx, source, tx) })
}

func (d Database) copyLogs(ctx context.Context, source store.Queries, tx *store.Tx) error {
	runs, err := source.ListRuns(ctx, store.RunFilter{})
	if err != nil {
		return err
	}
	for i := range runs {
		keys, err := listLogKeys(ctx, source, &runs[i])
		if err != nil {
			return err
		}
		for _, key := range keys {
			if _, err := logs.Copy(txLogWriter{tx, key}, d.svc.logs, key, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// txLogWriter is an io.Writer that appends to the log key within tx.
type txLogWriter struct {
	tx  *store.Tx
	key logs.Key
}

func (l txLogWriter) Write(p []byte) (int, error) { return len(p), l.tx.AppendLog(l.key, p) }
