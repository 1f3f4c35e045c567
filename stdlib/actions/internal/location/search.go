package location

import (
	"context"
	"fmt"

	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// FindEntries returns the files or objects that match glob, sorted by path. An s3:// URL uses ConnKey.
func FindEntries(ctx context.Context, try *action.Try, glob Glob, options FindOptions) ([]Entry, error) {
	store, err := NewStore(try, string(glob), ConnKey.Name)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	entries, err := store.Find(ctx, glob, options)
	if err != nil {
		return nil, fmt.Errorf("cannot search %s: %w", glob, err)
	}
	return entries, nil
}

// FindPaths returns the path or URL of each result of FindEntries, as a list value.
func FindPaths(ctx context.Context, try *action.Try, glob Glob, options FindOptions) ([]value.Value, error) {
	entries, err := FindEntries(ctx, try, glob, options)
	if err != nil {
		return nil, err
	}
	paths := make([]value.Value, len(entries))
	for i, entry := range entries {
		paths[i] = entry.Path
	}
	return paths, nil
}
