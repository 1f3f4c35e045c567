package worker

import (
	"bytes"
	"strings"
	"testing"
)

func TestEffectsValidate_RejectsWhatRuntimeRejects(t *testing.T) {
	largeNumber := bytes.Repeat([]byte("1"), maxEffectBytes+1)
	for expected, effects := range map[string]Effects{
		"http or https":       {Links: map[string]EffectValue{"a": {JSON: []byte(`"javascript:alert(1)"`)}}},
		"not valid JSON":      {AssetEvents: map[string]EffectValue{"s3://a": {JSON: []byte(`{`)}}},
		"printable":           {XComs: map[string]EffectValue{"a\x00": {JSON: []byte(`1`)}}},
		"the limit is 16 MiB": {XComs: map[string]EffectValue{"a": {JSON: largeNumber}}},
	} {
		if actual := effects.Validate(); actual == nil || !strings.Contains(actual.Error(), expected) {
			t.Errorf("expected an error with %q, got %v", expected, actual)
		}
	}
}
