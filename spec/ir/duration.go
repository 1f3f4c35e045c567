package ir

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Duration is elapsed time, written as in the language: 250ms, 1h30m, 7d.
type Duration time.Duration

var durationUnits = []struct {
	name string
	size time.Duration
}{
	{"w", 7 * 24 * time.Hour}, {"d", 24 * time.Hour}, {"h", time.Hour}, {"m", time.Minute},
	{"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond}, {"ns", time.Nanosecond},
}

// maxDurationDigits limits each number of a duration, because exact arithmetic on it takes quadratic time.
const maxDurationDigits = 60

var durationTermPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d+(?:\.\d+)?)(ms|us|ns|w|d|h|m|s)`)
})

// ParseDuration parses a sequence of numbers with the units w, d, h, m, s, ms, us and ns.
func ParseDuration(text string) (Duration, error) {
	remaining, negative := strings.CutPrefix(text, "-")
	total := new(big.Rat)
	for first := true; first || remaining != ""; first = false {
		term := durationTermPattern().FindStringSubmatch(remaining)
		if term == nil || len(term[1]) > maxDurationDigits {
			return 0, fmt.Errorf("%q is not a duration such as 250ms, 30s, 5m, 1h30m, 7d or 2w", text)
		}
		count, _ := new(big.Rat).SetString(term[1])
		for _, unit := range durationUnits {
			if unit.name == term[2] {
				total.Add(total, count.Mul(count, big.NewRat(int64(unit.size), 1)))
			}
		}
		remaining = remaining[len(term[0]):]
	}
	nanos := new(big.Int).Quo(total.Num(), total.Denom())
	if negative {
		nanos.Neg(nanos)
	}
	if !nanos.IsInt64() {
		return 0, fmt.Errorf("the duration %s is longer than 292 years", text)
	}
	return Duration(nanos.Int64()), nil
}

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String formats d with the largest units that fit, up to days.
func (d Duration) String() string {
	if d == 0 {
		return "0s"
	}
	var text []byte
	remaining := uint64(d)
	if d < 0 {
		text = append(text, '-')
		remaining = -remaining
	}
	for _, unit := range durationUnits[1:] {
		if count := remaining / uint64(unit.size); count > 0 {
			text = append(strconv.AppendUint(text, count, 10), unit.name...)
			remaining %= uint64(unit.size)
		}
	}
	return string(text)
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}

// Rounded formats a measured duration for display, with reduced precision.
func (d Duration) Rounded() string {
	switch exact := time.Duration(d); {
	case exact >= time.Minute || exact%time.Second == 0:
		return Duration(exact.Round(time.Second)).String()
	case exact >= time.Second:
		return strconv.FormatFloat(exact.Seconds(), 'f', 1, 64) + "s"
	default:
		return strconv.FormatInt(exact.Milliseconds(), 10) + "ms"
	}
}
