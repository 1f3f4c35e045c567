package controller_test

import (
	"testing"
	"time"

	"dagc/runtime/request"
)

func TestRetention_KeepsHistoryWhileClockIsAhead(t *testing.T) {
	const jump = 3650 * day
	for name, setClockAhead := range map[string]func(*fixture){
		"while serving": func(f *fixture) {
			f.restart()
			f.stepUntilIdle()
			f.advanceClock(jump)
		},
		"before the first start with a retention": func(f *fixture) { f.now = f.now.Add(jump) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, `dag d { @task t { bash = "true" } }`)
			for _, date := range []string{"2026-02-01", "2026-02-02"} {
				f.sendRequest(request.Trigger{DagID: "d", LogicalDate: date})
			}
			f.finishAll()
			f.retention = 2 * day
			setClockAhead(f)
			for range 3 {
				f.restart()
				f.advanceClock(time.Hour)
			}
			assertEqual(t, "under the wrong clock", f.formatStates(), "01:success 02:success")
			f.advanceClock(-jump)
			f.advanceClock(day)
			assertEqual(t, "within the retention", f.formatStates(), "01:success 02:success")
			f.advanceClock(day)
			assertEqual(t, "after the retention", f.formatStates(), "02:success")
		})
	}
}

func TestRetention_ResumesAfterOutage(t *testing.T) {
	f := newFixture(t, newDailySource("start_date = \"2026-02-28\"\nend_date = \"2026-03-01\"\ncatchup = true", ""))
	f.finishAll()
	f.retention = 2 * day
	f.restart()
	f.advanceClock(30 * day)
	f.advanceClock(day)
	assertEqual(t, "a day after the outage", f.formatStates(), "28:success 01:success")
	f.advanceClock(day)
	assertEqual(t, "one retention after the outage", f.formatStates(), "01:success")
}
