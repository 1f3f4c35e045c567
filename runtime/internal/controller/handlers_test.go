package controller

import (
	"maps"
	"slices"
	"testing"

	"dagc/runtime/request"
)

func TestHandlers_CoverEveryRequestKind(t *testing.T) {
	actual := slices.Sorted(maps.Keys(New(Config{}).handlers))
	if expected := request.ListKinds(); !slices.Equal(actual, expected) {
		t.Fatalf("handlers:\n  actual %v\nexpected %v", actual, expected)
	}
}
