package api

import (
	"time"

	"dagc/runtime/store"
)

// newTimeRange returns the range that satisfies all four bounds. A zero bound is ignored.
func newTimeRange(gte, gt, lte, lt time.Time) store.TimeRange {
	// The store has microsecond resolution.
	if after := gt.Add(time.Microsecond); !gt.IsZero() && after.After(gte) {
		gte = after
	}
	if before := lt.Add(-time.Nanosecond); !lt.IsZero() && (lte.IsZero() || before.Before(lte)) {
		lte = before
	}
	return store.TimeRange{From: gte, To: lte}
}

// Dates contains the time filters common to runs and task instances, in a query or a body.
type Dates struct {
	DateGTE     time.Time `query:"logical_date_gte" json:"logical_date_gte,omitzero"`
	DateGT      time.Time `query:"logical_date_gt" json:"logical_date_gt,omitzero"`
	DateLTE     time.Time `query:"logical_date_lte" json:"logical_date_lte,omitzero"`
	DateLT      time.Time `query:"logical_date_lt" json:"logical_date_lt,omitzero"`
	RunAfterGTE time.Time `query:"run_after_gte" json:"run_after_gte,omitzero"`
	RunAfterGT  time.Time `query:"run_after_gt" json:"run_after_gt,omitzero"`
	RunAfterLTE time.Time `query:"run_after_lte" json:"run_after_lte,omitzero"`
	RunAfterLT  time.Time `query:"run_after_lt" json:"run_after_lt,omitzero"`
	StartGTE    time.Time `query:"start_date_gte" json:"start_date_gte,omitzero"`
	StartGT     time.Time `query:"start_date_gt" json:"start_date_gt,omitzero"`
	StartLTE    time.Time `query:"start_date_lte" json:"start_date_lte,omitzero"`
	StartLT     time.Time `query:"start_date_lt" json:"start_date_lt,omitzero"`
	EndGTE      time.Time `query:"end_date_gte" json:"end_date_gte,omitzero"`
	EndGT       time.Time `query:"end_date_gt" json:"end_date_gt,omitzero"`
	EndLTE      time.Time `query:"end_date_lte" json:"end_date_lte,omitzero"`
	EndLT       time.Time `query:"end_date_lt" json:"end_date_lt,omitzero"`
}

func (d *Dates) toTimeRanges() (logical, runAfter, started, ended store.TimeRange) {
	return newTimeRange(d.DateGTE, d.DateGT, d.DateLTE, d.DateLT),
		newTimeRange(d.RunAfterGTE, d.RunAfterGT, d.RunAfterLTE, d.RunAfterLT),
		newTimeRange(d.StartGTE, d.StartGT, d.StartLTE, d.StartLT),
		newTimeRange(d.EndGTE, d.EndGT, d.EndLTE, d.EndLT)
}
