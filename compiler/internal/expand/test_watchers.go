package expand

import (
	"encoding/json"

	"dagc/compiler/internal/symbols"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// compileWatcherOutputs adds the events that the watchers would post for the outputs in s, the `watchers` key.
func (t *test) compileWatcherOutputs(s *setting) {
	if s == nil {
		return
	}
	x := t.c.RequireConstant(t.c.Value(s.Value), ir.MapOf(ir.AnyType), "`watchers`")
	if x == nil {
		return
	}
	outputs := x.Value.(map[string]value.Value)
	for _, name := range value.Keys(outputs) {
		isFound := false
		for _, asset := range t.dag.Assets {
			if watcher := asset.Watcher(name); watcher != nil {
				isFound = true
				var output json.RawMessage
				if watcher.Output != nil {
					output = t.encode(t.c.Constant(outputs[name], x.Span), watcher.Output, "the output of `"+name+"`")
				}
				t.addWatcherEvents(asset.URI, output)
			}
		}
		if !isFound {
			t.dag.Suggest(t.c.Errorf(x.Span, "unknown-name", "no asset of this dag has a watcher `%s`", name), name, func() (list []symbols.Symbol) {
				for _, watcher := range t.dag.ListWatchers() {
					list = append(list, symbols.Symbol{Name: watcher.ID, Kind: symbols.Task})
				}
				return list
			})
		}
	}
}

// addWatcherEvents adds an event for each element of output, or one event if it is not a list.
func (t *test) addWatcherEvents(uri string, output json.RawMessage) {
	var results []json.RawMessage
	if json.Unmarshal(output, &results) != nil {
		results = []json.RawMessage{output}
	}
	for _, result := range results {
		t.Events = append(t.Events, ir.TestEvent{URI: uri, Output: result})
	}
}
