package request

import (
	"context"
	"encoding/json"
	"fmt"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
)

// Envelope is the wire form of a request. It may contain secret params.
type Envelope struct {
	Kind  string          `json:"kind"`
	Actor auth.Actor      `json:"actor"`
	Body  json.RawMessage `json:"body"`
}

// Response is the wire form of the result of an Envelope. Exactly one field is set.
type Response struct {
	Reply        json.RawMessage `json:"reply,omitempty"`
	RequestError *errcode.Error  `json:"refusal,omitempty"`
	Error        string          `json:"error,omitempty"`
}

// Transport is a Dispatcher that sends each request to Receive in another process.
type Transport func(context.Context, Envelope) (Response, error)

// Dispatch implements Dispatcher.
func (send Transport) Dispatch(ctx context.Context, actor string, req Request) (any, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return nil, errcode.Invalid("", "%v", err)
	}
	response, err := send(ctx, Envelope{Kind(req), Actor(ctx, actor), body})
	switch {
	case err != nil:
		return nil, err
	case response.RequestError != nil:
		return nil, response.RequestError
	case response.Error != "":
		return nil, fmt.Errorf("the server failed: %s", response.Error)
	}
	reply := req.newReply()
	return reply, json.Unmarshal(response.Reply, reply)
}

// Receive decodes the request that a Transport has sent, and dispatches it to d.
func Receive(ctx context.Context, d Dispatcher, e Envelope) Response {
	var reply any
	req, err := e.decodeRequest()
	if err == nil {
		reply, err = d.Dispatch(auth.WithActor(ctx, e.Actor), e.Actor.Name, req)
	}
	var response Response
	if err == nil {
		response.Reply, err = json.Marshal(reply)
	}
	response.RequestError = errcode.AsError(err)
	if err != nil && response.RequestError == nil {
		response.Error = err.Error()
	}
	return response
}

func (e Envelope) decodeRequest() (Request, error) {
	decode := decoders[e.Kind]
	if decode == nil {
		return nil, fmt.Errorf("unknown request kind %q; restart the server with this version of dagc", e.Kind)
	}
	return decode(e.Body)
}
