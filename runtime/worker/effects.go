package worker

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"dagc/runtime/internal/mask"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// The limits on the Effects of one attempt.
const (
	maxEffectBytes = ir.MaxOutputBytes
	maxEffectCount = 10_000
	maxNameChars   = 512
	maxLinkBytes   = 8 << 10
)

// Effects contains what an attempt returns through action.Runtime.
type Effects struct {
	// XComs is keyed by XCom key, Links by label, and AssetEvents by asset URI. The value of a link is its URL.
	XComs       map[string]EffectValue `json:",omitempty"`
	Links       map[string]EffectValue `json:",omitempty"`
	AssetEvents map[string]EffectValue `json:",omitempty"`
	// AssetPartitions contains a list of partition names for each asset URI.
	AssetPartitions map[string]EffectValue `json:",omitempty"`
	// AliasRecords contains the records of an alias's output that have the field `partition`, keyed by their zero-padded
	// index. Each is an event of the asset in its `uri`, so one asset may have several.
	AliasRecords map[string]EffectValue `json:",omitempty"`
	// SkippedIDs is as engine.Report.Skip.
	SkippedIDs []string `json:",omitempty"`
}

func newEffects() *Effects {
	return &Effects{
		XComs: map[string]EffectValue{}, Links: map[string]EffectValue{},
		AssetEvents: map[string]EffectValue{}, AssetPartitions: map[string]EffectValue{},
		AliasRecords: map[string]EffectValue{},
	}
}

// EffectValue is a value to store. JSON is nil for a deleted XCom, and for an asset event without an extra.
type EffectValue struct {
	JSON []byte `json:",omitempty"`
	// Secrets is as in Result.
	Secrets []string `json:",omitempty"`
}

// Decode returns the value whose strings are searched for secrets. That is the text of JSON if it has a number or a
// depth that a value.Value cannot represent.
func (v EffectValue) Decode() value.Value {
	decoded, err := value.FromJSON(v.JSON)
	if err != nil {
		return string(v.JSON)
	}
	return decoded
}

// Validate returns an error if e, which a remote worker has reported, has what action.Runtime would have rejected.
func (e *Effects) Validate() error {
	if e == nil {
		return nil
	}
	var usage effectUsage
	for kind, entries := range e.groupByKind() {
		for name, entry := range entries {
			if err := checkEffect(kind, name, entry.JSON); err != nil {
				return err
			}
			usage.count++
			usage.bytes += len(entry.JSON)
		}
	}
	return usage.checkLimits()
}

// effectKind names a map of Effects in error messages.
type effectKind string

const (
	xcomEffect      effectKind = "XCom"
	linkEffect      effectKind = "link"
	assetEffect     effectKind = "asset event"
	partitionEffect effectKind = "partition list"
	aliasEffect     effectKind = "alias record"
)

func (e *Effects) groupByKind() map[effectKind]map[string]EffectValue {
	return map[effectKind]map[string]EffectValue{
		xcomEffect: e.XComs, linkEffect: e.Links, assetEffect: e.AssetEvents, partitionEffect: e.AssetPartitions,
		aliasEffect: e.AliasRecords,
	}
}

// addSecrets lists in each value of e, which may be nil, the secrets of masker that it contains.
func (e *Effects) addSecrets(masker mask.Masker) {
	if e == nil || masker.IsEmpty() {
		return
	}
	for _, entries := range e.groupByKind() {
		for name, entry := range entries {
			entry.Secrets = append(entry.Secrets, masker.FindSecrets(entry.Decode())...)
			slices.Sort(entry.Secrets)
			entry.Secrets = slices.Compact(entry.Secrets)
			entries[name] = entry
		}
	}
}

// affectsOtherTasks reports whether e has anything but links.
func (e *Effects) affectsOtherTasks() bool {
	return len(e.XComs)+len(e.AssetEvents)+len(e.AssetPartitions)+len(e.AliasRecords)+len(e.SkippedIDs) > 0
}

// effectUsage is the number and the total size of the values of an Effects.
type effectUsage struct{ count, bytes int }

func (u effectUsage) checkLimits() error {
	if u.count > maxEffectCount {
		return fmt.Errorf("a try may return at most %d XComs, links and asset events", maxEffectCount)
	}
	if u.bytes > maxEffectBytes {
		return fmt.Errorf("the try's XComs and asset extras take %.1f MiB as JSON, and the limit is %d MiB; "+
			"write the data to a file, and give the file's path", float64(u.bytes)/(1<<20), maxEffectBytes>>20)
	}
	return nil
}

func checkEffect(kind effectKind, name string, data []byte) error {
	if name == "" || utf8.RuneCountInString(name) > maxNameChars || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("the name of each %s must have 1 to %d printable characters", kind, maxNameChars)
	}
	if data != nil && (!json.Valid(data) || !utf8.Valid(data)) {
		return fmt.Errorf("the value of the %s %q is not valid JSON", kind, name)
	}
	if kind == linkEffect && !isWebLink(data) {
		return fmt.Errorf("the link %q must be an http or https URL of at most %d bytes", name, maxLinkBytes)
	}
	return nil
}

// isWebLink reports whether data is a JSON string with an absolute http or https URL.
func isWebLink(data []byte) bool {
	var text string
	if json.Unmarshal(data, &text) != nil || len(text) > maxLinkBytes {
		return false
	}
	link, err := url.Parse(text)
	return err == nil && (link.Scheme == "http" || link.Scheme == "https") && link.Host != ""
}
