package http

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// The bounds of the delay after a 429 that has no Retry-After header. The delay doubles each time.
const (
	minBackoff = time.Second
	maxBackoff = time.Minute
)

// send sends the request until the server no longer throttles it, and returns a 2xx response or an error.
func (c *call) send(ctx context.Context) (*http.Response, error) {
	remainingWait := c.try.Duration("rate_limit_timeout")
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		response, err := c.sendOnce(ctx)
		if err != nil {
			return nil, c.wrapTransportError(ctx, err)
		}
		fmt.Fprintf(c.try.Log, "%s: %s\n", c.displayName, response.Status)
		if response.StatusCode/100 == 2 {
			return response, nil
		}
		delay, isThrottled := getThrottleDelay(response, backoff)
		// After a redirect that changed the method, the server has already processed the original request.
		canResend := response.Request.Method == c.request.Method
		statusErr := c.buildStatusError(response)
		_ = response.Body.Close()
		// A sensor waits between pokes instead, without a slot.
		if !isThrottled || !canResend || c.try.IsSensor() {
			return nil, statusErr
		}
		if delay > remainingWait {
			return nil, fmt.Errorf("%w; a further wait of %s would exceed `rate_limit_timeout`", statusErr, delay.Round(time.Second))
		}
		remainingWait -= delay
		fmt.Fprintf(c.try.Log, "waiting %s for the rate limit\n", delay.Round(time.Second))
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *call) sendOnce(ctx context.Context) (*http.Response, error) {
	request := c.request.Clone(ctx)
	request.ContentLength = int64(len(c.body))
	if len(c.body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(c.body)), nil }
		request.Body = io.NopCloser(bytes.NewReader(c.body))
	}
	if err := c.authorize(request); err != nil {
		return nil, err
	}
	return c.client.Do(request)
}

// getThrottleDelay returns the delay that response requests, or else backoff, and whether it is a 429 or a 503 with a
// Retry-After header.
func getThrottleDelay(response *http.Response, backoff time.Duration) (_ time.Duration, isThrottled bool) {
	header := response.Header.Get("Retry-After")
	isThrottled = response.StatusCode == http.StatusTooManyRequests ||
		response.StatusCode == http.StatusServiceUnavailable && header != ""
	if delay := parseRetryAfter(header, time.Now()); delay > 0 {
		return delay, isThrottled
	}
	return backoff, isThrottled
}
