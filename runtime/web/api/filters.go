package api

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"dagc/runtime/store"
)

const (
	maxFilterValues = 100
	maxFilterBytes  = 1500
)

// valueType is the type of a filter's parameter.
type valueType struct {
	schemaType, format string
	// parse returns the store.Condition.Values that text stands for.
	parse func(text string) ([]any, error)
}

var (
	textValue    = valueType{huma.TypeString, "", func(text string) ([]any, error) { return []any{text}, nil }}
	patternValue = valueType{huma.TypeString, "", func(text string) ([]any, error) {
		if !strings.Contains(text, "|") {
			return []any{text}, nil
		}
		return mapSlice(strings.Split(text, "|"), func(term string) any { return strings.TrimSpace(term) }), nil
	}}
	integerValue = newValueType(huma.TypeInteger, "", "an integer", func(text string) (int64, error) {
		return strconv.ParseInt(text, 10, 32)
	})
	timeValue = newValueType(huma.TypeString, timestampFormat, "an ISO 8601 time", func(text string) (int64, error) {
		parsed, err := time.Parse(time.RFC3339Nano, text)
		return parsed.UnixMicro(), err
	})
	secondsValue = newValueType(huma.TypeNumber, "", "a number of seconds", func(text string) (int64, error) {
		const maxSeconds = 1e12
		seconds, err := strconv.ParseFloat(text, 64)
		if math.IsNaN(seconds) || math.Abs(seconds) > maxSeconds {
			err = strconv.ErrRange
		}
		return toMicroseconds(seconds), err
	})
	booleanValue = newValueType(huma.TypeBoolean, "", "true or false", func(text string) (int64, error) {
		isTrue, err := strconv.ParseBool(text)
		return toBit(isTrue), err
	})
)

func toMicroseconds(seconds float64) int64 { return int64(math.Round(seconds * 1e6)) }

func toBit(isTrue bool) int64 {
	if isTrue {
		return 1
	}
	return 0
}

func newValueType(schemaType, format, description string, parse func(string) (int64, error)) valueType {
	return valueType{schemaType, format, func(text string) ([]any, error) {
		value, err := parse(text)
		if err != nil {
			return nil, errors.New("expected " + description)
		}
		return []any{value}, nil
	}}
}

// filter is a query parameter that becomes a store.Condition on field.
type filter struct {
	name, field string
	operator    store.Operator
	valueType   valueType
	isList      bool
}

// matchOne returns a filter that requires field to equal the parameter.
func matchOne(name, field string, valueType valueType) []filter {
	return []filter{{name, field, store.Equal, valueType, false}}
}

// matchAny is matchOne for a parameter that may be repeated.
func matchAny(name, field string, valueType valueType) []filter {
	return []filter{{name, field, store.Equal, valueType, true}}
}

// matchPatterns returns the filters NAME_pattern and NAME_prefix_pattern.
func matchPatterns(name, field string) []filter {
	return []filter{
		{name + "_pattern", field, store.Like, patternValue, false},
		{name + "_prefix_pattern", field, store.HasPrefix, patternValue, false},
	}
}

// matchRange returns the filters NAME_gte, NAME_gt, NAME_lte and NAME_lt.
func matchRange(name, field string, valueType valueType) []filter {
	return []filter{
		{name + "_gte", field, store.AtLeast, valueType, false}, {name + "_gt", field, store.Above, valueType, false},
		{name + "_lte", field, store.AtMost, valueType, false}, {name + "_lt", field, store.Below, valueType, false},
	}
}

// matchWith returns a filter that compares field with the parameter by operator.
func matchWith(name, field string, operator store.Operator, valueType valueType) []filter {
	return []filter{{name, field, operator, valueType, false}}
}

// matchBundleName returns the filter bundle_name, which matches every item or none. field is any field of the listing
// that has text.
func matchBundleName(field string) []filter {
	return matchWith("bundle_name", field, store.Like, valueType{huma.TypeString, "", func(name string) ([]any, error) {
		if name != bundleName {
			return nil, nil
		}
		return []any{"%"}, nil
	}})
}

func (f filter) toParam() *huma.Param {
	schema := &huma.Schema{Type: f.valueType.schemaType, Format: f.valueType.format}
	if f.isList {
		schema = &huma.Schema{Type: huma.TypeArray, Items: schema}
	}
	return &huma.Param{Name: f.name, In: "query", Schema: schema}
}

func (f filter) parseCondition(texts []string) (store.Condition, error) {
	condition := store.Condition{Field: f.field, Operator: f.operator}
	for _, text := range texts {
		if len(text) > maxFilterBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return condition, errors.New("expected UTF-8 text of at most 1500 bytes, without a NUL")
		}
		values, err := f.valueType.parse(text)
		if err != nil {
			return condition, err
		}
		condition.Values = append(condition.Values, values...)
	}
	if len(condition.Values) > maxFilterValues {
		return condition, errors.New("expected at most 100 values")
	}
	if f.operator != store.Equal && len(condition.Values) > 1 {
		condition.Values = slices.DeleteFunc(condition.Values, func(value any) bool { return value == "" })
	}
	return condition, nil
}

// matchesAll reports whether texts, the values of the parameter, leave the listing unfiltered.
func (f filter) matchesAll(texts []string) bool {
	return texts == nil || strings.HasSuffix(f.name, "_pattern") && (texts[0] == "" || texts[0] == wildcard && f.operator != store.Contains)
}

type conditionsKey struct{}

// addFilteredRoute adds a route that responds with JSON, and has filters besides the parameters of In.
func (a *API) addFilteredRoute[In, Out any](r route, handle func(context.Context, *In, store.Conditions) (Out, error), filterGroups ...[]filter) {
	filters := slices.Concat(filterGroups...)
	r.params = mapSlice(filters, filter.toParam)
	r.middleware = func(c huma.Context, next func(huma.Context)) {
		httpRequest, w := humago.Unwrap(c)
		query := httpRequest.URL.Query()
		var conditions store.Conditions
		for _, f := range filters {
			if f.matchesAll(query[f.name]) {
				continue
			}
			condition, err := f.parseCondition(query[f.name])
			if err != nil {
				newValidationError("query."+f.name, err.Error()).write(w)
				return
			}
			conditions = append(conditions, condition)
		}
		next(huma.WithValue(c, conditionsKey{}, conditions))
	}
	a.addJSONRoute(r, func(ctx context.Context, in *In) (Out, error) {
		return handle(ctx, in, ctx.Value(conditionsKey{}).(store.Conditions))
	})
}

// newEqualCondition returns the condition that field is one of texts. Without texts it matches nothing.
func newEqualCondition(field string, texts ...string) store.Condition {
	return store.Condition{Field: field, Operator: store.Equal, Values: mapSlice(texts, func(text string) any { return text })}
}

// filterByFields returns the items of an in-memory list that satisfy conditions.
func filterByFields[T any](items []T, conditions store.Conditions, getFields func(T) store.FieldValues) []T {
	matches := conditions.NewMatcher()
	return filterSlice(items, func(item T) bool { return matches(getFields(item)) })
}

// filterByName is filterByFields for conditions on the field name.
func filterByName[T any](items []T, conditions store.Conditions, getName func(T) string) []T {
	return filterByFields(items, conditions, func(item T) store.FieldValues { return store.FieldValues{"name": getName(item)} })
}

// Durations contains the duration filters of a request body, in seconds.
type Durations struct {
	GTE *float64 `json:"duration_gte,omitempty" minimum:"0" maximum:"1e12"`
	GT  *float64 `json:"duration_gt,omitempty" minimum:"0" maximum:"1e12"`
	LTE *float64 `json:"duration_lte,omitempty" minimum:"0" maximum:"1e12"`
	LT  *float64 `json:"duration_lt,omitempty" minimum:"0" maximum:"1e12"`
}

func (d Durations) toConditions() (conditions store.Conditions) {
	for operator, seconds := range map[store.Operator]*float64{store.AtLeast: d.GTE, store.Above: d.GT, store.AtMost: d.LTE, store.Below: d.LT} {
		if seconds != nil {
			conditions = append(conditions, store.Condition{Field: "duration", Operator: operator, Values: []any{toMicroseconds(*seconds)}})
		}
	}
	return conditions
}
