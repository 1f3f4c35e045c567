package funcs

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// Methods returns the methods of times or durations, sorted by name, and nil for other kinds. Their
// signatures omit the receiver.
func Methods(kind ir.Kind) []*Func {
	switch kind {
	case ir.KindTime:
		return timeMethods()
	case ir.KindDuration:
		return durationMethods()
	default:
		return nil
	}
}

// CallMethod calls a method of args[0] with the other args.
func CallMethod(budget *Budget, name string, args []value.Value) (value.Value, error) {
	kind := value.KindName(args[0])
	f := findByName(Methods(ir.Kind(kind)), name)
	if f == nil {
		return nil, fmt.Errorf("%s has no method `%s`", kind, name)
	}
	if !slices.ContainsFunc(f.Signatures, func(s Signature) bool { return s.matchArguments(args[1:]) }) {
		return nil, fmt.Errorf("wrong arguments for %s; call it as %s", name, f.Usage())
	}
	if t, isTime := args[0].(time.Time); isTime {
		args[0] = t.In(budget.Location)
	}
	return f.apply(budget, args)
}

var timeMethods = sync.OnceValue(func() []*Func {
	newComponentMethod := func(name, doc string, get func(time.Time) int) *Func {
		return newFunc(name, doc, adaptUnary(get), newSignature(ir.IntType))
	}
	comparisonSignature := newSignature(ir.BoolType, newParam("other", ir.TimeType))
	return sortByName([]*Func{
		newComponentMethod("Year", "The year.", time.Time.Year),
		newComponentMethod("Month", "The month, from 1 to 12.", func(t time.Time) int { return int(t.Month()) }),
		newComponentMethod("Day", "The day of the month, from 1.", time.Time.Day),
		newComponentMethod("Hour", "The hour, from 0 to 23.", time.Time.Hour),
		newComponentMethod("Minute", "The minute, from 0 to 59.", time.Time.Minute),
		newComponentMethod("Second", "The second, from 0 to 59.", time.Time.Second),
		newComponentMethod("Weekday", "The day of the week, from 0 for Sunday to 6 for Saturday.", func(t time.Time) int { return int(t.Weekday()) }),
		newComponentMethod("YearDay", "The day of the year, from 1.", time.Time.YearDay),
		newComponentMethod("Unix", "The whole seconds since the start of 1970, UTC.", func(t time.Time) int { return int(t.Unix()) }),
		newComponentMethod("UnixMilli", "The whole milliseconds since the start of 1970, UTC.", func(t time.Time) int { return int(t.UnixMilli()) }),
		newFunc("Format", "The time in a Go layout, which shows how 2006-01-02 15:04:05 would be written.",
			adaptBinary(time.Time.Format), newSignature(ir.StringType, newStringParam("layout"))),
		newFunc("Before", "Whether the time is earlier than the other.", adaptBinary(time.Time.Before), comparisonSignature),
		newFunc("After", "Whether the time is later than the other.", adaptBinary(time.Time.After), comparisonSignature),
	})
})

var durationMethods = sync.OnceValue(func() []*Func {
	return sortByName([]*Func{
		newFunc("Hours", "The duration in hours.", adaptUnary(time.Duration.Hours), newSignature(ir.FloatType)),
		newFunc("Minutes", "The duration in minutes.", adaptUnary(time.Duration.Minutes), newSignature(ir.FloatType)),
		newFunc("Seconds", "The duration in seconds.", adaptUnary(time.Duration.Seconds), newSignature(ir.FloatType)),
		newFunc("Milliseconds", "The duration in whole milliseconds.",
			adaptUnary(func(d time.Duration) int { return int(d.Milliseconds()) }), newSignature(ir.IntType)),
	})
})
