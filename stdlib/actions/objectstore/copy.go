package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/s3"
	"dagc/stdlib/value"
)

const maxConcurrentCopies = 8

// Copy returns the `copy` action.
func Copy() *action.Action {
	return &action.Action{
		Keys: []action.Key{
			{
				Name: "copy", Type: ir.StringType, Form: action.URLTemplate, Required: true,
				Doc: "Copies the local files or `s3://` objects that match a glob, each atomically, and fails if there is none. " +
					"An interpolation matches only itself.",
			},
			{
				Name: "to", Type: ir.StringType, Required: true,
				Doc: "The destination, a local path or an `s3://` URL. It is a directory if it ends with `/` or if the glob has a wildcard.",
			},
			location.ConnKey,
			{
				Name: "to_conn", Type: ir.StringType, Form: action.Connection,
				Doc: "The `aws` connection for `to`, if it differs from `conn`.",
			},
		},
		Output:    ir.ListOf(ir.StringType),
		OutputDoc: "The paths or URLs written, sorted.",
		Check: func(use action.CallSite) []action.Problem {
			return slices.Concat(checkFileGlob(use, "copy"), use.CheckConn("to_conn"),
				location.CheckConstant(use.Keys["to"], validateDestination))
		},
		Run: runCopy,
		Simulate: func(try *action.Try, _ value.Value) error {
			_, err := renderCopyGlob(try)
			return err
		},
	}
}

func validateDestination(destination string) error {
	if s3.IsURL(destination) && strings.Contains(strings.TrimPrefix(destination, s3.Scheme), "//") {
		return fmt.Errorf("%s has an empty path segment", destination)
	}
	return location.ValidatePrefix(destination)
}

// renderCopyGlob returns the source glob, after it has validated both the source and the destination.
func renderCopyGlob(try *action.Try) (location.Glob, error) {
	glob, err := location.RenderGlob(try.Template("copy"))
	if err != nil {
		return "", err
	}
	if err := validateDestination(try.String("to")); err != nil {
		return "", fmt.Errorf("`to` is not valid: %w", err)
	}
	return glob, glob.ValidateFileGlob()
}

// transfer is the copy of one file or object.
type transfer struct {
	source      location.Entry
	destination string
}

// copier executes the transfers of one try.
type copier struct {
	source, destination location.Store
	// isSameServer is set if both stores are object stores with the same connection.
	isSameServer bool
	// bufferBytes bounds the total of the upload buffers.
	bufferBytes *semaphore.Weighted
	logger      *log.Logger
}

func runCopy(ctx context.Context, try *action.Try) (value.Value, error) {
	glob, err := renderCopyGlob(try)
	if err != nil {
		return nil, err
	}
	destinationConnKey := location.ConnKey.Name
	if try.Has("to_conn") {
		destinationConnKey = "to_conn"
	}
	c := &copier{
		isSameServer: s3.IsURL(try.String("to")) && try.String(destinationConnKey) == try.String(location.ConnKey.Name),
		bufferBytes:  semaphore.NewWeighted(s3.UploadBufferBytes), logger: log.New(try.Log, "", 0),
	}
	if c.source, err = location.NewStore(try, string(glob), location.ConnKey.Name); err != nil {
		return nil, err
	}
	defer c.source.Close()
	if c.destination, err = location.NewStore(try, try.String("to"), destinationConnKey); err != nil {
		return nil, err
	}
	defer c.destination.Close()
	entries, err := c.source.Find(ctx, glob, location.FindOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot search %s: %w", glob, err)
	}
	transfers, err := planTransfers(try, glob, entries)
	if err != nil {
		return nil, err
	}
	var destinations []value.Value
	for _, t := range transfers {
		if c.isSelfCopy(try, t) {
			return nil, fmt.Errorf("nothing was copied: %s and its destination %s are the same file", t.source.Path, t.destination)
		}
		destinations = append(destinations, t.destination)
	}
	if err := try.CheckOutput(destinations); err != nil {
		return nil, err
	}
	return destinations, runConcurrently(ctx, maxConcurrentCopies, transfers, func(ctx context.Context, t transfer) error {
		if err := c.copyEntry(ctx, t); err != nil {
			return fmt.Errorf("cannot copy %s to %s: %w", t.source.Path, t.destination, err)
		}
		c.logger.Printf("copied %s to %s", t.source.Path, t.destination)
		return nil
	})
}

// planTransfers assigns a destination to each of entries, which match glob.
func planTransfers(try *action.Try, glob location.Glob, entries []location.Entry) ([]transfer, error) {
	if len(entries) == 0 {
		if err := rejectLocalDirectory(try, glob); err != nil {
			return nil, fmt.Errorf("nothing was copied: %w", err)
		}
		return nil, fmt.Errorf("no file matches %s", glob)
	}
	destination := try.String("to")
	isLocal := !s3.IsURL(destination)
	isDirectory := glob.HasWildcard() || location.Validate(destination) != nil
	if info, err := os.Stat(try.Path(destination)); isLocal && err == nil && info.IsDir() {
		isDirectory = true
	}
	if !isDirectory {
		return []transfer{{entries[0], destination}}, nil
	}
	var transfers []transfer
	for _, entry := range entries {
		// A key may contain .. or an empty segment, which would escape the directory or collide with another key.
		if isLocal && (!filepath.IsLocal(entry.Name) || path.Clean(entry.Name) != entry.Name) {
			return nil, errors.New("nothing was copied: the key of " + entry.Path + " is not a valid local path")
		}
		transfers = append(transfers, transfer{entry, strings.TrimSuffix(destination, "/") + "/" + entry.Name})
	}
	return transfers, nil
}

// isSelfCopy reports whether the destination of t is its source, so that deleting the source would leave no copy.
func (c *copier) isSelfCopy(try *action.Try, t transfer) bool {
	if s3.IsURL(t.source.Path) || s3.IsURL(t.destination) {
		return c.isSameServer && t.source.Path == t.destination
	}
	source, sourceErr := os.Lstat(try.Path(t.source.Path))
	destination, destinationErr := os.Lstat(try.Path(t.destination))
	return sourceErr == nil && destinationErr == nil && os.SameFile(source, destination)
}

func (c *copier) copyEntry(ctx context.Context, t transfer) error {
	if c.isSameServer {
		if isCopied, err := location.CopyWithinServer(ctx, c.source, t.source, t.destination); isCopied {
			return err
		}
	}
	reader, metadata, err := c.source.Open(ctx, t.source.Path)
	if err != nil {
		return err
	}
	defer reader.Close()
	if s3.IsURL(t.destination) {
		reservedBytes := min(max(metadata.Size, 0), s3.UploadBufferBytes)
		if err := c.bufferBytes.Acquire(ctx, reservedBytes); err != nil {
			return err
		}
		defer c.bufferBytes.Release(reservedBytes)
	}
	writer, err := c.destination.Create(ctx, t.destination, metadata)
	if err != nil {
		return err
	}
	defer writer.Abort()
	if _, err := io.Copy(writer, reader); err != nil {
		return err
	}
	return writer.Commit()
}
