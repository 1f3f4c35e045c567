package rpc

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"sync"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/service"
	"dagc/stdlib/timetable"
)

const (
	// PathPrefix precedes the name of a call in the path to which a client posts the call's input.
	PathPrefix = "/api/rpc/"
	// responseType is the media type of a sequence of frames. It tells a response from the error page of a proxy.
	responseType = "application/vnd.dagc.rpc+jsonl"

	// heartbeatInterval is shorter than the idle timeouts of common proxies.
	heartbeatInterval = 15 * time.Second
	// idleTimeout is the time that a client waits for a frame.
	idleTimeout = 4 * heartbeatInterval

	versionHint = "use the same version of dagc as the server"
)

// frame is one line of a response: an item, the end, or a heartbeat if no field is set. A response without an end is
// truncated.
type frame[Item any] struct {
	HasItem bool `json:"has_item"`
	Item    Item `json:"item"`
	IsEnd   bool `json:"is_end"`
	// Error is set at the end of a call that failed. Its Code is empty for an internal error.
	Error *errcode.Error `json:"error"`
}

type (
	plainRun service.Run
	plainDag service.Dag
)

// wireRun adds to the JSON form of a run the fields of its Record that the commands read.
type wireRun struct {
	Run      *plainRun
	ID       *int64
	Status   *engine.Status
	Timezone *string
}

func newWireRun(run *service.Run) *wireRun {
	return &wireRun{(*plainRun)(run), &run.Record.ID, &run.Record.Status, &run.Record.Timezone}
}

// wireDag adds LastTick to the JSON form of a dag.
type wireDag struct {
	Dag      *plainDag
	LastTick **timetable.Run
}

func newWireDag(dag *service.Dag) *wireDag { return &wireDag{(*plainDag)(dag), &dag.LastTick} }

// getWireOptions returns the JSON options under which a decoded value prints as the original does. A zero field is
// omitted, so a nil json.RawMessage stays nil and an older server receives only the filters that are in use.
var getWireOptions = sync.OnceValue(func() jsonv2.Options {
	return jsonv2.JoinOptions(
		json.DefaultOptionsV1(), jsonv2.OmitZeroStructFields(true), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false),
		jsonv2.WithMarshalers(jsonv2.JoinMarshalers(newMarshaler(newWireRun), newMarshaler(newWireDag))),
		jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(newUnmarshaler(newWireRun), newUnmarshaler(newWireDag))))
})

func newMarshaler[T, Wire any](newWire func(*T) *Wire) *jsonv2.Marshalers {
	return jsonv2.MarshalToFunc(func(encoder *jsontext.Encoder, value *T) error {
		return jsonv2.MarshalEncode(encoder, newWire(value))
	})
}

func newUnmarshaler[T, Wire any](newWire func(*T) *Wire) *jsonv2.Unmarshalers {
	return jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, value *T) error {
		return jsonv2.UnmarshalDecode(decoder, newWire(value))
	})
}
