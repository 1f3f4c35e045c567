package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"dagc/runtime/web"
	"dagc/stdlib/value"
)

const timestampFormat = "date-time"

// decodedPlusSign matches a UTC offset whose `+` was not escaped in a query, and so was decoded as a space.
var decodedPlusSign = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$`)
})

// normalizeTimestamp converts an ISO 8601 date or time to RFC 3339, in UTC if it has no offset.
// It returns any other text unchanged, for huma to reject.
func normalizeTimestamp(text string) string {
	parsed, err := value.ParseTime(decodedPlusSign().ReplaceAllString(text, "$1+$2"), time.UTC)
	if err != nil {
		return text
	}
	return parsed.Format(time.RFC3339Nano)
}

// normalizeQueryTimestamps is middleware that applies normalizeTimestamp to the timestamp parameters of the query.
// huma accepts only RFC 3339, while Airflow's Python client sends `+0000`, or no offset for a naive datetime.
func normalizeQueryTimestamps(c huma.Context, next func(huma.Context)) {
	r, _ := humago.Unwrap(c)
	query := r.URL.Query()
	for _, param := range c.Operation().Parameters {
		if param.In == "query" && param.Schema.Format == timestampFormat && query.Has(param.Name) {
			query.Set(param.Name, normalizeTimestamp(query.Get(param.Name)))
			r.URL.RawQuery = query.Encode()
		}
	}
	next(c)
}

// newBodyTimestampMiddleware returns middleware that applies normalizeTimestamp to the timestamp fields of a JSON body.
func newBodyTimestampMiddleware(api huma.API) func(huma.Context, func(huma.Context)) {
	return func(c huma.Context, next func(huma.Context)) {
		normalizeBodyTimestamps(c, listTimestampFields(api, c.Operation()), next)
	}
}

func normalizeBodyTimestamps(c huma.Context, names []string, next func(huma.Context)) {
	if len(names) == 0 {
		next(c)
		return
	}
	r, w := humago.Unwrap(c)
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, web.MaxBodyBytes))
	if err != nil {
		newBodyTooLargeError().write(w)
		return
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) == nil { // huma reports a malformed body.
		for _, name := range names {
			var text string
			if json.Unmarshal(fields[name], &text) == nil && text != "" {
				fields[name], _ = json.Marshal(normalizeTimestamp(text))
			}
		}
		body, _ = json.Marshal(fields) // Every field is valid JSON.
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	next(c)
}

// listTimestampFields returns the names of the timestamp fields of an operation's request body.
func listTimestampFields(api huma.API, op *huma.Operation) (names []string) {
	if op.RequestBody == nil || op.RequestBody.Content["application/json"] == nil {
		return nil
	}
	schema := op.RequestBody.Content["application/json"].Schema
	if schema.Ref != "" {
		schema = api.OpenAPI().Components.Schemas.SchemaFromRef(schema.Ref)
	}
	for name, field := range schema.Properties {
		if field.Format == timestampFormat {
			names = append(names, name)
		}
	}
	return names
}
