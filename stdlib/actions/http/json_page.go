package http

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"

	"dagc/stdlib/value"
)

// jsonPage is the body of one page, as JSON and as a value.
type jsonPage struct {
	encoded jsontext.Value
	body    value.Value
}

// pageOptions accepts what value.FromJSON accepts, and sorts keys as value.ToJSON does.
var pageOptions = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.ReorderRawObjects(true),
)

// encodeItems returns each of items as one line of JSON. If items is a list in the page, the lines are taken from the
// page's JSON, because decoding has rounded its decimals to floats.
func (p jsonPage) encodeItems(items []value.Value) (lines []jsontext.Value, err error) {
	path, isFound := findListPath(p.body, items)
	if !isFound {
		lines = make([]jsontext.Value, len(items))
		for i, item := range items {
			if lines[i], err = value.ToJSON(item); err != nil {
				return nil, err
			}
		}
		return lines, nil
	}
	encoded := p.encoded
	for _, key := range path {
		var fields map[string]jsontext.Value
		if err := json.Unmarshal(encoded, &fields, pageOptions); err != nil {
			return nil, err
		}
		encoded = fields[key]
	}
	if err := json.Unmarshal(encoded, &lines, pageOptions); err != nil {
		return nil, err
	}
	for i := range lines {
		if err := lines[i].Format(pageOptions); err != nil {
			return nil, err
		}
	}
	return lines, nil
}

// findListPath returns the keys that lead from root to a list that equals items.
func findListPath(root value.Value, items []value.Value) (path []string, isFound bool) {
	fields, isRecord := root.(map[string]value.Value)
	if !isRecord {
		return nil, reflect.DeepEqual(root, items)
	}
	for _, key := range value.Keys(fields) {
		if path, isFound := findListPath(fields[key], items); isFound {
			return append([]string{key}, path...), true
		}
	}
	return nil, false
}
