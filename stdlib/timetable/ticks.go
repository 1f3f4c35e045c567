package timetable

import "time"

// direction is the direction of a search in time.
type direction int

const (
	forward  direction = 1
	backward direction = -1
)

// precedes reports whether a is strictly before b in direction d.
func (d direction) precedes(a, b time.Time) bool { return b.Compare(a) == int(d) }

// ticker is the set of instants of a schedule, ignoring its start and end dates.
type ticker interface {
	// nextTick returns the nearest instant strictly after from in direction dir.
	nextTick(from time.Time, dir direction) (time.Time, bool)
}

// periodicTicker ticks at integer multiples of period from origin.
type periodicTicker struct {
	origin time.Time
	period time.Duration
}

func (e periodicTicker) nextTick(from time.Time, dir direction) (time.Time, bool) {
	// Sub saturates at 292 years, so a distant instant needs several iterations.
	nearest := e.origin
	for from.Sub(nearest).Abs() >= e.period {
		nearest = nearest.Add(from.Sub(nearest).Truncate(e.period))
	}
	if dir.precedes(from, nearest) {
		return nearest, true
	}
	return nearest.Add(time.Duration(dir) * e.period), true
}

// unionTicker ticks once at each instant of any of its cron expressions.
type unionTicker []*cron

func parseCronList(texts []string, loc *time.Location) (_ unionTicker, err error) {
	union := make(unionTicker, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		union[i], err = parseCron(texts[i], loc)
	}
	return union, err
}

func (u unionTicker) nextTick(from time.Time, dir direction) (nearest time.Time, found bool) {
	for _, member := range u {
		if tick, ok := member.nextTick(from, dir); ok && (!found || dir.precedes(tick, nearest)) {
			nearest = tick
			found = true
		}
	}
	return nearest, found
}

// singleTicker ticks at one instant.
type singleTicker struct{ instant time.Time }

func (o singleTicker) nextTick(from time.Time, dir direction) (time.Time, bool) {
	return o.instant, dir.precedes(from, o.instant)
}

// emptyTicker is the ticker of a dag without a time-based schedule.
type emptyTicker struct{}

func (emptyTicker) nextTick(time.Time, direction) (time.Time, bool) { return time.Time{}, false }
