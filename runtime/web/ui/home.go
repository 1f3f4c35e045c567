package ui

import (
	"html/template"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/runtime/web/ui/logview"
)

const (
	recentRunCount = 10
	// maxAlertsPerKind limits each list of alertSummary.
	maxAlertsPerKind = 5
)

// alertSummary contains the conditions that require an operator's action.
type alertSummary struct {
	Totals          *store.Totals
	Failing         store.Listing[service.Failure]
	Late            []*service.Run
	Approvals       store.Listing[store.Approval]
	Errors          []store.ImportError
	Problems        []request.Problem
	FailingWatchers []service.Watcher
	LateAssets      []string
}

func serveHomePage(rc *requestContext) (err error) {
	page := struct {
		alertSummary
		Dags  []service.Dag
		Tags  []store.NamedCount
		Pager pager
		// HasQuery reports that the request filters or pages the dags, in which case the alerts are omitted.
		HasQuery bool
	}{Pager: newPager(rc, rowsPerPage), HasQuery: rc.r.URL.RawQuery != ""}
	filter := store.DagFilter{Search: rc.FormValue("q"), Failing: rc.FormValue("show") == "failing", Page: page.Pager.Page}
	if show := rc.FormValue("show"); show == "paused" || show == "active" {
		filter.Paused = new(show == "paused")
	}
	filter.Team = rc.FormValue("team")
	if rc.hasField("tag") {
		filter.Tags = []string{rc.FormValue("tag")}
	}
	dags, err := rc.svc.Dags().ListDags(rc.ctx, filter, recentRunCount)
	if err != nil {
		return err
	}
	page.Dags = dags.Items
	page.Pager.Total = dags.Total
	for _, dag := range page.Dags {
		slices.Reverse(dag.Recent)
	}
	if page.Tags, err = rc.svc.Dags().ListTags(rc.ctx); err != nil {
		return err
	}
	// The menu lists the maxTags most used tags. Other tags are linked from their dags.
	const maxTags = 200
	if len(page.Tags) > maxTags {
		slices.SortStableFunc(page.Tags, func(a, b store.NamedCount) int { return b.Count - a.Count })
		page.Tags = page.Tags[:maxTags]
	}
	if !page.HasQuery {
		if page.alertSummary, err = loadAlertSummary(rc); err != nil {
			return err
		}
	}
	enableLiveUpdates(rc, "", "")
	return rc.render("home", page)
}

func listActiveRunStates() []engine.RunState {
	return []engine.RunState{engine.RunQueued, engine.RunRunning}
}

func loadAlertSummary(rc *requestContext) (a alertSummary, err error) {
	firstPage := store.Page{Limit: maxAlertsPerKind}
	if a.LateAssets, err = rc.svc.Assets().ListLateAssets(rc.ctx); err != nil {
		return a, err
	}
	if a.Totals, err = rc.svc.GetTotals(rc.ctx); err != nil {
		return a, err
	}
	if a.Late, err = rc.svc.ListRuns(rc.ctx, store.RunFilter{Late: true, Served: true, States: listActiveRunStates(), Page: firstPage}); err != nil {
		return a, err
	}
	if a.Approvals, err = listApprovals(rc, store.ApprovalFilter{Page: firstPage}); err != nil {
		return a, err
	}
	watchers, err := rc.svc.Assets().ListWatchers(rc.ctx, store.WatcherFilter{IsFailing: true})
	if err != nil {
		return a, err
	}
	a.FailingWatchers = store.Paginate(watchers, firstPage)
	importErrors, err := rc.svc.Dags().ListImportErrors(rc.ctx, store.ImportErrorFilter{Limit: 2})
	if err != nil {
		return a, err
	}
	a.Errors = importErrors.Items
	activity, _ := rc.svc.GetActivity(rc.ctx) // The page must render while no leader answers.
	a.Problems = store.Paginate(activity.Problems, firstPage)
	a.Failing, err = rc.svc.Causes().ListFailures(rc.ctx, store.DagFilter{Page: firstPage})
	return a, err
}

func serveImportErrorsPage(rc *requestContext) error {
	enableLiveUpdates(rc, "", "")
	return renderList(rc, "errors", func(page store.Page) (store.Listing[store.ImportError], error) {
		return rc.svc.Dags().ListImportErrors(rc.ctx, store.ImportErrorFilter{Page: page})
	})
}

var reportErrorPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^error\[[\w-]+\]|\^+$`) })

// RenderReport renders compiler diagnostics with their terminal colors.
func (*requestContext) RenderReport(text string) template.HTML {
	const maxReportBytes = 16 << 10
	return new(logview.Renderer).RenderText(reportErrorPattern().ReplaceAllString(truncate(strings.TrimSpace(text), maxReportBytes), "\x1b[1;31m$0\x1b[0m"))
}
