package sql

import (
	"encoding/hex"
	"encoding/json"
	"strconv"
	"time"

	"dagc/stdlib/value"
)

// encodeParameter returns a parameter as JSON represents it for decode_parameter in dagc_session.py.
func encodeParameter(parameter value.Value) any {
	switch p := parameter.(type) {
	case time.Time:
		_, offset := p.Zone()
		return []any{"time", p.UnixMicro(), offset}
	case time.Duration:
		return []any{"duration", p.Microseconds(), 0}
	case float64:
		return json.Number(strconv.FormatFloat(p, 'e', -1, 64)) // Python would parse 1.0, encoded as 1, as an int.
	}
	return parameter
}

// decodeDriverCells decodes, in place, the results of encode_cell in dagc_session.py.
func decodeDriverCells(cells []any) (_ []value.Value, err error) {
	for i, cell := range cells {
		switch c := cell.(type) {
		case json.Number:
			cells[i], err = strconv.Atoi(string(c))
		case []any:
			cells[i], err = decodeTaggedCell(c[0], c[1])
		}
		if err != nil {
			return nil, err
		}
	}
	return cells, nil
}

func decodeTaggedCell(tag, content any) (value.Value, error) {
	switch tag {
	case "list":
		return decodeDriverCells(content.([]any))
	case "float":
		return strconv.ParseFloat(content.(string), 64)
	case "decimal":
		return decimal(content.(string)), nil
	case "bytes":
		data, err := hex.DecodeString(content.(string))
		return string(data), err
	}
	return jsonText(content.(string)), nil
}
