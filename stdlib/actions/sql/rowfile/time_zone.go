package rowfile

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"dagc/stdlib/value"
)

// hasZoneSuffix reports whether an offset or a zone name follows the time of day in text.
func hasZoneSuffix(text []byte) bool {
	var clock []byte
	switch {
	case len(text) > 10 && text[4] == '-' && text[7] == '-': // 2026-03-01T06:30
		clock = text[11:]
	case len(text) > 8 && containsOnlyDigits(text[:8]): // 20260301T0630
		clock = text[9:]
	default:
		_, clock, _ = bytes.Cut(text, []byte(":"))
	}
	suffix := bytes.TrimLeft(clock, "0123456789:. ")
	if len(suffix) == 0 {
		return false
	}
	switch string(bytes.ToUpper(suffix)) {
	case "AM", "PM", "AD", "BC":
		return false
	}
	return true
}

// convertToWallClock returns the wall-clock time in location of text, which has a zone suffix. It rejects an instant
// that would be read back as another.
func convertToWallClock(text string, location *time.Location) ([]byte, error) {
	isoText := text
	if prefix, isUTC := strings.CutSuffix(text, " UTC"); isUTC {
		isoText = prefix + "Z"
	}
	instant, err := value.ParseTime(isoText, location)
	if err != nil {
		return nil, fmt.Errorf("cannot convert %s to the dag's timezone; write it as 2026-03-01 06:30:00+01:00", value.Quote(text))
	}
	if _, last := value.FindInstants(value.WallClock(instant), location); !last.Equal(instant) {
		return nil, fmt.Errorf("%s is in an hour that %s repeats, so the column must have a time zone to store it",
			value.Quote(text), location)
	}
	return instant.AppendFormat(nil, "2006-01-02 15:04:05.999999999"), nil
}
