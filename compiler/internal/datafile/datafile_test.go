package datafile_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"dagc/compiler/internal/datafile"
	"dagc/lang/diag"
	"dagc/stdlib/value"
)

func TestDecode_KeepsSpellingOfYAMLNumbers(t *testing.T) {
	spelled := map[string]value.Value{"1.10": 1.1, "1234e56": 1234e56, "+4912345": 4912345, "0x1F": 31, "1_000": 1000, "1.": 1.0}
	all := map[string]value.Value{"007": "007", "12": 12, "2.0": 2.0, "1e-3": 0.001, "!!float 1.10": 1.1, "True": true}
	maps.Copy(all, spelled)
	for scalar, expected := range all {
		actual, spelling, problem := datafile.Decode(diag.NewSource("data.yaml", []byte(scalar)))
		hasSpelling := spelling != nil && spelling.Number.Text == scalar
		if problem != nil || actual != expected || hasSpelling != (spelled[scalar] != nil) {
			t.Errorf("%s: actual %#v with spelling %v (%v), expected %#v", scalar, actual, spelling, problem, expected)
		}
	}
}

func TestDecode_RejectsAliasBombWithoutExpandingIt(t *testing.T) {
	var text strings.Builder
	text.WriteString("a0: &a0 1\n")
	for level := range 70 {
		fmt.Fprintf(&text, "a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n", level+1, level)
	}
	var problem *diag.Diagnostic
	allocationCount := testing.AllocsPerRun(1, func() {
		_, _, problem = datafile.Decode(diag.NewSource("data.yaml", []byte(text.String())))
	})
	if problem == nil || !strings.Contains(problem.Message, "more than 10000000 values") || allocationCount > 100_000 {
		t.Errorf("actual %v after %.0f allocations, expected an immediate error with the limit", problem, allocationCount)
	}
}
