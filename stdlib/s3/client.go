// Package s3 reads, writes, lists and deletes objects through the S3 API.
//
// A client is configured by one of Airflow's `aws` connections, and otherwise by the AWS environment variables and
// files. Transfers stream in bounded memory. An upload is invisible until it is committed, and a download returns
// the bytes of one version of an object.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"dagc/stdlib/conn"
)

// Scheme is the prefix of an object's URL.
const Scheme = "s3://"

// MaxServerCopyBytes is the size of the largest object that Client.Copy accepts.
const MaxServerCopyBytes = 5 << 30

// maxRequestAttempts bounds the attempts of a request that fails with a network error or a transient status.
const maxRequestAttempts = 5

// URL identifies an object, or a key prefix. As in the AWS CLI, its key is not percent-encoded.
type URL struct{ Bucket, Key string }

// IsURL reports whether text starts with Scheme.
func IsURL(text string) bool { return strings.HasPrefix(text, Scheme) }

// ParseURL parses s3://BUCKET/KEY. The key may be empty.
func ParseURL(text string) (URL, error) {
	if !IsURL(text) {
		return URL{}, errors.New("the URL must have the form s3://BUCKET/KEY")
	}
	bucket, key, _ := strings.Cut(strings.TrimPrefix(text, Scheme), "/")
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return URL{}, fmt.Errorf("%q is not a valid bucket name: %w", bucket, err)
	}
	return URL{Bucket: bucket, Key: key}, nil
}

func (u URL) String() string { return Scheme + u.Bucket + "/" + u.Key }

// Client is a client of one endpoint. It is safe for concurrent use.
type Client struct {
	core      *minio.Core
	transport *http.Transport
}

// NewClient returns a client for connection, which may be nil. It makes no request. A relative path in the
// connection is resolved against baseDir.
func NewClient(connection *conn.Connection, baseDir string) (*Client, error) {
	config, err := loadConfig(connection)
	if err != nil {
		return nil, err
	}
	transport, err := config.newTransport(baseDir)
	if err != nil {
		return nil, err
	}
	signingCredentials, err := config.resolveCredentials()
	if err != nil {
		return nil, err
	}
	core, err := minio.NewCore(config.endpoint.Host, &minio.Options{
		Creds: signingCredentials, Secure: config.endpoint.Scheme == "https", Region: config.region,
		Transport: transport, BucketLookup: config.getBucketLookup(), MaxRetries: maxRequestAttempts,
	})
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint is not valid: %w", err)
	}
	// The AWS SDKs also default to the IPv4 hostnames, which VPC endpoints serve.
	core.SetS3EnableDualstack(false)
	return &Client{core: core, transport: transport}, nil
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Object is an entry of a listing.
type Object struct {
	Key  string
	Size int64
	ETag string
}

// List yields the objects whose keys start with prefix.Key, and requests each page when it is needed. Unless
// isRecursive is set, the keys with a slash after the prefix are grouped into entries that end at that slash.
func (c *Client) List(ctx context.Context, prefix URL, isRecursive bool) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		options := minio.ListObjectsOptions{Prefix: prefix.Key, Recursive: isRecursive, FetchOwner: new(false)}
		for info := range c.core.ListObjectsIter(ctx, prefix.Bucket, options) {
			if !yield(Object{Key: info.Key, Size: info.Size, ETag: info.ETag}, wrapError(info.Err)) || info.Err != nil {
				return
			}
		}
		// The iterator ends without an error when ctx is cancelled between pages.
		if ctx.Err() != nil {
			yield(Object{}, context.Cause(ctx))
		}
	}
}

// Stat describes an object. The error matches fs.ErrNotExist if there is no such object.
func (c *Client) Stat(ctx context.Context, object URL) (Object, error) {
	info, err := c.core.StatObject(ctx, object.Bucket, object.Key, minio.StatObjectOptions{})
	return Object{Key: object.Key, Size: info.Size, ETag: info.ETag}, wrapError(err)
}

// Copy copies an object and its metadata within the server, atomically.
func (c *Client) Copy(ctx context.Context, source, destination URL) error {
	_, err := c.core.Client.CopyObject(ctx,
		minio.CopyDestOptions{Bucket: destination.Bucket, Object: destination.Key},
		minio.CopySrcOptions{Bucket: source.Bucket, Object: source.Key})
	return wrapError(err)
}

// Delete deletes an object. It succeeds if the object does not exist.
func (c *Client) Delete(ctx context.Context, object URL) error {
	return wrapError(c.core.RemoveObject(ctx, object.Bucket, object.Key, minio.RemoveObjectOptions{}))
}

// responseError is an error response of the server.
type responseError struct{ response minio.ErrorResponse }

func (e responseError) Error() string {
	return strings.TrimSuffix(e.response.Error(), ".") + " (" + e.response.Code + ")"
}

func (e responseError) Is(target error) bool {
	return target == fs.ErrNotExist && e.response.Code == minio.NoSuchKey
}

// wrapError adds the S3 error code to an error response, and returns any other err unchanged.
func wrapError(err error) error {
	if response, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return responseError{response}
	}
	return err
}
