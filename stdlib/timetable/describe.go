package timetable

import (
	"cmp"
	"slices"
	"strings"

	"dagc/spec/ir"
)

// Describe formats s on one line for a listing, such as "0 2 * * * (Europe/Paris)", "every 1h30m |
// s3://lake/orders" or "manual".
func Describe(s ir.Schedule) string {
	var timeSchedule string
	switch crons := strings.Join(s.ListCrons(), " | "); {
	case crons != "" && s.Timezone != "" && s.Timezone != "UTC":
		timeSchedule = crons + " (" + s.Timezone + ")"
	case crons != "":
		timeSchedule = crons
	case s.Continuous:
		timeSchedule = "@continuous"
	case s.Every != 0:
		timeSchedule = "every " + s.Every.String()
	case s.Late != nil:
		return "when " + s.Late.URI + " is late"
	case s.Once:
		timeSchedule = "@once"
	}
	switch {
	case s.Assets == nil:
		return cmp.Or(timeSchedule, "manual")
	case timeSchedule == "":
		return describeAssets(*s.Assets)
	default:
		return timeSchedule + " | " + describeAssets(*s.Assets)
	}
}

func describeAssets(c ir.AssetCondition) string {
	var operands []string
	for _, operand := range slices.Concat(c.All, c.Any) {
		text := describeAssets(operand)
		if operand.URI == "" {
			text = "(" + text + ")"
		}
		operands = append(operands, text)
	}
	if len(c.All) > 0 {
		return strings.Join(operands, " & ")
	}
	return cmp.Or(c.URI, strings.Join(operands, " | "))
}
