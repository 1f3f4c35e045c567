package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// taggedValue is a value whose JSON encodes its kind without a declared type. A kind that JSON lacks is an
// object with one of the tags below as its key. A map key that starts with $ is escaped with a second $.
type taggedValue struct{ value value.Value }

const timeTag, durationTag, codeTag = "$time", "$duration", "$code"

func (e taggedValue) MarshalJSON() ([]byte, error) { return json.Marshal(encodeTagged(e.value)) }

func (e *taggedValue) UnmarshalJSON(data []byte) (err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err = decoder.Decode(&e.value); err == nil {
		e.value, err = decodeTagged(e.value)
	}
	return err
}

func encodeTagged(v value.Value) value.Value {
	switch v := v.(type) {
	case nil, bool, int, string:
		return v
	case float64:
		return json.Number(strconv.FormatFloat(v, 'e', -1, 64))
	case time.Time:
		return map[string]string{timeTag: v.Format(time.RFC3339Nano) + " " + v.Location().String()}
	case time.Duration:
		return map[string]string{durationTag: v.String()}
	case []value.Value:
		list := make([]value.Value, len(v))
		for i, elem := range v {
			list[i] = encodeTagged(elem)
		}
		return list
	case map[string]value.Value:
		entries := make(map[string]value.Value, len(v))
		for key, entry := range v {
			if strings.HasPrefix(key, "$") {
				key = "$" + key
			}
			entries[key] = encodeTagged(entry)
		}
		return entries
	default:
		return map[string]string{codeTag: eval.Literal(v)}
	}
}

func decodeTagged(v value.Value) (_ value.Value, err error) {
	switch v := v.(type) {
	case json.Number:
		if strings.Contains(string(v), "e") {
			return v.Float64()
		}
		return strconv.Atoi(string(v))
	case []value.Value:
		for i := range v {
			if v[i], err = decodeTagged(v[i]); err != nil {
				return nil, err
			}
		}
		return v, nil
	case map[string]value.Value:
		entries := make(map[string]value.Value, len(v))
		for key, entry := range v {
			if text, _ := entry.(string); strings.HasPrefix(key, "$") && !strings.HasPrefix(key, "$$") {
				return parseTag(key, text)
			}
			if entries[strings.TrimPrefix(key, "$")], err = decodeTagged(entry); err != nil {
				return nil, err
			}
		}
		return entries, nil
	default:
		return v, nil
	}
}

func parseTag(tag, text string) (value.Value, error) {
	switch tag {
	case timeTag:
		text, zone, _ := strings.Cut(text, " ")
		timestamp, err := time.Parse(time.RFC3339Nano, text)
		if loc, zoneErr := timetable.Location(zone); zone != "" && zoneErr == nil {
			timestamp = timestamp.In(loc)
		}
		return timestamp, err
	case durationTag:
		return time.ParseDuration(text)
	case codeTag:
		return (&eval.Env{Context: eval.Context{Timezone: "UTC"}}).Eval(ir.Expr{Code: text})
	default:
		return nil, fmt.Errorf("a value has the unknown tag %q", tag)
	}
}
