package worker

import (
	"encoding/json"
	"fmt"

	"dagc/stdlib/action"
)

// NewStateEntry returns the entry for which FormatMasked returns value.
func NewStateEntry(key string, value json.RawMessage) (entry StateEntry, err error) {
	entry.Key = key
	entry.Value = value
	data := []byte(value)
	maxBytes := action.MaxCheckpointBytes
	switch key {
	case fileCheckpointKey:
		var text string
		if err := json.Unmarshal(value, &text); err != nil {
			return entry, fmt.Errorf("`%s` is the text of a file, so its value must be a string", key)
		}
		data = []byte(text)
		fallthrough
	case actionCheckpointKey:
		entry.Value, err = json.Marshal(data)
	default:
		maxBytes = MaxStateBytes - len(key)
	}
	if len(data) > maxBytes {
		return entry, fmt.Errorf("the value has %d bytes, and the limit is %d", len(data), maxBytes)
	}
	return entry, err
}
