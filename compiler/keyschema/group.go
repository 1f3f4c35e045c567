package keyschema

import "dagc/spec/ir"

// Group contains the keys that repeat a group. They are set after its call, or in its block.
var Group = Table{
	{Name: "repeat_until", Type: ir.BoolType, RunTime: true, Doc: "Runs the group again until this is true after an iteration. `output` is the iteration's result."},
	{Name: "max_iterations", Type: ir.IntType, Min: 1, Doc: "The iteration after which a loop fails if `repeat_until` is still false. Without `repeat_until`, the number of iterations."},
	{Name: "group_retries", Type: ir.IntType, Default: 0, Doc: "How often all the group's tasks, including setups and teardowns, run again after one has failed. The group's default `retry_delay` precedes each retry."},
}
