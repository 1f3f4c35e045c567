// Package sensor implements the actions that only wait: for a file, a time or a delay.
//
// Each poke returns immediately. The scheduler does the waiting between pokes.
package sensor

import (
	"context"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// Until returns the `until` action.
func Until() *action.Action {
	return newTimeSensor(action.Key{Name: "until", Type: ir.TimeType, Required: true, Doc: "Waits until a time."},
		func(try *action.Try) time.Time { return try.Time("until") })
}

// Delay returns the `delay` action.
func Delay() *action.Action {
	return newTimeSensor(action.Key{Name: "delay", Type: ir.DurationType, Required: true, Doc: "Waits this long from the task's start."},
		func(try *action.Try) time.Time { return try.FirstPokeTime.Add(try.Duration("delay")) })
}

func newTimeSensor(key action.Key, getDueTime func(*action.Try) time.Time) *action.Action {
	return &action.Action{
		Keys: []action.Key{key}, SensorOnly: true, NoOutput: true, InScheduler: true,
		Run: func(_ context.Context, try *action.Try) (value.Value, error) {
			if dueTime := getDueTime(try); try.Now.Before(dueTime) {
				return nil, action.NotReady{Reason: "waiting until " + dueTime.In(try.Location).Format(time.RFC3339), Until: dueTime}
			}
			return nil, nil
		},
	}
}
