package ui

import (
	"strconv"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

func createBackfill(rc *requestContext, f *dagPageData) error {
	page := struct {
		*dagPageData
		Params []paramField
		Plan   *request.BackfillPlan
	}{dagPageData: f}
	fields, paramsJSON, err := parseParams(rc, f.Dag)
	page.Params = fields
	if paramsJSON != nil {
		if !rc.hasField("start") {
			rc.expected.Preview = "" // The user asks for a new preview.
		}
		var plan request.BackfillPlan
		plan, err = rc.sendRequest(request.Backfill{
			DagID: f.Dag.ID, From: rc.FormValue("from"), To: rc.FormValue("to"), MaxActiveRuns: rc.getInt("at_once", 0),
			Reprocess: request.Reprocess(rc.FormValue("reprocess")), Backwards: rc.hasField("backwards"), Params: paramsJSON, DryRun: !rc.hasField("start"),
			Expected: rc.expected,
		})
		if err == nil && rc.hasField("start") {
			return rc.finishForm(nil, f.URL+"/backfills", "Queued "+english.Plural(len(plan.Dates), "run", "")+".")
		} else if err == nil {
			page.Plan = &plan
		}
	}
	if err != nil && !rc.handleClientError(err) {
		return err
	}
	return rc.render("backfill", page)
}

// backfillRow is a backfill with its run counts.
type backfillRow struct {
	service.Backfill
	EndedCount, FailedCount, CancelledCount, Total int
}

func serveBackfillsPage(rc *requestContext, f *dagPageData) error {
	page := listPage[backfillRow]{Pager: newPager(rc, rowsPerPage)}
	listing, err := rc.svc.ListBackfills(rc.ctx, store.BackfillFilter{DagID: f.Dag.ID, Page: page.Pager.Page})
	if err != nil {
		return err
	}
	zone, err := timetable.Location(f.Dag.Schedule.Timezone)
	if err != nil {
		return err
	}
	for _, b := range listing.Items {
		b.From = b.From.In(zone)
		b.To = b.To.In(zone)
		row := backfillRow{Backfill: b, FailedCount: b.Runs[engine.RunFailed], EndedCount: b.Runs[engine.RunFailed] + b.Runs[engine.RunSuccess]}
		row.CancelledCount = b.Runs[engine.RunCancelled]
		for _, n := range b.Runs {
			row.Total += n
		}
		page.Items = append(page.Items, row)
	}
	page.Pager.Total = listing.Total
	enableLiveUpdates(rc, f.Dag.ID, "")
	return rc.render("backfills", struct {
		*dagPageData
		listPage[backfillRow]
	}{f, page})
}

// parsePathID returns the path parameter name as a positive ID, or -1, which matches no record.
func parsePathID(rc *requestContext, name string) int64 {
	if id, err := strconv.ParseInt(rc.r.PathValue(name), 10, 64); err == nil && id > 0 {
		return id
	}
	return -1
}

func pauseBackfill(rc *requestContext) error {
	_, err := rc.sendRequest(request.PauseBackfill{ID: parsePathID(rc, "backfill"), Paused: rc.hasField("paused")})
	return rc.finishForm(err, rc.getReferrer(), "")
}

func cancelBackfill(rc *requestContext) error {
	_, err := rc.sendRequest(request.CancelBackfill{ID: parsePathID(rc, "backfill")})
	return rc.finishForm(err, toLocalURL(rc.FormValue("back")), "The backfill is cancelled.")
}
