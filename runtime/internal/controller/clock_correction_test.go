package controller_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
)

// runWithClockAhead finishes the runs that are due after offset, and then corrects the clock.
func (f *fixture) runWithClockAhead(offset time.Duration) {
	f.finishAll()
	f.advanceClock(offset)
	f.finishAll()
	f.now = f.now.Add(-offset)
}

func (f *fixture) countScheduleProblems() int {
	activity := f.sendRequest(request.GetActivity{})
	return activity.CountProblems()[request.ScheduleInFuture]
}

func TestClockCorrection_ResumesWithoutDoublingRun(t *testing.T) {
	for _, correction := range []string{"restart", "live"} {
		t.Run(correction, func(t *testing.T) {
			f := newFixture(t, newDailySource("", ""))
			f.runWithClockAhead(3 * day)
			if correction == "restart" {
				f.restart()
			}
			for range 4 {
				f.advanceClock(day)
				assertEqual(t, "problem count", f.countScheduleProblems(), 0)
				f.finishAll()
			}
			assertEqual(t, "runs", f.formatStates(), "01:success 02:success 03:success 04:success 05:success")
			assertEqual(t, "id of the early run", f.listRuns("d")[3].ID, 2)
		})
	}
}

func TestClockCorrection_ReplansScheduleThatSeemedEnded(t *testing.T) {
	f := newFixture(t, newDailySource(`end_date = "2026-03-10"`, ""))
	f.runWithClockAhead(30 * day)
	f.restart()
	f.advanceClock(day)
	assertEqual(t, "runs", f.formatStates(), "01:success 02:running")
}

func TestClockCorrection_NeverRepeatsDeletedRun(t *testing.T) {
	for name, deleteRuns := range map[string]func(*fixture){
		"clean":  func(f *fixture) { f.sendRequest(request.Clean{Before: f.now}) },
		"delete": func(f *fixture) { f.sendRequest(request.DeleteRun{RunRef: f.getRunRef(1)}) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, newDailySource("", ""))
			for range 3 {
				f.finishAll()
				f.advanceClock(day)
			}
			f.finishAll()
			deleteRuns(f)
			expected := f.formatStates()
			f.now = epoch // The clock is now behind.
			f.restart()
			f.stepUntilIdle()
			f.advanceClock(day)
			assertEqual(t, "runs", f.formatStates(), expected)
			assertEqual(t, "problem count", f.countScheduleProblems(), 1)
			f.advanceClock(2 * day)
			assertEqual(t, "problem count under the correct clock", f.countScheduleProblems(), 0)
			assertEqual(t, "runs under the correct clock", f.formatStates(), expected)
		})
	}
}

func TestResetSchedule_RerunsEarlyDatesWhenDue(t *testing.T) {
	f := newFixture(t, newDailySource("start_date = \"2026-03-01\"\ncatchup = true", ""))
	f.runWithClockAhead(3 * day)
	f.restart()
	f.stepUntilIdle()
	problems := f.sendRequest(request.GetActivity{}).Problems
	assertEqual(t, "problem count", len(problems), 1)
	assertEqual(t, problems[0].Message, strings.Contains(problems[0].Message, "dagc dags reset-schedule d"), true)
	assertEqual(t, "dry run count", f.sendRequest(request.ResetSchedule{DagID: "d", DryRun: true}), 3)
	assertEqual(t, "deleted count", f.sendRequest(request.ResetSchedule{DagID: "d"}), 3)
	assertEqual(t, "problem count after the reset", f.countScheduleProblems(), 0)
	f.advanceClock(day)
	assertEqual(t, "runs", f.formatStates(), "01:success 02:running")
	_, err := request.Do(t.Context(), f, "alice", request.ResetSchedule{DagID: "d"})
	assertEqual(t, "a second reset is a conflict", errors.Is(err, errcode.ErrConflict), true)
}
