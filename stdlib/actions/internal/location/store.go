package location

import (
	"context"
	"io"

	"dagc/stdlib/action"
	"dagc/stdlib/s3"
)

// Store is the local file system or an object store. Each path is a local path or an s3:// URL, accordingly.
type Store interface {
	Open(ctx context.Context, path string) (io.ReadCloser, s3.Metadata, error)
	Create(ctx context.Context, path string, metadata s3.Metadata) (Writer, error)
	// Find returns the files or objects that match glob, sorted by path.
	Find(ctx context.Context, glob Glob, options FindOptions) ([]Entry, error)
	// Delete deletes a file or an object. It succeeds if there is none.
	Delete(ctx context.Context, path string) error
	Close()
}

// Entry is a file or an object.
type Entry struct {
	// Path is the entry's path or URL, and Name the part of it that follows the glob's base directory.
	Path, Name string
	// Size is the length of an object in bytes. It is zero for a local file.
	Size int64
	// Version is the ETag of an object. It is empty for a local file.
	Version string
}

// FindOptions configures Store.Find. An object store has neither directories nor links.
type FindOptions struct {
	IncludeDirectories bool
	// NoFollow stops a wildcard from descending into a symbolic link.
	NoFollow bool
}

// CopyWithinServer copies the object source to the URL destination without downloading it. It returns false,
// and does nothing, unless store is an object store that can copy an object of that size.
func CopyWithinServer(ctx context.Context, store Store, source Entry, destination string) (isCopied bool, err error) {
	objects, isObjectStore := store.(objectStore)
	if !isObjectStore || source.Size > s3.MaxServerCopyBytes {
		return false, nil
	}
	return true, objects.copyObject(ctx, source.Path, destination)
}

// NewStore returns the store that contains path. An s3:// URL uses the connection that connKey names.
func NewStore(try *action.Try, path, connKey string) (Store, error) {
	if !s3.IsURL(path) {
		return localStore{try}, nil
	}
	connection, err := try.Conn(connKey)
	if err != nil {
		return nil, err
	}
	client, err := s3.NewClient(connection, try.Dir)
	if err != nil {
		return nil, err
	}
	return objectStore{client}, nil
}
