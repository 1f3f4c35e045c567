package partition_test

import (
	"testing"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/partition"
)

var irregularTimezones = []string{
	"UTC", "Europe/Paris", "America/Havana", "America/St_Johns", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Kathmandu",
	"America/Sao_Paulo", "Antarctica/Troll", "Pacific/Kwajalein", "Africa/Casablanca", "Asia/Tehran", "Pacific/Chatham",
}

func selectScheme(index uint8, keys ...string) *partition.Scheme {
	periodCount := len(ir.Periods)
	return newScheme(ir.Periods[int(index)%periodCount], irregularTimezones[int(index)/periodCount%len(irregularTimezones)], keys...)
}

func assertRoundTrips(t *testing.T, scheme *partition.Scheme, expected partition.Partition) {
	t.Helper()
	actual, err := scheme.Parse(expected.Name)
	if err != nil || actual.Name != expected.Name || !actual.Start.Equal(expected.Start) || !actual.End.Equal(expected.End) {
		t.Fatalf("actual %v (%v), expected %v", actual, err, expected)
	}
}

// FuzzAt checks that an instant is in its partition, which adjoins its neighbours and is identified by its name.
func FuzzAt(f *testing.F) {
	f.Add(uint8(4), uint32(1792890000/900))
	f.Add(uint8(21), uint32(1325239200/900))
	f.Add(uint8(5), uint32(2240524800/900))
	f.Fuzz(func(t *testing.T, schemeIndex uint8, quarterHourCount uint32) {
		const maxQuarterHourCount = 130 * 365 * 96
		instant := time.Unix(int64(quarterHourCount%maxQuarterHourCount)*900, 0)
		scheme := selectScheme(schemeIndex)
		part := scheme.At(instant, "")
		if instant.Before(part.Start) || !instant.Before(part.End) {
			t.Fatalf("%v is outside %v", instant, part)
		}
		previous, next := scheme.At(part.Start.Add(-time.Second), ""), scheme.At(part.End, "")
		if !previous.End.Equal(part.Start) || !next.Start.Equal(part.End) {
			t.Fatalf("%v, %v and %v do not adjoin", previous, part, next)
		}
		assertRoundTrips(t, scheme, part)
	})
}

// FuzzParse checks that an accepted name has a canonical form, and that it is inside the bound with the same text.
func FuzzParse(f *testing.F) {
	for i, period := range []string{
		"2026-03-29T14", "2026-03-29", "2026-W13", "2026-03", "2026-10-25T02:00+02:00", "2026-01-01 00:00:00+01",
		"1000-W01", "9998-12", "1900-01-01T00",
	} {
		f.Add(uint8(i), period)
	}
	f.Fuzz(func(t *testing.T, schemeIndex uint8, period string) {
		scheme := selectScheme(schemeIndex, "eu", "us")
		start, end, boundErr := scheme.ParseBound(period)
		if boundErr == nil && end.Before(start) {
			t.Fatalf("the bound starts at %v, and ends at %v", start, end)
		}
		part, err := scheme.Parse(period + "|eu")
		if err != nil {
			return
		}
		assertRoundTrips(t, scheme, part)
		if boundErr != nil || part.Start.Before(start) || part.End.After(end) {
			t.Fatalf("%v is outside the bound from %v to %v (%v)", part, start, end, boundErr)
		}
	})
}
