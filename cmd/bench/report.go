package main

import (
	"fmt"
	"time"
)

func formatMilliseconds(d time.Duration) string {
	ms := d.Seconds() * 1000
	if ms >= 100 {
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.3g ms", ms)
}

func (b *bench) printResult(c, reference *subject, unit string) {
	fmt.Fprintf(b.out, "  %-26s %9s  %9s a %s  %7.0f/s  cpu %9s", c.name, formatMilliseconds(c.wall),
		formatMilliseconds(c.timePerUnit()), unit, 1/c.timePerUnit().Seconds(), formatMilliseconds(c.cpu))
	if c.peakBytes > 0 {
		fmt.Fprintf(b.out, "  %4d MiB", c.peakBytes>>20)
	}
	if c.databaseCPU > 0 {
		fmt.Fprintf(b.out, " + %s in PostgreSQL", formatMilliseconds(c.databaseCPU))
	}
	if c != reference {
		fmt.Fprintf(b.out, "  %.2fx", float64(c.timePerUnit())/float64(reference.timePerUnit()))
	}
	fmt.Fprintln(b.out)
}

// checkMaxRatio reports whether actual is at most limit times base. description names base.
func (b *bench) checkMaxRatio[N ~int64](limit float64, description string, actual, base N) {
	ratio := float64(actual) / float64(base)
	b.reportTarget(fmt.Sprintf("at most %gx %s", limit, description), ratio, base > 0, ratio <= limit)
}

// checkMinSpeedup reports whether dagc's rate is at least limit times the competitor's.
func (b *bench) checkMinSpeedup(limit float64, description string, dagc, competitor *subject) {
	ratio := float64(competitor.timePerUnit()) / float64(dagc.timePerUnit())
	b.reportTarget(fmt.Sprintf("at least %gx %s", limit, description), ratio, competitor != nil, ratio >= limit)
}

func (b *bench) reportSkipped(reason string) {
	b.skippedCount++
	fmt.Fprintf(b.out, "  SKIPPED: %s\n", reason)
}

func (b *bench) reportTarget(target string, ratio float64, isMeasured, isMet bool) {
	switch {
	case !isMeasured:
		b.reportSkipped(target + ", since that competitor is not installed")
	case isMet:
		b.metCount++
		fmt.Fprintf(b.out, "  met: %.2fx, and the target is %s\n", ratio, target)
	default:
		b.missedCount++
		fmt.Fprintf(b.out, "  MISSED: %.2fx, and the target is %s\n", ratio, target)
	}
}
