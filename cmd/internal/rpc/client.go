package rpc

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/web"
)

// Client makes calls on a service of this process, or on a server. It is safe for concurrent use.
type Client struct {
	// Exactly one field is set.
	local    *service.Service
	endpoint *Endpoint
}

// NewLocalClient returns a client of svc, which acts as the actor of each call's context.
func NewLocalClient(svc *service.Service) *Client { return &Client{local: svc} }

// NewRemoteClient returns a client that acts as the user of the endpoint's token.
func NewRemoteClient(endpoint *Endpoint) *Client { return &Client{endpoint: endpoint} }

// IsRemote reports whether the calls go to a server.
func (c *Client) IsRemote() bool { return c.endpoint != nil }

// Call returns the result of procedure for in.
func (c *Client) Call[In, Out any](ctx context.Context, procedure Procedure[In, Out], in In) (out Out, _ error) {
	err := c.receiveItems(ctx, procedure.stream, in, func(item Out) error {
		out = item
		return nil
	})
	return out, err
}

var errIterationStopped = errors.New("the iteration was stopped")

// ReadStream yields the items of stream for in as they arrive. An error is the last element.
func (c *Client) ReadStream[In, Item any](ctx context.Context, stream Stream[In, Item], in In) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		isStopped := false
		err := c.receiveItems(ctx, stream, in, func(item Item) error {
			if isStopped = isStopped || !yield(item, nil); isStopped {
				return errIterationStopped
			}
			return nil
		})
		if err != nil && !isStopped {
			yield(*new(Item), err)
		}
	}
}

// Dispatch implements request.Dispatcher. A server ignores actor.
func (c *Client) Dispatch(ctx context.Context, actor string, req request.Request) (any, error) {
	if !c.IsRemote() {
		return c.local.Dispatch(ctx, actor, req)
	}
	return request.Transport(func(ctx context.Context, envelope request.Envelope) (request.Response, error) {
		reply, err := c.Call(ctx, dispatchRequest, encodedRequest{envelope.Kind, envelope.Body})
		return request.Response{Reply: reply}, err
	}).Dispatch(ctx, actor, req)
}

func (c *Client) receiveItems[In, Item any](ctx context.Context, stream Stream[In, Item], in In, receive func(Item) error) error {
	if !c.IsRemote() {
		return stream.handle(ctx, c.local, in, receive)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idleTimer := time.AfterFunc(idleTimeout, func() { cancel(fmt.Errorf("it has sent nothing for %s", idleTimeout)) })
	defer idleTimer.Stop()
	body, err := c.postInput(ctx, stream.name, &in)
	if err != nil {
		return err
	}
	defer body.Close()
	for decoder := jsontext.NewDecoder(body, getWireOptions()); ; {
		var next frame[Item]
		idleTimer.Reset(idleTimeout)
		err := jsonv2.UnmarshalDecode(decoder, &next)
		idleTimer.Stop() // receive may block, as on a pipe to a pager.
		switch {
		case err != nil:
			return fmt.Errorf("the response of %s is incomplete: %w", c.endpoint.Host(), cmp.Or(context.Cause(ctx), err))
		case next.Error != nil:
			return next.Error
		case next.IsEnd:
			return nil
		case next.HasItem:
			if err := receive(next.Item); err != nil {
				return err
			}
		}
	}
}

// postInput starts the call called name, and returns its frames.
func (c *Client) postInput(ctx context.Context, name string, in any) (io.ReadCloser, error) {
	input, err := jsonv2.Marshal(in, getWireOptions(), jsontext.AllowInvalidUTF8(false))
	if err != nil {
		return nil, errcode.New(errcode.ErrInvalid, "the input cannot be sent as UTF-8 JSON: %v", err)
	} else if len(input) > web.MaxBodyBytes {
		return nil, errInputTooLarge
	}
	response, err := c.endpoint.Post(ctx, PathPrefix+name, nil, http.Header{"Content-Type": {"application/json"}}, input)
	if err != nil {
		return nil, err
	}
	if response.Header.Get("Content-Type") != responseType {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s responded with %s, and not as a server of dagc 0.2 or later; check the URL", c.endpoint.Host(), response.Status)
	}
	return response.Body, nil
}
