// Package http is the action that makes an HTTP request, or one for each page of a list.
//
// An interpolation cannot change the URL's host or structure, a non-2xx response fails the try, and
// neither a redirect nor a next page takes credentials to another origin.
package http

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/value"
)

const (
	// excerptChars is the number of characters of an error response that the error message quotes.
	excerptChars = 500
	// maxRetryAfter caps the delay that a Retry-After header can request.
	maxRetryAfter = 24 * time.Hour
)

// Action returns the `http` action.
func Action() *action.Action {
	return &action.Action{
		Keys: []action.Key{
			{
				Name: "http", Type: ir.StringType, Form: action.URLTemplate, Required: true, Render: formatURL,
				Doc: "Requests a URL, and fails unless the response is 2xx. An interpolation is percent-encoded for its URL component; one at the very start " +
					"is the base URL. As a sensor it is ready on a 2xx reply.",
			},
			{
				Name: "method", Type: ir.EnumOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"),
				Doc: "The method. It is POST if `json` or `body` is set, and otherwise GET.",
			},
			{Name: "headers", Type: ir.MapOf(ir.AnyType), Form: action.Pairs, CheckPair: checkHeader, Doc: "Headers to send."},
			{
				Name: "query", Type: ir.MapOf(ir.AnyType),
				Doc: "Parameters to add to the URL. A list repeats its name, and nil leaves it out.",
			},
			{Name: "json", Type: ir.AnyType, Doc: "A value to send as a JSON body."},
			{
				Name: "body", Type: ir.AnyType,
				Doc: "Text to send as it is, or a record to send as a form.",
			},
			{
				Name: "conn", Type: ir.StringType, Form: action.Connection,
				Doc: "A connection that gives the base URL, the login and further headers.",
			},
			{
				Name: "save_to", Type: ir.StringType,
				Doc: "A file or an `s3://` URL to stream the body to, or the `items` as JSON Lines. It is written atomically, and its path is then the output.",
			},
			location.StoreConnKey,
			{
				Name: "items", Type: ir.ListOf(ir.AnyType), Form: action.Callback, ReplyType: replyType,
				Doc: "Selects the list in each page, as in `reply.body.data`, and enables paging. `reply` has `body`, `headers` and `page`.",
			},
			{
				Name: "next_page", Type: ir.AnyType, Form: action.Callback, ReplyType: replyType,
				Doc: "Computes the next page from `reply`: a URL, a record of parameters, or nil after the last. Without it the Link header is followed.",
			},
			{Name: "max_pages", Type: ir.IntType, Default: 1000, Doc: "The task fails if there are more pages than this."},
			{
				Name: "rate_limit_timeout", Type: ir.DurationType, Default: 10 * time.Minute,
				Doc: "How long one request may wait in total after a 429, or a 503 with Retry-After, without using a retry.",
			},
		},
		OutputDoc: "The response body: as text for a string, and otherwise read as JSON. With `items`, the items of all pages.",
		Check:     checkKeys,
		Run:       runTask,
		Simulate: func(try *action.Try, _ value.Value) error {
			_, err := renderURL(try.Template("http"))
			return errors.Join(err, validateSaveTo(try))
		},
	}
}

func runTask(ctx context.Context, try *action.Try) (value.Value, error) {
	if err := validateSaveTo(try); err != nil {
		return nil, err
	}
	c, err := newCall(ctx, try)
	if err != nil {
		return nil, err
	}
	defer c.closeIdleConnections()
	if try.Has("items") {
		return c.readItems(ctx)
	}
	response, err := c.send(ctx)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	output, err := readOutput(ctx, try, response)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.displayName, err)
	}
	return output, nil
}

func (c *call) wrapTransportError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // url.Error quotes the entire URL, which may contain a secret.
	}
	err = fmt.Errorf("%s: %w", c.displayName, err)
	// A sensor keeps polling an unavailable service, but a certificate error is permanent. A watcher reports both.
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); c.try.IsSensor() && !untrusted && !c.try.Task.IsWatcher() {
		return action.NotReady{Reason: err.Error()}
	}
	return err
}

func (c *call) buildStatusError(response *http.Response) error {
	message := fmt.Sprintf("%s: the reply was %s", c.displayName, response.Status)
	// Read more than excerptChars, so that a secret that spans the truncation point is still masked.
	var body []byte
	if decoded, err := decodeBody(response); err == nil {
		body, _ = io.ReadAll(io.LimitReader(decoded, 64<<10))
	}
	if text := []rune(strings.Join(strings.Fields(c.try.Mask(string(body))), " ")); len(text) > excerptChars {
		message += ": " + string(text[:excerptChars]) + "…"
	} else if len(text) > 0 {
		message += ": " + string(text)
	}
	failure := action.DetailedError{Err: errors.New(message), Details: ir.FailureDetails{HTTPStatus: response.StatusCode}}
	delay := parseRetryAfter(response.Header.Get("Retry-After"), c.try.Now)
	hasNoResult := response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusNotModified
	isWaiting := c.try.IsSensor() && (hasNoResult || !c.try.Task.IsWatcher())
	switch {
	case isWaiting && delay > 0:
		return action.NotReady{Reason: message, Until: time.Now().Add(delay)}
	case isWaiting:
		return action.NotReady{Reason: message}
	case delay > 0:
		return action.RetryAfter{Err: failure, Delay: delay}
	}
	return failure
}

func parseRetryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if retryTime, err := http.ParseTime(header); err == nil {
		return min(retryTime.Sub(now), maxRetryAfter)
	}
	return 0
}

func readOutput(ctx context.Context, try *action.Try, response *http.Response) (value.Value, error) {
	if try.Has("save_to") {
		return saveResponse(ctx, try, response)
	}
	if try.Output == nil {
		// Draining a short body allows the connection to be reused.
		_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
		return nil, nil
	}
	text, err := readText(response, "stream it to a file with `save_to`")
	if err != nil {
		return nil, err
	}
	return action.RawOutput(text), nil
}

// readText returns the decoded body of response. sizeHint ends the error for a body that is too large.
func readText(response *http.Response, sizeHint string) (string, error) {
	body, err := decodeBody(response)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	size, err := io.Copy(&text, io.LimitReader(body, ir.MaxOutputBytes+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the response body: %w", err)
	}
	if size > ir.MaxOutputBytes {
		return "", fmt.Errorf("the reply is over the limit of %d MiB on an output; %s", ir.MaxOutputBytes>>20, sizeHint)
	}
	return text.String(), nil
}
