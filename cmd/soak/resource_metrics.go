package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// gauge is a server metric that must not grow.
type gauge struct {
	name string
	// tolerance is the largest permitted increase.
	tolerance float64
}

func listStableGauges() []gauge {
	return []gauge{
		{"process_resident_memory_bytes", 8 << 20},
		{"go_memstats_heap_alloc_bytes", 2 << 20},
		{"go_goroutines", 5},
		{"process_open_fds", 5},
	}
}

// gaugeSamples contains the values of each gauge in chronological order.
type gaugeSamples map[string][]float64

// add parses the gauges from metricsText, which is in the Prometheus text format.
func (s *gaugeSamples) add(metricsText string) {
	if *s == nil {
		*s = gaugeSamples{}
	}
	for _, g := range listStableGauges() {
		_, suffix, _ := strings.Cut(metricsText, "\n"+g.name+" ")
		text, _, _ := strings.Cut(suffix, "\n")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			(*s)[g.name] = append((*s)[g.name], value)
		}
	}
}

// computeQuarterMedians returns a gauge's median in each quarter of the soak.
func (s gaugeSamples) computeQuarterMedians(g gauge) (medians [4]float64) {
	values := s[g.name]
	for i := range medians {
		if part := slices.Sorted(slices.Values(values[i*len(values)/4 : (i+1)*len(values)/4])); len(part) > 0 {
			medians[i] = part[len(part)/2]
		}
	}
	return medians
}

// findViolations compares the last quarter with the second. The first is skipped as cache warm-up.
func (s gaugeSamples) findViolations() (violations []error) {
	for _, g := range listStableGauges() {
		if q := s.computeQuarterMedians(g); q[1] == 0 {
			violations = append(violations, fmt.Errorf("too few samples of %s", g.name))
		} else if q[3] > q[1]+g.tolerance {
			violations = append(violations, fmt.Errorf("%s rose from %.0f to %.0f", g.name, q[1], q[3]))
		}
	}
	return violations
}
