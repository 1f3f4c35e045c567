package worker

import (
	"fmt"
	"strings"

	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// MaxRenderedBytes bounds each text of a Rendering, and a Result's message.
const MaxRenderedBytes = 8 << 10

// ellipsis marks truncated text.
const ellipsis = "…"

// render returns the Rendering of the values evaluated so far.
func (in *inputs) render() Rendering {
	r := Rendering{Label: in.formatForDisplay(in.label)}
	for _, arg := range in.workload.Task.Args {
		if v, isEvaluated := in.env.Args[arg.Name]; isEvaluated {
			r.Args = append(r.Args, Rendered{arg.Name, in.formatForDisplay(formatValue(in.abbreviateValue(v)))})
		}
	}
	if in.action == nil {
		return r
	}
	for i := range in.action.Keys {
		key := &in.action.Keys[i]
		if _, isSet := in.workload.Task.Fields[key.Name]; isSet && in.fields[key.Name] != nil {
			r.Fields = append(r.Fields, Rendered{key.Name, in.formatForDisplay(formatField(key, in.abbreviateValue(in.fields[key.Name])))})
		}
	}
	return r
}

// formatForDisplay masks text before truncating it, so that no prefix of a secret remains.
func (in *inputs) formatForDisplay(text string) string {
	return strings.ToValidUTF8(truncateText(in.masker.String(text), MaxRenderedBytes), "\uFFFD")
}

func truncateText(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(0, limit-len(ellipsis))], "") + ellipsis
}

func formatField(key *action.Key, v value.Value) string {
	switch v := v.(type) {
	case value.Template:
		if key.Render != nil {
			return key.Render(v)
		}
		segments := []string{v.Text[0]}
		for i, interpolation := range v.Interpolations {
			segments = append(segments, formatValue(interpolation), v.Text[i+1])
		}
		return strings.Join(segments, "")
	case []value.Value:
		if key.Form == action.Words {
			words := make([]string, len(v))
			for i, word := range v {
				words[i] = action.QuoteArgument(formatValue(word))
			}
			return strings.Join(words, " ")
		}
	}
	return formatValue(v)
}

func formatValue(v value.Value) string {
	text, err := value.Text(v)
	if err != nil {
		return value.Describe(v)
	}
	return text
}

// abbreviateValue returns a masked prefix of v. Its cost is independent of the size of v, which many mapped
// instances may share.
func (in *inputs) abbreviateValue(v value.Value) value.Value {
	remainingBytes := MaxRenderedBytes
	return in.abbreviateWithin(v, &remainingBytes)
}

func (in *inputs) abbreviateWithin(v value.Value, remainingBytes *int) value.Value {
	const elemBytes, minStringBytes = 32, 80
	*remainingBytes -= elemBytes
	switch v := v.(type) {
	case string:
		text := truncateText(in.masker.String(v), max(*remainingBytes, minStringBytes))
		*remainingBytes -= len(text)
		return text
	case value.Template:
		interpolations := make([]value.Value, len(v.Interpolations))
		for i, interpolation := range v.Interpolations {
			budgetBytes := MaxRenderedBytes / len(v.Interpolations) / 2
			interpolations[i] = in.abbreviateWithin(interpolation, &budgetBytes)
		}
		return value.Template{Text: v.Text, Interpolations: interpolations}
	case []value.Value:
		list := make([]value.Value, 0, min(len(v), MaxRenderedBytes/elemBytes))
		for i, elem := range v {
			if *remainingBytes <= 0 {
				return append(list, fmt.Sprintf("%s %d more", ellipsis, len(v)-i))
			}
			list = append(list, in.abbreviateWithin(elem, remainingBytes))
		}
		return list
	case map[string]value.Value:
		if len(v)*elemBytes > *remainingBytes {
			return fmt.Sprintf("%s %d entries", ellipsis, len(v))
		}
		entries := make(map[string]value.Value, len(v))
		for _, key := range value.Keys(v) {
			entries[in.masker.String(key)] = in.abbreviateWithin(v[key], remainingBytes)
		}
		return entries
	default:
		return v
	}
}
