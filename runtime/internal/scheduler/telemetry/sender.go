package telemetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	defaultRequestTimeout = 10 * time.Second
	// maxRetryDuration is how long one body is retried.
	maxRetryDuration = 30 * time.Second
	maxResponseBytes = 64 << 10
)

// retryableStatuses contains the statuses that the OTLP specification lists as retryable.
var retryableStatuses = []int{
	http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// sender posts request bodies to one endpoint. Only one goroutine may call send.
type sender struct {
	endpoint *url.URL
	header   http.Header
	client   *http.Client
	log      *slog.Logger

	// requestCtx bounds requests, and retryCtx the waits between them. beginShutdown ends both.
	requestCtx, retryCtx          context.Context
	cancelRequests, cancelRetries context.CancelFunc
	// idleTimer is nil before beginShutdown.
	idleTimer atomic.Pointer[time.Timer]
	isFailing bool
}

// newSender returns a sender to endpoint, which is the value of variableName.
func newSender(variableName, endpoint, contentType string, log *slog.Logger) (*sender, error) {
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		// The value may contain credentials, so the error does not quote it.
		return nil, fmt.Errorf("%s must be an http:// or https:// URL", variableName)
	}
	s := &sender{endpoint: parsed, header: http.Header{"Content-Type": {contentType}}, log: log.With("host", parsed.Host)}
	s.client = &http.Client{
		Timeout: defaultRequestTimeout,
		// A redirect would pass API keys in custom headers to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	s.requestCtx, s.cancelRequests = context.WithCancel(context.Background())
	s.retryCtx, s.cancelRetries = context.WithCancel(context.Background())
	return s, nil
}

// send posts body, and discards it if that still fails after the retries.
func (s *sender) send(body []byte) {
	var err error
	_, _ = backoff.Retry(s.retryCtx, func() (struct{}, error) { // err is the cause, even if retryCtx ends the retries.
		err = s.post(body)
		s.logTransition(err)
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(maxRetryDuration))
	if timer := s.idleTimer.Load(); timer != nil && err == nil {
		timer.Reset(closeIdleTimeout)
	}
}

func (s *sender) post(body []byte) error {
	request, err := http.NewRequestWithContext(s.requestCtx, http.MethodPost, s.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(err)
	}
	request.Header = s.header.Clone()
	response, err := s.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // The *url.Error quotes the URL, whose query may contain an API key.
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxResponseBytes) // This only lets the connection be reused.
	if response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	err = fmt.Errorf("the response status is %s", response.Status)
	if !slices.Contains(retryableStatuses, response.StatusCode) {
		return backoff.Permanent(err)
	}
	if seconds, parseErr := strconv.Atoi(response.Header.Get("Retry-After")); parseErr == nil && seconds > 0 {
		return backoff.RetryAfter(time.Duration(seconds)*time.Second, err)
	}
	return err
}

// logTransition logs the first failure of a sequence, and the success that ends it.
func (s *sender) logTransition(err error) {
	if err != nil && !s.isFailing {
		s.log.Warn("telemetry export failed", "error", err)
	} else if err == nil && s.isFailing {
		s.log.Info("telemetry export recovered")
	}
	s.isFailing = err != nil
}

// beginShutdown disables retries. Requests are cancelled when ctx ends, or after closeIdleTimeout without a success.
func (s *sender) beginShutdown(ctx context.Context) {
	s.cancelRetries()
	s.idleTimer.Store(time.AfterFunc(closeIdleTimeout, s.cancelRequests))
	context.AfterFunc(ctx, s.cancelRequests)
}
