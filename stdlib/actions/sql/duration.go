package sql

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"time"

	"dagc/stdlib/value"
)

// intervalPattern matches a PostgreSQL interval without months, and a MySQL TIME.
var intervalPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(-?\d{1,4}) days? ?)?(?:([+-]?)(\d{1,6}):(\d\d):(\d\d(?:\.\d+)?))?$`)
})

// parseDuration converts a cell that is an interval or a number of seconds.
func parseDuration(cell value.Value) (time.Duration, bool) {
	switch c := cell.(type) {
	case float64:
		return parseDuration(decimal(strconv.FormatFloat(c, 'f', -1, 64)))
	case int, decimal:
		d, err := time.ParseDuration(fmt.Sprint(c) + "s")
		return d, err == nil
	case string:
		parts := intervalPattern().FindStringSubmatch(c)
		if c == "" || parts == nil {
			return 0, false
		}
		// intervalPattern matches only text that ParseDuration accepts.
		days, _ := time.ParseDuration(cmp.Or(parts[1], "0") + "h")
		clock, _ := time.ParseDuration(fmt.Sprintf("%s0%sh0%sm0%ss", parts[2], parts[3], parts[4], parts[5]))
		return 24*days + clock, true
	default:
		return 0, false
	}
}
