package s3

import (
	"context"

	"github.com/minio/minio-go/v7"
)

// CheckCredentials returns an error unless the endpoint responds and recognizes the client's credentials.
func (c *Client) CheckCredentials(ctx context.Context) error {
	_, err := c.core.ListBuckets(ctx)
	if minio.ToErrorResponse(err).Code == minio.AccessDenied {
		return nil // The credentials are valid, and limited to some buckets.
	}
	return wrapError(err)
}
