package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/minio/minio-go/v7"
)

// Metadata describes the content of an object.
type Metadata struct {
	// Size is the length in bytes. For an upload it is an estimate that selects the part size, and may be zero.
	Size                         int64
	ContentType, ContentEncoding string
	// Permissions contains the permission bits of a local file. It is zero for an object.
	Permissions fs.FileMode
}

// Download streams an object. If the connection breaks it resumes at the same offset, and fails if the object has
// been replaced.
type Download struct {
	Metadata
	ctx    context.Context
	client *Client
	object URL
	etag   string
	body   io.ReadCloser
	offset int64
	// resumeCount is the number of requests since the last byte was received.
	resumeCount int
}

// Open starts a download. The error matches fs.ErrNotExist if there is no such object.
func (c *Client) Open(ctx context.Context, object URL) (*Download, error) {
	body, info, header, err := c.core.GetObject(ctx, object.Bucket, object.Key, minio.GetObjectOptions{})
	if err != nil {
		return nil, wrapError(err)
	}
	metadata := Metadata{Size: info.Size, ContentType: info.ContentType, ContentEncoding: header.Get("Content-Encoding")}
	return &Download{Metadata: metadata, ctx: ctx, client: c, object: object, etag: info.ETag, body: body}, nil
}

func (d *Download) Read(p []byte) (int, error) {
	for {
		byteCount, err := d.body.Read(p)
		d.offset += int64(byteCount)
		if byteCount > 0 {
			d.resumeCount = 0
		}
		if err == nil || errors.Is(err, io.EOF) || d.ctx.Err() != nil || d.resumeCount == maxRequestAttempts {
			return byteCount, err
		}
		if err := d.resume(); err != nil {
			return byteCount, fmt.Errorf("cannot resume the download at byte %d: %w", d.offset, err)
		}
		if byteCount > 0 {
			return byteCount, nil
		}
	}
}

func (d *Download) resume() error {
	d.resumeCount++
	d.body.Close()
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	body, info, header, err := d.client.core.GetObject(d.ctx, d.object.Bucket, d.object.Key, options)
	switch {
	case err != nil:
		return wrapError(err)
	case info.ETag != d.etag:
		body.Close()
		return errors.New("the object was replaced")
	case header.Get("Content-Range") == "" && d.offset > 0:
		body.Close()
		return errors.New("the server ignored the Range header")
	}
	d.body = body
	return nil
}

// Close ends the download.
func (d *Download) Close() error { return d.body.Close() }

// ReadRange fills buffer, which must not be empty, with the bytes of object that start at offset.
func (c *Client) ReadRange(ctx context.Context, object URL, offset int64, buffer []byte) error {
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+int64(len(buffer))-1); err != nil {
		return err
	}
	body, _, _, err := c.core.GetObject(ctx, object.Bucket, object.Key, options)
	if err != nil {
		return wrapError(err)
	}
	defer body.Close()
	_, err = io.ReadFull(body, buffer)
	return err
}
