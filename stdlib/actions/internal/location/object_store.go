package location

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"dagc/stdlib/s3"
)

type objectStore struct{ client *s3.Client }

func (s objectStore) Open(ctx context.Context, path string) (io.ReadCloser, s3.Metadata, error) {
	object, err := s3.ParseURL(path)
	if err != nil {
		return nil, s3.Metadata{}, err
	}
	download, err := s.client.Open(ctx, object)
	if err != nil {
		return nil, s3.Metadata{}, err
	}
	return download, download.Metadata, nil
}

func (s objectStore) Create(ctx context.Context, path string, metadata s3.Metadata) (Writer, error) {
	object, err := s3.ParseURL(path)
	if err != nil {
		return nil, err
	}
	return s.client.Create(ctx, object, metadata), nil
}

func (s objectStore) Find(ctx context.Context, glob Glob, _ FindOptions) ([]Entry, error) {
	if err := glob.ValidateFileGlob(); err != nil {
		return nil, err
	}
	prefixText, _ := glob.Split()
	prefix, err := s3.ParseURL(prefixText)
	if err != nil {
		return nil, err
	}
	baseDir := glob.GetBaseDir()
	if !glob.HasWildcard() {
		object, err := s.client.Stat(ctx, prefix)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return []Entry{{Path: prefixText, Name: strings.TrimPrefix(prefixText, baseDir), Size: object.Size, Version: object.ETag}}, err
	}
	pattern := glob.getRelativePattern()
	isRecursive := strings.Contains(pattern, "/") || strings.Contains(pattern, "**")
	var entries []Entry
	for object, err := range s.client.List(ctx, prefix, isRecursive) {
		if err != nil {
			return nil, err
		}
		path := s3.URL{Bucket: prefix.Bucket, Key: object.Key}.String()
		name := strings.TrimPrefix(path, baseDir)
		// A key that ends with a slash is a directory marker or a group of keys.
		if !strings.HasSuffix(path, "/") && matchKey(pattern, name) {
			entries = append(entries, Entry{Path: path, Name: name, Size: object.Size, Version: object.ETag})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, nil
}

func (s objectStore) copyObject(ctx context.Context, sourcePath, destinationPath string) error {
	source, sourceErr := s3.ParseURL(sourcePath)
	destination, destinationErr := s3.ParseURL(destinationPath)
	if err := errors.Join(sourceErr, destinationErr); err != nil {
		return err
	}
	return s.client.Copy(ctx, source, destination)
}

func (s objectStore) Delete(ctx context.Context, path string) error {
	object, err := s3.ParseURL(path)
	if err != nil {
		return err
	}
	return s.client.Delete(ctx, object)
}

func (s objectStore) Close() { s.client.Close() }
