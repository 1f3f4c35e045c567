package ir

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
)

// deterministicOptions encodes equal values to equal bytes. It allows invalid UTF-8, which a file name may
// contain.
var deterministicOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// Encode writes the program as indented JSON. Equal programs give equal bytes.
func Encode(w io.Writer, p *Program) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, deterministicOptions, jsontext.WithIndent("  ")), p)
}
