package worker

import (
	"reflect"
	"sync"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// conversionCache caches the last list or map converted for each parameter. The instances of a mapped task
// often share a large value, and converting it for each would cost its size times their count.
type conversionCache struct {
	mu   sync.Mutex
	last map[*ir.Arg]conversion
}

type conversion struct{ from, to value.Value }

// conversionTTL is how long the cache retains a value.
const conversionTTL = time.Second

func (c *conversionCache) convert(v value.Value, arg *ir.Arg, loc *time.Location) (value.Value, error) {
	input := reflect.ValueOf(v)
	if kind := input.Kind(); kind != reflect.Slice && kind != reflect.Map {
		return value.Convert(v, arg.Type, loc)
	}
	c.mu.Lock()
	cached := c.last[arg]
	c.mu.Unlock()
	if last := reflect.ValueOf(cached.from); last.Kind() == input.Kind() && last.Pointer() == input.Pointer() && last.Len() == input.Len() {
		return cached.to, nil
	}
	converted, err := value.Convert(v, arg.Type, loc)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil {
		c.last = map[*ir.Arg]conversion{}
		time.AfterFunc(conversionTTL, c.evictAll)
	}
	c.last[arg] = conversion{v, converted}
	return converted, nil
}

func (c *conversionCache) evictAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = nil
}
