package ui

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// answeredCookie lists the approvals that this browser has just answered, each as a query string. They keep their rows,
// so that the buttons of the next approval do not move under the pointer.
const answeredCookie = "dagc_answered"

func rememberAnswer(rc *requestContext, ref request.RunRef, key engine.Key) {
	const maxCookieBytes = 2000
	entry := url.Values{
		"dag": {ref.DagID}, "run": {ref.RunID}, "task": {key.Task}, "index": {strconv.Itoa(key.Index)},
		"try": {strconv.Itoa(rc.expected.TaskTry)},
	}
	entries := append(strings.Fields(rc.getCookie(answeredCookie)), entry.Encode())
	for len(url.PathEscape(strings.Join(entries, " "))) > maxCookieBytes {
		entries = entries[1:]
	}
	rc.setCookie(answeredCookie, strings.Join(entries, " "), time.Minute)
}

// listApprovals returns the pending approvals that match filter, and in their former positions those that this browser
// has just answered. Total counts only the pending ones.
func listApprovals(rc *requestContext, filter store.ApprovalFilter) (store.Listing[store.Approval], error) {
	filter.Pending = true
	listing, err := rc.svc.Instances().ListApprovals(rc.ctx, filter)
	if err != nil {
		return listing, err
	}
	for text := range strings.FieldsSeq(rc.getCookie(answeredCookie)) {
		entry, _ := url.ParseQuery(text) // A malformed entry matches no approval.
		index, _ := strconv.Atoi(entry.Get("index"))
		try, _ := strconv.Atoi(entry.Get("try"))
		lookup := store.ApprovalFilter{
			DagID: entry.Get("dag"), RunID: entry.Get("run"), Task: entry.Get("task"), MapIndex: &index, Try: try, Answered: true, Limit: 1,
		}
		if lookup.DagID == "" || filter.DagID != "" && (filter.DagID != lookup.DagID || filter.RunID != lookup.RunID) {
			continue
		}
		answered, err := rc.svc.Instances().ListApprovals(rc.ctx, lookup)
		if err != nil {
			return listing, err
		}
		listing.Items = append(listing.Items, answered.Items...)
	}
	slices.SortStableFunc(listing.Items, func(a, b store.Approval) int {
		return cmp.Or(a.Asked.Compare(b.Asked), cmp.Compare(a.Run, b.Run), cmp.Compare(a.Task, b.Task), cmp.Compare(a.MapIndex, b.MapIndex))
	})
	return listing, nil
}

func serveApprovalsPage(rc *requestContext) error {
	enableLiveUpdates(rc, "", "")
	return renderList(rc, "approvals", func(page store.Page) (store.Listing[store.Approval], error) {
		return listApprovals(rc, store.ApprovalFilter{Page: page})
	})
}

// FindApprovalRun returns the run that approval belongs to.
func (rc *requestContext) FindApprovalRun(approval store.Approval) (*service.Run, error) {
	return rc.svc.FindRun(rc.ctx, approval.DagID, approval.RunID)
}
