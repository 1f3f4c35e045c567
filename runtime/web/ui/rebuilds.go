package ui

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib/partition"
)

// rebuildForm is the data of the form that starts a rebuild.
type rebuildForm struct {
	URI    string
	Extent *service.PartitionExtent
	// Request is what the form's fields ask for.
	Request request.Rebuild
	// Plan is nil until the request has been previewed without an error.
	Plan *request.RebuildPlan
}

func createRebuild(rc *requestContext) error {
	asset, err := findAsset(rc, rc.FormValue("asset"))
	if err != nil {
		return err
	}
	form := &rebuildForm{URI: asset.URI}
	if form.Extent, err = rc.svc.Assets().FindPartitionExtent(rc.ctx, asset); err != nil {
		return err
	} else if form.Extent == nil {
		return errcode.Invalid("asset", "the asset `%s` has no `partition`; backfill or trigger the dag that updates it", asset.URI)
	}
	form.Request = request.Rebuild{
		URI: asset.URI, PartitionRange: parsePartitionRange(rc), Upstream: rc.hasField("upstream"), Downstream: rc.hasField("downstream"),
		MaxActiveRuns: rc.getInt("at_once", 0), DryRun: !rc.isPost() || !rc.hasField("start"),
	}
	if !form.Request.DryRun {
		form.Request.ExpectedPlan = rc.expected.Preview
	}
	if !rc.isPost() && form.Extent.Scheme.HasTime() && form.Request.From == "" {
		return rc.render("rebuild_form", form)
	}
	plan, err := rc.sendRequest(form.Request)
	switch {
	case err != nil && !rc.handleClientError(err):
		return err
	case err == nil && !form.Request.DryRun:
		return rc.finishForm(nil, fmt.Sprint("/rebuilds/", plan.ID), "Planned "+english.Plural(len(plan.Runs), "run", "")+".")
	case err == nil:
		form.Plan = &plan
	}
	return rc.render("rebuild_form", form)
}

// DescribePartitioning returns text such as "daily in UTC".
func (f *rebuildForm) DescribePartitioning() string {
	return truncate(partition.Describe(f.Extent.Definition), 100)
}

// HasKey reports whether the request names key.
func (f *rebuildForm) HasKey(key string) bool { return slices.Contains(f.Request.Keys, key) }

// Precondition requires the previewed runs.
func (f *rebuildForm) Precondition() request.Precondition {
	return request.Precondition{Preview: f.Plan.Hash()}
}

// plannedDag summarizes the runs that a rebuild plans for one dag.
type plannedDag struct {
	First, Last request.PlannedRun
	RunCount    int
}

// ListPlannedDags returns the dags of Plan in lineage order.
func (f *rebuildForm) ListPlannedDags() (dags []plannedDag) {
	indexes := map[string]int{}
	for _, run := range f.Plan.Runs {
		if _, isListed := indexes[run.DagID]; !isListed {
			indexes[run.DagID] = len(dags)
			dags = append(dags, plannedDag{First: run})
		}
		dag := &dags[indexes[run.DagID]]
		dag.Last = run
		dag.RunCount++
	}
	return dags
}

// rebuildProgress contains the step counts of a rebuild.
type rebuildProgress struct {
	Counts                         []stepCount
	EndedCount, FailedCount, Total int
}

type stepCount struct {
	State store.StepState
	Count int
}

func computeRebuildProgress(rebuild service.Rebuild) (progress rebuildProgress) {
	for _, state := range []store.StepState{
		store.StepRunning, store.StepPending, store.StepFailed, store.StepUpstreamFailed,
		store.StepSuccess, store.StepSkipped, store.StepCancelled,
	} {
		if count := rebuild.Steps[state]; count > 0 {
			progress.Counts = append(progress.Counts, stepCount{state, count})
			progress.Total += count
		}
	}
	progress.FailedCount = rebuild.Steps[store.StepFailed]
	for _, state := range []store.StepState{store.StepSuccess, store.StepFailed, store.StepUpstreamFailed, store.StepSkipped} {
		progress.EndedCount += rebuild.Steps[state]
	}
	return progress
}

func serveRebuildsPage(rc *requestContext) error {
	enableLiveUpdates(rc, "", "")
	return renderList(rc, "rebuilds", func(page store.Page) (store.Listing[service.Rebuild], error) {
		return rc.svc.Assets().ListRebuilds(rc.ctx, store.RebuildFilter{URI: rc.FormValue("asset"), Page: page})
	})
}

func serveRebuildPage(rc *requestContext) error {
	rebuild, err := rc.svc.Assets().GetRebuild(rc.ctx, parsePathID(rc, "rebuild"))
	if err != nil {
		return err
	}
	p := newPager(rc, rowsPerPage)
	filter := store.StepFilter{Rebuild: rebuild.ID, State: store.StepState(rc.FormValue("state")), Page: p.Page}
	steps, err := rc.svc.Assets().ListRebuildSteps(rc.ctx, filter)
	if err != nil {
		return err
	}
	p.Total = steps.Total
	enableLiveUpdates(rc, "", "")
	return rc.render("rebuild", struct {
		listPage[store.RebuildStep]
		Rebuild  service.Rebuild
		Progress rebuildProgress
	}{listPage[store.RebuildStep]{steps.Items, p}, rebuild, computeRebuildProgress(rebuild)})
}

func pauseRebuild(rc *requestContext) error {
	_, err := rc.sendRequest(request.PauseRebuild{ID: parsePathID(rc, "rebuild"), Paused: rc.hasField("paused")})
	if rc.hasField("paused") {
		return rc.finishForm(err, rc.getReferrer(), "The rebuild is paused. Runs in progress continue.")
	}
	return rc.finishForm(err, rc.getReferrer(), "The rebuild is resumed.")
}

func cancelRebuild(rc *requestContext) error {
	_, err := rc.sendRequest(request.CancelRebuild{ID: parsePathID(rc, "rebuild")})
	return rc.finishForm(err, rc.getReferrer(), "The rebuild is cancelled.")
}
