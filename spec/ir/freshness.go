package ir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// MinFreshness is the least `freshness` of an asset.
const MinFreshness = time.Second

// LateAsset is the trigger of the dag that the compiler generates for an asset's `on_late` hooks. The dag has no
// tasks, and gets one run each time that the asset becomes late.
type LateAsset struct {
	URI       string   `json:"uri"`
	Freshness Duration `json:"freshness"`
}

// Describe returns the `failure.error` of the hooks.
func (l *LateAsset) Describe() string {
	return fmt.Sprintf("the asset %s is late: it has had no event for %s", l.URI, l.Freshness)
}

func (l *LateAsset) validate() error {
	if l != nil && (l.URI == "" || l.Freshness.Std() < MinFreshness) {
		return errors.New("it needs a uri, and a freshness of at least a second")
	}
	return nil
}

// IsGenerated reports whether d was compiled from the block of an asset, and not from a `dag` declaration.
func (d *Dag) IsGenerated() bool { return d.Schedule.Late != nil }

// FormatLateDagID returns the id of the dag for the `on_late` hooks of uri: "on_late.s3.lake.daily" for
// "s3://lake/daily". If uri has other punctuation or is long, a hash of it keeps the id unique.
func FormatLateDagID(uri string) string {
	const maxNameLength = 100
	name := strings.NewReplacer("://", ".", "/", ".").Replace(uri)
	sanitized := regexp.MustCompile(`[^\w.-]`).ReplaceAllString(name, "_")
	if sanitized == name && len(name) <= maxNameLength {
		return "on_late." + name
	}
	return fmt.Sprintf("on_late.%.*s.%.4x", maxNameLength, sanitized, sha256.Sum256([]byte(uri)))
}
