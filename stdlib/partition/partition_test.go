package partition_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/partition"
)

func newScheme(period ir.Period, timezone string, keys ...string) *partition.Scheme {
	return testenv.Must(partition.NewScheme(&ir.Partitioning{Period: period, Timezone: timezone, Keys: keys}))
}

// The timezones change their clocks by an hour, at midnight in each direction, by half an hour, and by a day.
func TestRange_CoversTimeWithNestedUniqueNames(t *testing.T) {
	for timezone, year := range map[string]int{
		"Europe/Paris": 2026, "America/Havana": 2026, "America/Santiago": 2026, "America/St_Johns": 2010,
		"Australia/Lord_Howe": 2026, "Pacific/Apia": 2011, "Asia/Kathmandu": 2026,
	} {
		from := time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)
		for _, period := range ir.Periods {
			scheme := newScheme(period, timezone)
			previous := partition.Partition{End: scheme.At(from, "").Start}
			for part := range scheme.Range(from, from.AddDate(1, 0, 7)) {
				parsed, err := scheme.Parse(part.Name)
				last := scheme.At(part.End.Add(-time.Second), "")
				if err != nil || !parsed.Start.Equal(part.Start) || !part.Start.Equal(previous.End) || last.Name != part.Name {
					t.Fatalf("%s %s: %v follows %v, ends in %s, and parses as %v, %v", timezone, period, part, previous, last.Name, parsed, err)
				}
				previous = part
			}
		}
	}
}

func TestOverlapping_CountsHoursOfPeriod(t *testing.T) {
	hours := newScheme(ir.Hourly, "UTC")
	for _, c := range []struct {
		period        ir.Period
		name          string
		expectedCount int
		expectedFirst string
	}{
		{ir.Daily, "2026-03-28", 24, "2026-03-27T23:00Z"},
		{ir.Daily, "2026-03-29", 23, "2026-03-28T23:00Z"},
		{ir.Daily, "2026-10-25", 25, "2026-10-24T22:00Z"},
		{ir.Weekly, "2026-W01", 168, "2025-12-28T23:00Z"},
		{ir.Weekly, "2026-W53", 168, "2026-12-27T23:00Z"},
		{ir.Monthly, "2028-02", 696, "2028-01-31T23:00Z"},
	} {
		actual := hours.Overlapping(testenv.Must(newScheme(c.period, "Europe/Paris").Parse(c.name)))
		if len(actual) != c.expectedCount || actual[0].Name != c.expectedFirst {
			t.Errorf("%s: actual %d hours from %s, expected %d from %s", c.name, len(actual), actual[0].Name, c.expectedCount, c.expectedFirst)
		}
	}
}

func TestParse_NormalizesOrExplains(t *testing.T) {
	hourly := newScheme(ir.Hourly, "Europe/Paris")
	byKey := newScheme(ir.Daily, "UTC", "eu", "us")
	for _, c := range []struct {
		scheme         *partition.Scheme
		name, expected string
	}{
		{hourly, "2026-03-29T03", "2026-03-29T03:00+02:00"},
		{hourly, "2026-10-25T01:00:00Z", "2026-10-25T02:00+01:00"},
		{hourly, "2026-10-25 01:00:00+00", "2026-10-25T02:00+01:00"},
		{hourly, "2026-10-25 05:30:00+05:30", "2026-10-25T02:00+02:00"},
		{hourly, "2026-03-29 03:00:00", "2026-03-29T03:00+02:00"},
		{hourly, "2026-10-25T02", "twice; write 2026-10-25T02:00+02:00 or 2026-10-25T02:00+01:00"},
		{hourly, "2026-03-29T02", "Europe/Paris skips that time"},
		{hourly, "2026-03-29", "with names like 2026-01-15T13:00+01:00"},
		{hourly, "0001-01-01T00:00Z", "is not between 1000 and 9998"},
		{newScheme(ir.Weekly, "UTC"), "2026-03-23", "2026-W13"},
		{newScheme(ir.Weekly, "UTC"), "2026-03-24", "inside the partition 2026-W13"},
		{newScheme(ir.Weekly, "UTC"), "2025-W53", "with names like 2026-W03"},
		{byKey, "2026-03-01|asia", "the keys are eu, us"},
		{byKey, "2026-02-30|eu", "with names like 2026-01-15|eu"},
		{byKey, "eu", "with names like 2026-01-15|eu"},
		{newScheme("", ""), "eu", "with names like all"},
	} {
		part, err := c.scheme.Parse(c.name)
		if err == nil && part.Name != c.expected || err != nil && !strings.HasSuffix(err.Error(), c.expected) {
			t.Errorf("%s: actual %q, %v, expected %s", c.name, part.Name, err, c.expected)
		}
	}
}

func TestListNamed_CompletesNameFromRun(t *testing.T) {
	scheme := newScheme(ir.Daily, "UTC", "eu", "us")
	run := testenv.Must(scheme.Parse("2026-03-01|eu"))
	var actual []string
	for _, name := range []string{"us", "2026-03-05", "2026-03-06|us"} {
		actual = append(actual, testenv.Must(scheme.ListNamed(name, run, run.Start))[0].Name)
	}
	if expected := []string{"2026-03-01|us", "2026-03-05|eu", "2026-03-06|us"}; !slices.Equal(actual, expected) {
		t.Errorf("actual %v, expected %v", actual, expected)
	}
}

func TestReadNameField_KeepsValueThatIsNotString(t *testing.T) {
	for data, expected := range map[string]string{
		`{"partition": "eu"}`: "eu", `{"partition": 20260301}`: "20260301", `{"partition": ["eu"]}`: `["eu"]`,
		`{"partition": null}`: "", `{}`: "", `"eu"`: "",
	} {
		if actual := partition.ReadNameField([]byte(data)); actual != expected {
			t.Errorf("%s: actual %q, expected %q", data, actual, expected)
		}
	}
}
