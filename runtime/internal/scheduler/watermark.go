package scheduler

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// hashElement identifies an element of a mapping across runs by its values. Its index is not stable: if the list
// grows, one element would read another's watermark.
func hashElement(each []value.Value) string {
	if each == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(eval.Literal(each))))
}

// recordWatermark records a success for the previous_output of later runs.
func (s *Scheduler) recordWatermark(ctx context.Context, r *run, key engine.Key, output store.Payload) {
	if key.Hook != "" || !r.plan().Task(key).Needs.PreviousOutput {
		return
	}
	var each []value.Value
	if key.Index != engine.Unmapped {
		mapping, _ := r.plan().Mapping(key.Task)
		elements, err := s.loadExpansion(ctx, r, mapping.ID)
		if err == nil {
			each, err = elements.getElements(key.Index)
		}
		if err != nil {
			s.fatalErr = cmp.Or(s.fatalErr, err)
			return
		}
	}
	r.writes = append(r.writes, func(tx *store.Tx) error { return tx.SetWatermark(r.Record, key, hashElement(each), &output) })
}
