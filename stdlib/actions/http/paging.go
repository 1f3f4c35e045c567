package http

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// replyType is the type of `reply` in the keys `items` and `next_page`.
var replyType = ir.RecordOf(
	ir.Field{Name: "body", Type: ir.AnyType},
	ir.Field{Name: "headers", Type: ir.MapOf(ir.StringType)},
	ir.Field{Name: "page", Type: ir.IntType},
)

// fetchPages requests every page and passes its items to sink. It returns nil only after the last page.
func (c *call) fetchPages(ctx context.Context, sink itemSink) error {
	maxPages, _ := c.try.Fields["max_pages"].(int)
	firstName := c.displayName
	pageNumbers := map[[sha256.Size]byte]int{}
	for pageNumber := 1; ; pageNumber++ {
		c.displayName = fmt.Sprintf("%s (page %d)", firstName, pageNumber)
		digest := sha256.Sum256(append([]byte(c.request.URL.String()+"\n"), c.body...))
		if earlier := pageNumbers[digest]; earlier != 0 {
			return fmt.Errorf("%s: the cursor repeats that of page %d, so the pages would never end", c.displayName, earlier)
		}
		pageNumbers[digest] = pageNumber
		if pageNumber > maxPages {
			return fmt.Errorf("%s: there are more pages than `max_pages`, which is %d", firstName, maxPages)
		}
		response, err := c.send(ctx) //nolint:bodyclose // readReply closes it.
		if err != nil {
			return err
		}
		hasNext, err := c.processPage(response, pageNumber, sink)
		if err != nil {
			return fmt.Errorf("%s: %w", c.displayName, err)
		}
		if !hasNext {
			return nil
		}
	}
}

// processPage passes the items of response to sink, and prepares the request for the next page if there is one.
func (c *call) processPage(response *http.Response, pageNumber int, sink itemSink) (hasNext bool, _ error) {
	page, err := readPage(response)
	if err != nil {
		return false, err
	}
	reply := buildReply(response.Header, page.body, pageNumber)
	result, err := c.try.EvaluateCallback("items", reply)
	if err != nil {
		return false, err
	}
	items, isList := result.([]value.Value)
	if !isList {
		return false, fmt.Errorf("`items` must be a list, but is %s", value.KindName(result))
	}
	if err := sink.add(items, page); err != nil {
		return false, err
	}
	if !c.try.Has("next_page") {
		return c.setNextURL(response, findNextLink(response.Header))
	}
	next, err := c.try.EvaluateCallback("next_page", reply)
	if err != nil {
		return false, err
	}
	switch next := next.(type) {
	case nil:
		return false, nil
	case map[string]value.Value:
		return c.setNextParameters(next)
	case string:
		if next == "" || strings.ContainsAny(next[:1], "/?") || strings.Contains(next, "://") {
			return c.setNextURL(response, next)
		}
	}
	return false, errors.New("`next_page` must be nil, a URL, a path that starts with /, or a record of parameters such as {cursor: reply.body.next}")
}

// readPage reads and closes the body of response.
func readPage(response *http.Response) (jsonPage, error) {
	defer response.Body.Close()
	text, err := readText(response, "request smaller pages")
	if err != nil {
		return jsonPage{}, err
	}
	page := jsonPage{encoded: []byte(strings.TrimPrefix(text, "\ufeff"))}
	if strings.TrimSpace(text) != "" {
		if page.body, err = value.FromJSON(page.encoded); err != nil {
			return jsonPage{}, fmt.Errorf("the reply is not JSON: %w", err)
		}
	}
	return page, nil
}

// buildReply returns a value of replyType.
func buildReply(header http.Header, body value.Value, pageNumber int) value.Value {
	headers := map[string]value.Value{}
	for name, values := range header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return map[string]value.Value{"body": body, "headers": headers, "page": pageNumber}
}

// setNextURL makes reference, which is relative to the URL of response, the next request's URL, unless it is empty.
func (c *call) setNextURL(response *http.Response, reference string) (hasNext bool, _ error) {
	if reference == "" {
		return false, nil
	}
	next, err := response.Request.URL.Parse(escapeInvalidBytes(reference))
	if err != nil {
		return false, errors.New("the URL of the next page is not valid")
	}
	current := c.request.URL
	if !isTrustedOrigin(current, next) {
		return false, fmt.Errorf("the next page is at %s://%s, but the request and its credentials are for %s://%s",
			next.Scheme, next.Host, current.Scheme, current.Host)
	}
	next.User = current.User
	if c.request.Host == current.Host {
		c.request.Host = next.Host
	}
	c.request.URL = next
	return true, nil
}

// setNextParameters sets each of parameters in the next request, unless all are nil or empty. A parameter goes in the
// `json` body if that has a field of its name, and otherwise in the query.
func (c *call) setNextParameters(parameters map[string]value.Value) (hasNext bool, err error) {
	isSet := func(v value.Value) bool { return v != nil && v != "" }
	if !slices.ContainsFunc(slices.Collect(maps.Values(parameters)), isSet) {
		return false, nil
	}
	fields, _ := c.try.Fields["json"].(map[string]value.Value)
	fields = maps.Clone(fields)
	queryParameters := map[string]value.Value{}
	for name, v := range parameters {
		if _, isField := fields[name]; isField {
			fields[name] = v
		} else {
			queryParameters[name] = v
		}
	}
	if fields != nil {
		if c.body, err = value.ToJSON(fields); err != nil {
			return false, fmt.Errorf("`next_page`: %w", err)
		}
	}
	if c.request.URL.RawQuery, err = replaceParameters(c.request.URL.RawQuery, queryParameters); err != nil {
		return false, fmt.Errorf("`next_page`: %w", err)
	}
	return true, nil
}

// replaceParameters returns rawQuery with parameters in place of those of the same names. Other parameters keep their
// encoding and order.
func replaceParameters(rawQuery string, parameters map[string]value.Value) (string, error) {
	pairs := slices.DeleteFunc(strings.Split(rawQuery, "&"), func(pair string) bool {
		escapedName, _, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(escapedName)
		_, isReplaced := parameters[name]
		return isReplaced
	})
	added, err := encodeForm(parameters)
	return strings.Trim(strings.Join(append(pairs, added), "&"), "&"), err
}
