package irdiff

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	lines "github.com/rogpeppe/go-internal/diff"

	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
)

// settings contains the text of each value that is set, by its key.
type settings map[string]string

// keyNames maps the JSON name of an IR field to the source key that sets it. "" flattens the field's members
// into its parent, and "-" marks a field that is compared elsewhere or derived from others.
var keyNames = map[string]string{
	"id": "-", "hash": "-", "meta": "-", "tasks": "-", "upstream": "-", "needs": "-", "action": "-", "name": "-", "parent": "-", "group": "-",
	"uri": "-", "schedule": "", "fields": "", "hooks": "", "retry": "", "sensor": "", "loop": "", "map": "",
	"crons": "schedule", "continuous": "schedule (continuous)",
	"cron": "schedule", "every": "schedule", "once": "schedule (once)", "assets": "schedule (assets)", "role": "decorator",
	"count": "retries", "delay": "retry_delay", "exponential": "retry_exponential_backoff", "max_delay": "max_retry_delay",
	"watchers": "watch", "watcher": "-",
	"respect_trigger_rules": "ignore_downstream_trigger_rules",
}

// collectSettings walks the IR's own types, so that a field added there is compared too.
func collectSettings[T ir.Dag | ir.Task | ir.Schedule](node *T) settings {
	s := settings{}
	s.addFields("", reflect.ValueOf(node).Elem())
	return s
}

func (s settings) addFields(prefix string, record reflect.Value) {
	for field, v := range record.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		key, isRenamed := keyNames[name]
		if !isRenamed {
			key = name
		}
		if key != "-" && !v.IsZero() {
			s.add(prefix, key, v.Interface())
		}
	}
}

func (s settings) add(prefix, key string, v any) {
	path := prefix + key
	switch v := v.(type) {
	case ir.Retry:
		if v.When != nil {
			s[path+"retry_when"] = formatSource(*v.When)
			v.When = nil
		}
		s.addFields(path, reflect.ValueOf(v))
	case ir.Expr:
		s[path] = formatSource(v)
	case *ir.Expr:
		s[path] = formatSource(*v)
	case []ir.Expr:
		for i, x := range v {
			s[fmt.Sprintf("%s[%d]", path, i)] = formatSource(x)
		}
	case map[string]ir.Expr:
		for name, x := range v {
			s[path+name] = formatSource(x)
			if name == "python" { // It has no holes, so its braces need no escape.
				s[path+name] = strings.ReplaceAll(s[path+name], literalBraces, "{{")
			}
		}
	case []ir.Arg:
		for _, arg := range v {
			s[path+"."+arg.Name], s[path+"."+arg.Name+".type"] = formatSource(arg.Value), arg.Type.String()
		}
	case []ir.Param:
		for _, p := range v {
			s.addFields(path+"."+p.Name+".", reflect.ValueOf(p))
		}
	case []ir.Pool:
		for _, pool := range v {
			s.addFields(path+"."+pool.Name+".", reflect.ValueOf(pool))
		}
	case ir.Rate:
		s[path] = strconv.Quote(v.String())
	case []*ir.Group:
		for _, g := range v {
			s.addFields(path+"."+g.ID+".", reflect.ValueOf(*g))
		}
	case []*ir.Task:
		s.addHooks(path, v)
	case []*ir.Asset:
		for _, asset := range v {
			s.addFields("asset "+asset.URI+": ", reflect.ValueOf(*asset))
		}
	case *ir.Partitioning:
		s[path] = partition.Describe(v)
	case *ir.AssetCondition:
		s[path] = timetable.Describe(ir.Schedule{Assets: v})
	case time.Time:
		s[path] = v.Format(time.RFC3339)
	case bool:
		s[path] = strconv.FormatBool(key != keyNames["respect_trigger_rules"])
	case ir.Duration, *ir.Type:
		s[path] = fmt.Sprint(v)
	default:
		if record := reflect.Indirect(reflect.ValueOf(v)); record.Kind() == reflect.Struct {
			s.addFields(path, record)
			return
		}
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(v) // The IR is plain data.
		s[path] = strings.TrimSpace(text.String())
	}
}

func (s settings) addHooks(key string, hooks []*ir.Task) {
	ids := make([]string, len(hooks))
	for i, hook := range hooks {
		ids[i] = hook.ID
		s.addFields(key+"."+hook.ID+".", reflect.ValueOf(*hook))
	}
	s[key] = "[" + strings.Join(ids, ", ") + "]"
}

// literalBraces is the escape for `{{` that does not open an interpolation.
const literalBraces = "{{ '{{' }}"

// formatSource returns an approximation of the source text of x. Multi-line text is returned unquoted.
func formatSource(x ir.Expr) string {
	x.Parts = slices.Clone(x.Parts)
	for i, part := range x.Parts {
		x.Parts[i].Text = strings.ReplaceAll(part.Text, "{{", literalBraces)
	}
	text := eval.FormatUnevaluated(x)
	if len(x.Parts) == 0 {
		code := strings.TrimSuffix(strings.TrimPrefix(text, "{{ "), " }}")
		if len(x.Value) > 0 {
			code = string(x.Value)
		}
		if !strings.HasPrefix(string(x.Value), `"`) || json.Unmarshal(x.Value, &text) != nil {
			return code
		}
		text = strings.ReplaceAll(text, "{{", literalBraces)
	}
	if strings.Contains(text, "\n") {
		return text
	}
	return `"` + text + `"`
}

func compareSettings(before, after settings) (changed []Setting) {
	merged := maps.Clone(before)
	maps.Copy(merged, after)
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		s := Setting{Key: key, Old: before[key], New: after[key]}
		if s.Old == s.New || isHookDetail(key, before, after) {
			continue
		}
		if strings.Contains(s.Old+s.New, "\n") {
			s.Lines = Lines(toLines(s.Old), toLines(s.New))
		}
		changed = append(changed, s)
	}
	return changed
}

// isHookDetail reports whether a key belongs to a hook that only one side has.
func isHookDetail(key string, before, after settings) bool {
	kind, suffix, _ := strings.Cut(key, ".")
	asset, watcher, isWatcher := strings.Cut(key, ": watch.")
	if isWatcher {
		kind = asset + ": watch"
		suffix = watcher
	}
	id, _, _ := strings.Cut(suffix, ".")
	requiredKey := kind + "." + id + ".trigger_rule"
	return (isWatcher || strings.HasPrefix(kind, "on_")) && (before[requiredKey] == "") != (after[requiredKey] == "")
}

// Lines returns the hunks of a unified diff between two texts, or nothing if they are equal.
func Lines(before, after string) string {
	_, hunks, _ := strings.Cut(string(lines.Diff("old", []byte(before), "new", []byte(after))), "+++ new\n")
	return hunks
}

func toLines(text string) string {
	if text == "" {
		return ""
	}
	if !strings.Contains(text, "\n") {
		text = strings.TrimSuffix(strings.TrimPrefix(text, `"`), `"`)
	}
	return text + "\n"
}
