package python

import (
	"encoding/json"

	"dagc/stdlib/value"
)

// GetConversionSource returns Python source for other actions that exchange values with Python. It defines
// unpack(packed), which decodes an entry of EncodeArguments, and reply(value, type), which encodes an output.
func GetConversionSource() string { return encodeCode + "\n" + contextCode }

// EncodeArguments encodes arguments as a JSON object, preserving their times and durations.
func EncodeArguments(arguments map[string]value.Value) (json.RawMessage, error) {
	encoded, err := encodeValues(arguments)
	if err != nil {
		return nil, err
	}
	return json.Marshal(encoded)
}
