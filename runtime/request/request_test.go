package request_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"dagc/runtime/request"
)

// A process of another release sends these names, so none may change.
func TestReceive_DecodesEveryWireName(t *testing.T) {
	const wireNames = `Approve Backfill Cancel CancelBackfill Clean Clear DeleteDag DeletePool DeleteRun Deploy GetActivity
		GetHold GetReason GetRendering ImportPools Load Mark Pause PauseBackfill PostEvent ResetSchedule SetNote
		SetPool Trigger`
	var received []string
	dispatcher := request.DispatchFunc(func(_ context.Context, _ string, req request.Request) (any, error) {
		received = append(received, request.Kind(req))
		return &request.Done{}, nil
	})
	expected := strings.Fields(wireNames)
	for _, kind := range expected {
		request.Receive(t.Context(), dispatcher, request.Envelope{Kind: kind, Body: []byte("{}")})
	}
	if !slices.Equal(received, expected) {
		t.Errorf("dispatched kinds:\n  actual %v\nexpected %v", received, expected)
	}
}

func TestReceive_RejectsUnknownKind(t *testing.T) {
	response := request.Receive(t.Context(), nil, request.Envelope{Kind: "Future", Body: []byte("{}")})
	if !strings.Contains(response.Error, `unknown request kind "Future"`) {
		t.Errorf("response: %+v", response)
	}
}
