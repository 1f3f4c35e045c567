package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"mime"
	"path"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	minPartBytes = 8 << 20
	// maxPartCount is the S3 limit on the parts of an upload.
	maxPartCount = 10_000
	// UploadBufferBytes bounds the part buffers of an upload, except that it may always have two.
	UploadBufferBytes = 40 << 20
	abortTimeout      = 5 * time.Second
)

// Upload streams an object. Content that fits one part is sent by Commit in one request; otherwise the parts are
// sent concurrently as they fill. The server verifies the MD5 of each request.
type Upload struct {
	ctx       context.Context
	cancel    context.CancelCauseFunc
	client    *Client
	object    URL
	options   minio.PutObjectOptions
	partBytes int
	buffer    []byte
	// freeBuffers holds the buffers that no request uses. One that has not been allocated yet is nil.
	freeBuffers chan []byte
	requests    sync.WaitGroup
	// uploadID is empty unless a multipart upload is in progress.
	uploadID string
	parts    []*minio.CompletePart
}

// Create starts an upload, which the caller must end with Abort, even after Commit.
func (c *Client) Create(ctx context.Context, object URL, metadata Metadata) *Upload {
	partBytes := max(minPartBytes, int(metadata.Size/maxPartCount)+1)
	upload := &Upload{
		client: c, object: object, partBytes: partBytes,
		buffer:      make([]byte, 0, min(int64(partBytes), max(metadata.Size, 0))),
		freeBuffers: make(chan []byte, max(2, UploadBufferBytes/partBytes)),
		options: minio.PutObjectOptions{
			ContentType:     cmp.Or(metadata.ContentType, mime.TypeByExtension(path.Ext(object.Key))),
			ContentEncoding: metadata.ContentEncoding, DisableContentSha256: true,
		},
	}
	upload.ctx, upload.cancel = context.WithCancelCause(ctx)
	for range cap(upload.freeBuffers) - 1 {
		upload.freeBuffers <- nil
	}
	return upload
}

func (u *Upload) Write(p []byte) (writtenCount int, err error) {
	for writtenCount < len(p) && u.ctx.Err() == nil {
		if len(u.buffer) == u.partBytes {
			u.sendPart()
			if u.ctx.Err() == nil {
				u.acquireBuffer()
			}
			continue
		}
		chunk := p[writtenCount:min(len(p), writtenCount+u.partBytes-len(u.buffer))]
		u.buffer = append(u.buffer, chunk...)
		writtenCount += len(chunk)
	}
	return writtenCount, context.Cause(u.ctx)
}

func (u *Upload) acquireBuffer() {
	u.buffer = <-u.freeBuffers
	if u.buffer == nil {
		u.buffer = make([]byte, 0, u.partBytes)
	}
}

// sendPart starts a request that sends u.buffer. A failure cancels u.ctx, with the error as its cause.
func (u *Upload) sendPart() {
	if len(u.parts) == maxPartCount {
		u.cancel(fmt.Errorf("the object is over the limit of %d GiB on a stream", u.partBytes*maxPartCount>>30))
		return
	}
	if u.uploadID == "" {
		uploadID, err := u.client.core.NewMultipartUpload(u.ctx, u.object.Bucket, u.object.Key, u.options)
		if err != nil {
			u.cancel(wrapError(err))
			return
		}
		u.uploadID = uploadID
	}
	content := u.buffer
	part := &minio.CompletePart{PartNumber: len(u.parts) + 1}
	u.parts = append(u.parts, part)
	u.requests.Go(func() {
		result, err := u.client.core.PutObjectPart(u.ctx, u.object.Bucket, u.object.Key, u.uploadID, part.PartNumber,
			bytes.NewReader(content), int64(len(content)),
			minio.PutObjectPartOptions{Md5Base64: computeMD5(content), DisableContentSha256: true})
		if err != nil {
			u.cancel(wrapError(err))
		}
		part.ETag = result.ETag
		u.freeBuffers <- content[:0]
	})
}

// Commit makes the object visible, and replaces any object with the same key.
func (u *Upload) Commit() error {
	if u.ctx.Err() != nil {
		return context.Cause(u.ctx)
	}
	if u.uploadID == "" {
		_, err := u.client.core.PutObject(u.ctx, u.object.Bucket, u.object.Key,
			bytes.NewReader(u.buffer), int64(len(u.buffer)), computeMD5(u.buffer), "", u.options)
		return wrapError(err)
	}
	u.sendPart()
	u.requests.Wait()
	if u.ctx.Err() != nil {
		return context.Cause(u.ctx)
	}
	var parts []minio.CompletePart
	for _, part := range u.parts {
		parts = append(parts, *part)
	}
	_, err := u.client.core.CompleteMultipartUpload(u.ctx, u.object.Bucket, u.object.Key, u.uploadID, parts, minio.PutObjectOptions{})
	if err == nil {
		u.uploadID = ""
	}
	return wrapError(err)
}

// Abort releases the upload and, unless it was committed, deletes the parts that were sent.
func (u *Upload) Abort() {
	u.cancel(nil)
	u.requests.Wait()
	if u.uploadID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
	defer cancel()
	// If this fails, the parts remain invisible until the bucket's lifecycle rule deletes them.
	_ = u.client.core.AbortMultipartUpload(ctx, u.object.Bucket, u.object.Key, u.uploadID)
	u.uploadID = ""
}

func computeMD5(content []byte) string {
	digest := md5.Sum(content)
	return base64.StdEncoding.EncodeToString(digest[:])
}
