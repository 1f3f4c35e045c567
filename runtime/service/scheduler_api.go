package service

import "dagc/runtime/internal/scheduler"

// DefaultParallelism is the maximum number of concurrent tasks when Parallelism is zero.
const DefaultParallelism = scheduler.DefaultParallelism

// Update is a committed change to a run, as an Observer receives it.
type Update = scheduler.Update
