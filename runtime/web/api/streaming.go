package api

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"io"

	"github.com/danielgtaylor/huma/v2"
)

// streamingJSONFormat is huma's JSON format, except that it writes a reply as it encodes it.
var streamingJSONFormat = huma.Format{
	Marshal: func(w io.Writer, reply any) error {
		return jsonv2.MarshalEncode(jsontext.NewEncoder(w, json.DefaultOptionsV1(), jsontext.EscapeForHTML(false)), reply)
	},
	Unmarshal: huma.DefaultJSONFormat.Unmarshal,
}

// lazyObject is an object that is loaded when it is encoded, so that a list holds only one in memory at a time.
type lazyObject func() (rawObject, error)

func (lazyObject) Schema(registry huma.Registry) *huma.Schema { return rawObject(nil).Schema(registry) }

func (load lazyObject) MarshalJSON() ([]byte, error) {
	loaded, err := load()
	if err != nil {
		return nil, err
	}
	return loaded.MarshalJSON()
}
