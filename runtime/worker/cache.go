package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"time"

	"dagc/runtime/process"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// cacheKeyPartNames names the dot-separated digests of a cache key, so that a miss can report which differ.
var cacheKeyPartNames = [...]string{
	"the task's definition", "its inputs", "the run's params or date", "the files in `sources`",
	"the files that it names", "the environment variables that it reads", "the run's partition or its input events",
}

// lookupCache fills the result from the cache on a hit, and sets its CacheKey on a miss.
func (a *attempt) lookupCache(ctx context.Context, try *action.Try) error {
	key, err := a.computeCacheKey(ctx, try)
	if err != nil {
		return err
	}
	entry, err := a.workload.Cache.Lookup(ctx, key)
	if err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return process.StateError{Err: fmt.Errorf("reading the cache: %w", err)}
	}
	if missReason := a.explainCacheMiss(key, entry, try.Now); missReason != "" {
		a.log.writeNotice("cache miss: " + missReason)
		a.result.CacheKey = key
		return nil
	}
	r := &a.result
	if entry.JSON != nil && a.workload.Task.Output != nil {
		if r.Output, err = a.decodeOutput(entry.JSON); err != nil {
			return fmt.Errorf("the cached output: %w", err)
		}
		r.JSON = entry.JSON
	}
	// A condition may read values that are not in the key, such as the run's date.
	isExpected := a.checkExpectations(r.Output) == nil
	if !isExpected {
		a.log.writeNotice(fmt.Sprintf("cache miss: the success in run %s does not satisfy `expect`", entry.RunID))
		*r = Result{Rendering: r.Rendering, CacheKey: key}
		return nil
	}
	r.Secrets = entry.Secrets
	r.Choice = entry.Choice
	r.Halt = entry.Halt
	r.Cached = true
	a.log.writeNotice(fmt.Sprintf("cache hit: nothing has changed since the success in run %s, %s ago", entry.RunID, computeEntryAge(entry, try.Now)))
	return a.recordPartitions()
}

func computeEntryAge(entry *CacheEntry, now time.Time) ir.Duration {
	return ir.Duration(max(0, now.Sub(entry.At)).Round(time.Second))
}

// explainCacheMiss returns the reason that entry is not valid for key at now, or "" on a hit.
func (a *attempt) explainCacheMiss(key string, entry *CacheEntry, now time.Time) string {
	if entry == nil {
		return "the task has no earlier success"
	}
	if a.env.Context.GroupRetryCount > 0 {
		return "the task's group is being retried"
	}
	if entry.IsBypassed {
		return "the run is part of a rebuild"
	}
	var changed []string
	var previousParts, parts [len(cacheKeyPartNames)]string
	copy(previousParts[:], strings.Split(entry.Key, "."))
	copy(parts[:], strings.Split(key, "."))
	for i, name := range cacheKeyPartNames {
		if parts[i] != previousParts[i] {
			changed = append(changed, name)
		}
	}
	if changed != nil {
		return fmt.Sprintf("%s changed since run %s", strings.Join(changed, " and "), entry.RunID)
	}
	if limit := a.workload.Task.Cache; now.Sub(entry.At) > limit.Std() {
		return fmt.Sprintf("the success in run %s is %s old, and `cache` is %s", entry.RunID, computeEntryAge(entry, now), limit)
	}
	return ""
}

func (a *attempt) computeCacheKey(ctx context.Context, try *action.Try) (string, error) {
	var run value.Value
	if a.action.ReadsContext != nil && a.action.ReadsContext(try) {
		run = []value.Value{try.Context.Params, try.Context.LogicalDate.In(a.location)}
		if name := try.Context.Partition; name != "" {
			run = []value.Value{run, name}
		}
	}
	sources, err := a.digestSources(ctx, try.Dir)
	if err != nil {
		return "", fmt.Errorf("`sources`: %w", err)
	}
	files, variables, err := a.digestDependencies(ctx, try)
	if err != nil {
		return "", err
	}
	inputs := append([]value.Value{a.fields, a.env.Args, a.env.Conns}, a.collectCallbackInputs()...)
	if iteration := a.env.Context.Iteration; iteration > 0 {
		inputs = append(inputs, iteration)
	}
	digests := []string{digestValue(a.workload.Task.Hash()), digestValue(inputs), digestValue(run), digestValue(sources)}
	for _, dependencies := range []map[string]value.Value{files, variables} {
		digest := ""
		if len(dependencies) > 0 {
			digest = digestValue(dependencies)
		}
		digests = append(digests, digest)
	}
	digests = append(digests, digestPartitionInputs(&a.env.Context))
	// Like unset keys of the IR, empty trailing parts are omitted, so they do not change a stored key.
	return strings.TrimRight(strings.Join(digests, "."), "."), nil
}

// digestPartitionInputs returns a digest of the run's partition and events, or "" unless it has both. A task reads its
// input partitions from external storage, so their events are the only evidence of a change.
func digestPartitionInputs(run *eval.Context) string {
	if run.Partition == "" || len(run.Events) == 0 {
		return ""
	}
	inputs := []value.Value{run.Partition}
	for _, event := range run.Events {
		inputs = append(inputs, event.Asset, event.Partition, event.Time.UTC())
	}
	return digestValue(inputs)
}

func digestValue(v value.Value) string {
	sum := sha256.New()
	writeFingerprint(sum, v)
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// writeFingerprint writes an encoding of v to w that is distinct for distinct values.
func writeFingerprint(w io.Writer, v value.Value) {
	switch v := v.(type) {
	case []value.Value:
		fmt.Fprintf(w, "list %d:", len(v))
		for _, elem := range v {
			writeFingerprint(w, elem)
		}
	case map[string]value.Value:
		fmt.Fprintf(w, "map %d:", len(v))
		for _, key := range value.Keys(v) {
			fmt.Fprintf(w, "%q", key)
			writeFingerprint(w, v[key])
		}
	case value.Template:
		fmt.Fprintf(w, "template %q", v.Text)
		writeFingerprint(w, v.Interpolations)
	case time.Time:
		fmt.Fprintf(w, "time %s;", v.Format(time.RFC3339Nano))
	default:
		fmt.Fprintf(w, "%T %#v;", v, v)
	}
}
