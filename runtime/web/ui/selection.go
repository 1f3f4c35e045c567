package ui

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/runtime/web"
)

// A list posts its selection to /selection, which renders a preview. The field `item` is repeated, and is a run's
// store.Run.ID, followed by ":TASK" to select only that task. The field `dag` is repeated too, and selects a dag to pause.
// The preview posts the same fields with `confirm`.

// selectionLabels contains the texts of one action.
type selectionLabels struct{ Title, Button, Result, Hint string }

var selectionLabelsByAction = map[request.BulkAction]selectionLabels{
	request.BulkRetry:       {"Retry failed tasks", "Retry", "Retried", "Failed tasks run again, and then the tasks that they stopped."},
	request.BulkClear:       {"Clear tasks", "Clear", "Cleared", "The tasks run again, with their downstream tasks. One that is running is stopped first."},
	request.BulkMarkSuccess: {"Mark as success", "Mark", "Marked", "A marked task does not run and gives no output. One that is running is stopped. Downstream tasks that it blocked then run."},
	request.BulkMarkFailed:  {"Mark as failed", "Mark", "Marked", "A marked task does not run. One that is running is stopped."},
	request.BulkCancel:      {"Cancel runs", "Cancel", "Cancelled", "Running tasks are stopped, and the others are skipped. Teardowns and hooks still run."},
}

// selectedRun is a row of the preview.
type selectedRun struct {
	request.BulkItem
	Run *service.Run
	// Dag is nil if no server has loaded one with the run's dag id.
	Dag       *service.Dag
	Affected  []request.Instance
	HasEffect bool
	// Expected is the state that the preview shows.
	Expected request.Precondition
	// Problem is the reason that the change is rejected.
	Problem string
}

// FormatAffected names the first few affected tasks.
func (s *selectedRun) FormatAffected() string {
	var names []string
	for _, instance := range s.Affected {
		names = append(names, engine.Key{Task: instance.TaskID, Index: instance.MapIndex}.String())
	}
	return joinFirstNames(names)
}

func joinFirstNames(names []string) string {
	const maxNameCount = 8
	if len(names) <= maxNameCount {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:maxNameCount], ", "), formatCount(len(names)-maxNameCount))
}

// selectionPage is the template data that the previews of runs and of dags share.
type selectionPage struct {
	Action string
	// Back is the URL of the list.
	Back string
	// Items contains the values of the field `item`.
	Items []string
}

// parseSelection returns the selected runs in the order of the form, each with its selected tasks.
func parseSelection(rc *requestContext) (runs []*selectedRun, _ error) {
	var runNumbers []int64
	tasksByRun := map[int64][]engine.Target{}
	isWholeRun := map[int64]bool{}
	for _, item := range rc.r.Form["item"] {
		numberText, task, hasTask := strings.Cut(item, ":")
		number, err := strconv.ParseInt(numberText, 10, 64)
		if err != nil || number <= 0 {
			return nil, errcode.Invalid("item", "the selected item %q is malformed; reload the page", truncate(item, 100))
		}
		if _, exists := tasksByRun[number]; !exists {
			runNumbers = append(runNumbers, number)
		}
		tasksByRun[number] = append(tasksByRun[number], engine.Target{ID: task, Index: engine.Unmapped})
		isWholeRun[number] = isWholeRun[number] || !hasTask
	}
	if len(runNumbers) > request.MaxBulkRuns {
		return nil, errcode.Invalid("item", "at most %s runs can be selected", formatCount(request.MaxBulkRuns))
	}
	for _, number := range runNumbers {
		found, err := rc.svc.ListRuns(rc.ctx, store.RunFilter{ID: number, Served: true})
		if err != nil {
			return nil, err
		} else if len(found) == 0 {
			return nil, newNotFoundError("a selected run no longer exists; reload the list")
		}
		run := &selectedRun{Run: found[0], RunRef: found[0].Ref(), Status: found[0].Record.Status}
		if !isWholeRun[number] {
			run.Tasks = tasksByRun[number]
		}
		if run.Dag, err = rc.svc.Dags().GetDag(rc.ctx, run.DagID); err != nil && !errors.Is(err, errcode.ErrNotFound) {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func changeSelection(rc *requestContext) error {
	page := selectionPage{Action: rc.FormValue("action"), Back: rc.getReferrer(), Items: rc.r.Form["item"]}
	if rc.hasField("back") {
		page.Back = toLocalURL(rc.FormValue("back"))
	}
	runs, err := parseSelection(rc)
	switch _, isKnown := selectionLabelsByAction[request.BulkAction(page.Action)]; {
	case err != nil:
		return err
	case len(runs) == 0 && !rc.hasField("dag"):
		return rc.finishForm(nil, page.Back, "Nothing is selected.")
	case page.Action == "pause" || page.Action == "unpause":
		return pauseSelection(rc, page, runs)
	case !isKnown:
		return errcode.Invalid("action", "there is no action %q", truncate(page.Action, 100))
	default:
		return changeSelectedRuns(rc, page, runs)
	}
}

// runSelectionPage is the template data of the preview of a change to runs.
type runSelectionPage struct {
	selectionPage
	Labels selectionLabels
	Runs   []*selectedRun
	// ChangedCount counts the runs that would change, and OutdatedCount those that could use a later version.
	ChangedCount, OutdatedCount int
	IsLatest                    bool
}

func changeSelectedRuns(rc *requestContext, base selectionPage, runs []*selectedRun) error {
	action := request.BulkAction(base.Action)
	page := runSelectionPage{selectionPage: base, Labels: selectionLabelsByAction[action], Runs: runs}
	page.IsLatest = rc.FormValue("version") != "original"
	for _, run := range runs {
		run.Action = action
		if action.IsClear() && isOutdated(run.Run, run.Dag) {
			page.OutdatedCount++
			run.Latest = page.IsLatest
		}
	}
	if rc.hasField("confirm") {
		return applySelection(rc, page)
	}
	return previewSelection(rc, page)
}

func previewSelection(rc *requestContext, page runSelectionPage) (err error) {
	for _, run := range page.Runs {
		if run.Affected, run.HasEffect, err = run.Preview(rc.ctx, rc.svc); err != nil {
			run.Problem = err.Error()
			if !isClientError(err) {
				return err
			}
		}
		run.Expected = (&runPageData{Run: run.Run, Dag: run.Dag}).RunPrecondition()
		run.Expected.Preview = request.HashInstances(run.Affected)
		if run.HasEffect {
			page.ChangedCount++
		}
	}
	return rc.render("selection", page)
}

// applySelection changes each run that the preview showed as changing. If any change is rejected, it previews those runs
// again.
func applySelection(rc *requestContext, page runSelectionPage) error {
	var rejected []*selectedRun
	var appliedCount, pausedCount int
	for _, run := range page.Runs {
		encoded := rc.FormValue(fmt.Sprint("expected.", run.Run.Record.ID))
		if encoded == "" {
			continue
		}
		var expected request.Precondition
		err := json.Unmarshal([]byte(encoded), &expected)
		if err != nil {
			err = errcode.Invalid("expected", "the form is malformed; reload the page")
		} else {
			err = run.Apply(rc.ctx, rc.svc, expected)
		}
		switch {
		case err == nil:
			appliedCount++
			if run.Action.IsClear() && run.Dag != nil && run.Dag.Paused {
				pausedCount++
			}
		case rc.handleClientError(err):
			rejected = append(rejected, run)
		default:
			return err
		}
	}
	result := page.Labels.Result + " " + english.Plural(appliedCount, "run", "") + "."
	if pausedCount > 0 {
		result += " Paused dags keep " + formatCount(pausedCount) + " of them queued."
	}
	if len(rejected) == 0 {
		return rc.finishForm(nil, page.Back, result)
	}
	rc.ErrorMessage = fmt.Sprintf("%s %s, shown below, did not change: %s.", result, english.Plural(len(rejected), "run", ""), rc.ErrorMessage)
	page.Runs = rejected
	return previewSelection(rc, page)
}

// pauseSelection pauses or unpauses the selected dags, and those of the selected runs, atomically.
func pauseSelection(rc *requestContext, base selectionPage, runs []*selectedRun) error {
	page := struct {
		selectionPage
		Dags     []*service.Dag
		IsPaused bool
		// ChangedIDs contains the dags that are not yet in the requested state.
		ChangedIDs []string
	}{selectionPage: base, IsPaused: base.Action == "pause"}
	ids := slices.Clone(rc.r.Form["dag"])
	for _, run := range runs {
		ids = append(ids, run.DagID)
	}
	slices.Sort(ids)
	if ids = slices.Compact(ids); len(ids) > request.MaxBulkRuns {
		return errcode.Invalid("dag", "at most %s dags can be selected", formatCount(request.MaxBulkRuns))
	}
	if rc.hasField("confirm") {
		_, err := rc.sendRequest(request.Pause{DagIDs: ids, Paused: page.IsPaused})
		return rc.finishForm(err, page.Back, english.Plural(len(ids), "dag", "")+" "+page.Action+"d.")
	}
	for _, id := range ids {
		dag, err := rc.svc.Dags().GetDag(rc.ctx, id)
		if err != nil {
			return err
		}
		page.Dags = append(page.Dags, dag)
		if dag.Paused != page.IsPaused {
			page.ChangedIDs = append(page.ChangedIDs, id)
		}
	}
	return rc.render("dag_selection", page)
}

func isClientError(err error) bool { return web.Status(err) != http.StatusInternalServerError }
