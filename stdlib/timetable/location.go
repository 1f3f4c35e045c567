package timetable

import (
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // A host need not have a timezone database.
	"unicode"
)

var locationCache sync.Map

// Location returns the timezone with the given IANA name, or UTC if name is empty. It never returns the
// host's local timezone, so a dag behaves the same on every machine.
func Location(name string) (*time.Location, error) {
	if name == "UTC" || name == "" {
		return time.UTC, nil
	}
	if loc, ok := locationCache.Load(name); ok {
		return loc.(*time.Location), nil
	}
	if isZoneName(name) {
		if loc, err := time.LoadLocation(name); err == nil {
			cached, _ := locationCache.LoadOrStore(name, loc)
			return cached.(*time.Location), nil
		}
	}
	return nil, fmt.Errorf("there is no timezone %q; use an IANA name such as \"Europe/Paris\" or \"UTC\"", name)
}

// isZoneName rejects host-dependent names: Local, localtime, posixrules, right/UTC, and europe/paris on a
// case-insensitive file system.
func isZoneName(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || !unicode.IsUpper(rune(part[0])) {
			return false
		}
	}
	return name != "Local"
}
