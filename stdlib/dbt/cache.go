package dbt

import (
	"reflect"
	"sync"
)

// ManifestCache parses each manifest once, however many selections are made from it. It is safe for concurrent use,
// and its zero value is empty. A nil cache parses on every call.
type ManifestCache struct {
	parsers sync.Map // the address of an immutable record -> manifestParser
}

type manifestParser = func() (*manifest, error)

func (c *ManifestCache) loadManifest(data record) (*manifest, error) {
	if c == nil {
		return parseManifest(data)
	}
	parse, _ := c.parsers.LoadOrStore(reflect.ValueOf(data).UnsafePointer(), sync.OnceValues(func() (*manifest, error) {
		return parseManifest(data)
	}))
	return parse.(manifestParser)()
}
