package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// A run that fails is fast, and must never count as a result.
func TestHaveSucceeded_RequiresEveryRunToSucceed(t *testing.T) {
	for _, c := range []struct {
		runCounts       map[string]int
		isDone, isError bool
	}{
		{runCounts: map[string]int{"success": 3}, isDone: true},
		{runCounts: map[string]int{"success": 2}},
		{runCounts: map[string]int{"success": 2, "failed": 1}, isError: true},
		{runCounts: map[string]int{"success": 4}, isError: true},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/latest") {
				fmt.Fprint(w, `{"end_date": "2026-01-01T00:00:00Z"}`)
				return
			}
			fmt.Fprintf(w, `{"total_entries": %d}`, c.runCounts[r.FormValue("state")])
		}))
		isDone, err := newAPIClient(t.Context(), server.URL, "").haveSucceeded(runSet{dagID: "bench", count: 3})
		server.Close()
		if isDone != c.isDone || (err != nil) != c.isError {
			t.Errorf("expected %+v, actual %t, %v", c, isDone, err)
		}
	}
}
