package logarchive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"dagc/runtime/logs"
	"dagc/stdlib/s3"
)

const maxConcurrentUploads = 4

// IsArchived reports whether ArchiveRun has succeeded for that round of run.
func (s *Store) IsArchived(run string, round int) (bool, error) {
	entries, err := s.readManifest(getManifestKey(run))
	return slices.ContainsFunc(entries, func(entry manifestEntry) bool { return entry.Round == round }), err
}

// ArchiveRun moves the logs keys, whose tries have ended, to location. They belong to run, and location is unique to
// it. After a failure the logs are still in the primary store, and the call can be repeated.
func (s *Store) ArchiveRun(ctx context.Context, run string, round int, keys []logs.Key, location Location) error {
	client, err := s.connect(ctx, location.Conn)
	if err != nil {
		return err
	}
	defer client.Close()
	uploadedSizes := make([]int64, len(keys))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentUploads)
	for i, key := range keys {
		group.Go(func() (err error) {
			uploadedSizes[i], err = s.uploadLog(groupCtx, client, key, location.getObject(key))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	s.mu.Lock()
	err = s.appendEntry(getManifestKey(run), manifestEntry{location, round})
	s.mu.Unlock()
	if err != nil {
		return err
	}
	for i, key := range keys {
		if err := s.removeIfUnchanged(key, uploadedSizes[i]); err != nil {
			return err
		}
	}
	return nil
}

// uploadLog copies the log key from the primary store to object, unless it is empty, and returns its size.
func (s *Store) uploadLog(ctx context.Context, client *s3.Client, key logs.Key, object s3.URL) (int64, error) {
	log, err := s.Store.Open(key)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	if log.Size() == 0 {
		return 0, nil
	}
	upload := client.Create(ctx, object, s3.Metadata{Size: log.Size(), ContentType: "text/plain; charset=utf-8"})
	defer upload.Abort()
	if _, err = io.Copy(upload, log); err == nil {
		err = upload.Commit()
	}
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", object, err)
	}
	return log.Size(), nil
}

// removeIfUnchanged removes the log key from the primary store if it is not empty and still has expectedSize bytes.
func (s *Store) removeIfUnchanged(key logs.Key, expectedSize int64) error {
	if expectedSize == 0 {
		return nil
	}
	size, err := logs.GetSize(s.Store, key)
	if err != nil || size != expectedSize {
		return err
	}
	return s.Remove(key)
}

// DeleteRemovedRuns deletes the objects of the runs that RemoveRun has removed.
func (s *Store) DeleteRemovedRuns(ctx context.Context) error {
	queueSize, err := logs.GetSize(s.Store, deletionQueueKey)
	if err != nil || queueSize == 0 {
		return err
	}
	entries, err := s.readManifest(deletionQueueKey)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := s.deletePrefix(ctx, entry.Location); err != nil {
			return fmt.Errorf("cannot delete %s: %w", entry.Prefix, err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.removeIfUnchanged(deletionQueueKey, queueSize)
}

func (s *Store) deletePrefix(ctx context.Context, location Location) error {
	if location.Prefix.Key == "" {
		return errors.New("the manifest entry has no key prefix")
	}
	client, err := s.connect(ctx, location.Conn)
	if err != nil {
		return err
	}
	defer client.Close()
	for object, err := range client.List(ctx, location.Prefix, true) {
		if err != nil {
			return err
		}
		if err := client.Delete(ctx, s3.URL{Bucket: location.Prefix.Bucket, Key: object.Key}); err != nil {
			return err
		}
	}
	return nil
}
