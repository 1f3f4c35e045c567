package dagtest

import (
	"encoding/json"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

// findMock returns the output that the test gives the instance key in iteration, which is zero outside a loop. The last
// mock of an instance also applies to each later iteration.
func (t *testExecutor) findMock(key engine.Key, iteration int) (output json.RawMessage, isMocked bool) {
	outputs := t.mocks[key]
	if outputs == nil && key.Hook == "" {
		outputs = t.mocks[engine.Key{Task: key.Task, Index: ir.EveryElement}]
	}
	if outputs == nil {
		return nil, false
	}
	return outputs[min(max(1, iteration), len(outputs))-1], true
}
