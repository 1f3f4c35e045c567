package cli

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// printJSON writes what a command's --json asks for. It writes as it encodes, so its memory
// does not grow with a jsonStream in result, nor with the indented size of a json.RawMessage.
func printJSON(cmd *cobra.Command, result any) error {
	err := jsonv2.MarshalWrite(cmd.OutOrStdout(), result,
		json.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.WithIndent("  "),
		jsonv2.WithMarshalers(jsonv2.MarshalToFunc(copyJSONTokens)))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout())
	return err
}

func copyJSONTokens(encoder *jsontext.Encoder, message *json.RawMessage) error {
	if len(*message) == 0 {
		return encoder.WriteToken(jsontext.Null)
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(*message), json.DefaultOptionsV1())
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := encoder.WriteToken(token); err != nil {
			return err
		}
	}
}

// limitMemoryForStreaming sets Go's soft memory limit for a command that streams outputs. Without it the heap
// would grow to a multiple of the largest output before each collection.
func limitMemoryForStreaming() { debug.SetMemoryLimit(44 << 20) }

// jsonStream is a JSON array whose elements are read while it is encoded.
type jsonStream[T any] iter.Seq2[T, error]

// MarshalJSONTo implements jsonv2.MarshalerTo.
func (s jsonStream[T]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	limitMemoryForStreaming()
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for element, err := range s {
		if err != nil {
			return err
		}
		if err := jsonv2.MarshalEncode(encoder, &element); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndArray)
}
