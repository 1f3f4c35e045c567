package ir

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxRateCount is the largest Rate.Count.
const MaxRateCount = 100_000

// Pool is the declaration of a pool.
type Pool struct {
	Name string `json:"name"`
	// Slots is zero for no limit.
	Slots int  `json:"slots,omitzero"`
	Rate  Rate `json:"rate,omitzero"`
	Meta  Meta `json:"meta,omitzero"`
}

// HasSameLimits reports whether p and other have equal slots and rates.
func (p Pool) HasSameLimits(other Pool) bool { return p.Slots == other.Slots && p.Rate == other.Rate }

func (p Pool) validate() error {
	if p.Rate != (Rate{}) && (p.Rate.Count < 1 || p.Rate.Count > MaxRateCount || p.Rate.Period <= 0) {
		return fmt.Errorf("a rate needs a count from 1 to %d and a positive period", MaxRateCount)
	}
	return cmp.Or(validateID(p.Name), validateNonNegative("slots", p.Slots))
}

// Rate allows at most Count starts in any interval of length Period.
type Rate struct {
	Count  int      `json:"count"`
	Period Duration `json:"period"`
}

// ParseRate parses a count, a slash, and a duration or its unit: "10/s" or "100/15m".
func ParseRate(text string) (Rate, error) {
	countText, periodText, _ := strings.Cut(text, "/")
	periodText = strings.TrimSpace(periodText)
	if strings.IndexAny(periodText, "0123456789") != 0 {
		periodText = "1" + periodText
	}
	count, countErr := strconv.Atoi(strings.TrimSpace(countText))
	period, periodErr := ParseDuration(periodText)
	switch {
	case countErr != nil || periodErr != nil:
		return Rate{}, fmt.Errorf(`%q is not a rate such as "10/s", "500/h" or "100/15m"`, text)
	case count < 1 || count > MaxRateCount:
		return Rate{}, fmt.Errorf("the count of the rate %q must be from 1 to %d", text, MaxRateCount)
	case time.Duration(period) < time.Millisecond:
		return Rate{}, fmt.Errorf("the period of the rate %q must be at least 1ms", text)
	}
	return Rate{count, period}, nil
}

// String returns the text that ParseRate parses, or "" for the zero Rate.
func (r Rate) String() string {
	if r.Count == 0 {
		return ""
	}
	period := r.Period.String()
	if unit := strings.TrimPrefix(period, "1"); !strings.ContainsAny(unit, "0123456789") {
		period = unit
	}
	return strconv.Itoa(r.Count) + "/" + period
}
