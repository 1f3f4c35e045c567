package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
)

// remoteRequests lists the requests that a token may send. The others, such as Load and DeliverWebhook, rely on
// checks that their sender in the server has made.
var remoteRequests = []request.Request{
	request.Trigger{}, request.Cancel{}, request.Clear{}, request.Mark{}, request.SetNote{}, request.DeleteRun{}, request.Approve{},
	request.Pause{}, request.DeleteDag{}, request.ResetSchedule{},
	request.Backfill{}, request.PauseBackfill{}, request.CancelBackfill{},
	request.PostEvent{}, request.Rebuild{}, request.PauseRebuild{}, request.CancelRebuild{},
	request.SetPool{}, request.ImportPools{}, request.DeletePool{},
	request.GetActivity{},
}

// encodedRequest is a request.Envelope without an actor.
type encodedRequest struct {
	Kind string
	Body json.RawMessage
}

var dispatchRequest = defineProcedure("Dispatch", func(ctx context.Context, svc *service.Service, in encodedRequest) (json.RawMessage, error) {
	if !slices.ContainsFunc(remoteRequests, func(req request.Request) bool { return request.Kind(req) == in.Kind }) {
		return nil, errcode.New(errcode.ErrInvalid, "the server does not accept the request %q from a remote client", in.Kind)
	}
	response := request.Receive(ctx, svc, request.Envelope{Kind: in.Kind, Actor: auth.ActorFromContext(ctx), Body: in.Body})
	switch {
	case response.RequestError != nil:
		return nil, response.RequestError
	case response.Error != "":
		return nil, errors.New(response.Error)
	default:
		return response.Reply, nil
	}
})
