package ui

import (
	"cmp"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

type auditView struct {
	listPage[store.AuditEntry]
	Operations []auth.Operation
}

func serveAuditPage(rc *requestContext) error {
	page := auditView{listPage[store.AuditEntry]{Pager: newPager(rc, rowsPerPage)}, auth.ListAuditedOperations()}
	filter, err := parseAuditFilter(rc)
	if err != nil {
		rc.handleClientError(err)
		return rc.render("audit", page)
	}
	filter.Page = page.Pager.Page
	entries, err := rc.svc.Auth().ListAuditEntries(rc.ctx, filter)
	if err != nil {
		return err
	}
	page.Pager.Total = entries.Total
	page.Items = entries.Items
	return rc.render("audit", page)
}

// parseAuditFilter reads the query parameters. `from` and `to` are inclusive days in the page's timezone.
func parseAuditFilter(rc *requestContext) (store.AuditFilter, error) {
	parseDay := func(name string) (store.TimeRange, error) {
		if getTrimmed(rc, name) == "" {
			return store.TimeRange{}, nil
		}
		date, err := time.Parse(time.DateOnly, getTrimmed(rc, name))
		if err != nil {
			return store.TimeRange{}, errcode.Invalid(name, "`%s` is %q, expected a date such as 2026-03-01", name, getTrimmed(rc, name))
		}
		return getDayRange(date, rc.Zone), nil
	}
	filter := store.AuditFilter{
		User: getTrimmed(rc, "user"), Operation: getTrimmed(rc, "operation"), DagID: getTrimmed(rc, "dag"), RunID: getTrimmed(rc, "run"),
	}
	if task := getTrimmed(rc, "task"); task != "" {
		filter.Conditions = store.Conditions{store.NewAuditTaskCondition(task)}
	}
	firstDay, fromErr := parseDay("from")
	lastDay, toErr := parseDay("to")
	filter.At = store.TimeRange{From: firstDay.From, To: lastDay.To}
	if !filter.At.To.IsZero() && filter.At.To.Before(filter.At.From) {
		return filter, errcode.Invalid("to", "`to` is %s, which is before `from`, %s", getTrimmed(rc, "to"), getTrimmed(rc, "from"))
	}
	return filter, cmp.Or(fromErr, toErr)
}
