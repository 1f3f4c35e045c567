package timetable

import (
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	robfig "github.com/robfig/cron/v3"
)

// field describes one of the five cron fields.
type field struct {
	label     string
	option    robfig.ParseOption
	low, high int
	// names contains the names of the values, starting at low.
	names []string
}

const (
	minuteField = iota
	hourField
	dayField
	monthField
	weekdayField
)

var fields = [5]field{
	{"minute", robfig.Minute, 0, 59, nil},
	{"hour", robfig.Hour, 0, 23, nil},
	{"day of the month", robfig.Dom, 1, 31, nil},
	{"month", robfig.Month, 1, 12, strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	{"day of the week", robfig.Dow, 0, 6, strings.Fields("sun mon tue wed thu fri sat")},
}

// starBit is the bit that robfig/cron sets for `*`.
const starBit = 1 << 63

// standardItem excludes malformed items that robfig/cron accepts, such as `*-5`, `+5` and the empty string.
var standardItem = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\*|\w+(-\w+)?)(/\d+)?$`)
})

// parseItem returns the bit set of `*`, `n` or `n-m`, each with an optional `/step`.
func (f field) parseItem(item string) (uint64, error) {
	set, ok := f.parseStandardItem(item)
	if !ok {
		return f.parseExtendedItem(item)
	}
	bounds, _, hasStep := strings.Cut(item, "/")
	if bounds == "*" {
		if hasStep {
			set &^= starBit // Airflow does not treat `*/1` as `*`.
		}
		return set, nil
	}
	// `n/step` is the range from n to f.high.
	isRange := strings.Contains(bounds, "-")
	boundsSet, _ := f.parseStandardItem(bounds)
	if isRange && bits.OnesCount64(boundsSet) == 1 || hasStep && boundsSet == 1<<f.high {
		return 0, f.newEqualBoundsError(item)
	}
	return set, nil
}

// parseStandardItem parses item with robfig/cron, and reports whether it is valid standard syntax.
func (f field) parseStandardItem(item string) (uint64, bool) {
	if !standardItem().MatchString(item) {
		return 0, false
	}
	schedule, err := robfig.NewParser(f.option).Parse(item)
	if err != nil {
		return 0, false
	}
	spec := schedule.(*robfig.SpecSchedule)
	return map[robfig.ParseOption]uint64{
		robfig.Minute: spec.Minute, robfig.Hour: spec.Hour, robfig.Dom: spec.Dom, robfig.Month: spec.Month, robfig.Dow: spec.Dow,
	}[f.option], true
}

// parseExtendedItem parses an item that is not standard syntax. It accepts a wrapping range such as FRI-MON and
// 7 for Sunday, and returns an error that names the cause for anything else.
func (f field) parseExtendedItem(item string) (uint64, error) {
	bounds, stepText, hasStep := strings.Cut(item, "/")
	step := 1
	if hasStep {
		parsed, err := strconv.ParseUint(stepText, 10, 16)
		if err != nil || parsed == 0 {
			return 0, fmt.Errorf("the step after `/` must be a whole number from 1, not %.20q", stepText)
		}
		step = int(parsed)
	}
	lowText, highText, isRange := strings.Cut(bounds, "-")
	low, err := f.parseValue(lowText)
	if err != nil {
		return 0, err
	}
	switch {
	case !isRange && !hasStep:
		return 1 << low, nil
	case !isRange:
		return buildRangeSet(low, f.high, step), nil
	}
	high, err := f.parseValue(highText)
	switch {
	case err != nil:
		return 0, err
	case low < high:
		return buildRangeSet(low, high, step), nil
	case low > high:
		return f.buildWrappingSet(low, high, step), nil
	case f.option == robfig.Dow && highText == "7" && lowText != highText:
		return buildRangeSet(f.low, f.high, step), nil
	default:
		return 0, f.newEqualBoundsError(item)
	}
}

func (f field) newEqualBoundsError(item string) error {
	bounds, _, _ := strings.Cut(item, "/")
	lowText, _, _ := strings.Cut(bounds, "-")
	return fmt.Errorf("`%.20s` starts and ends at the same %s, which Airflow reads as all of them and cron as one; write `*` or `%s`",
		item, f.label, lowText)
}

func buildRangeSet(low, high, step int) (set uint64) {
	for n := low; n <= high; n += step {
		set |= 1 << n
	}
	return set
}

// buildWrappingSet returns the bit set of a range with low > high. If step skips f.low, Airflow resumes one value
// late, and so does this function.
func (f field) buildWrappingSet(low, high, step int) uint64 {
	resumeValue := low + ((f.high-low)/step+1)*step - (f.high - f.low + 1)
	if resumeValue > f.low {
		resumeValue++
	}
	return buildRangeSet(low, f.high, step) | buildRangeSet(resumeValue, high, step)
}

func (f field) parseValue(text string) (int, error) {
	if i := slices.Index(f.names, text); i >= 0 {
		return f.low + i, nil
	}
	validValues := fmt.Sprintf("%d to %d", f.low, f.high)
	if f.names != nil {
		validValues += " or " + strings.ToUpper(f.names[0]) + " to " + strings.ToUpper(f.names[len(f.names)-1])
	}
	parsed, err := strconv.ParseUint(text, 10, 16)
	switch n := int(parsed); {
	case text == "":
		return 0, fmt.Errorf("the %s is missing beside a `,`, `-` or `/`", f.label)
	case err != nil:
		return 0, fmt.Errorf("there is no %s %.20q; use %s", f.label, text, validValues)
	case n == 7 && f.option == robfig.Dow:
		return 0, nil
	case n < f.low || n > f.high:
		return 0, fmt.Errorf("there is no %s %d; use %s", f.label, n, validValues)
	default:
		return n, nil
	}
}
