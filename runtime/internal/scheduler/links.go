package scheduler

import (
	"net/url"
	"strconv"

	"dagc/runtime/engine"
	"dagc/runtime/internal/uipath"
	"dagc/runtime/store"
)

// buildRunURL returns the value of `run_url`, which is empty without a publicURL.
func buildRunURL(publicURL string, run *store.Run) string {
	if publicURL == "" {
		return ""
	}
	return publicURL + uipath.Run(run.DagID, run.RunID)
}

// BuildFailureURLs returns the values of `run_url` and `failure.log_url` for a failure of run.
func BuildFailureURLs(publicURL string, run *store.Run, failure *engine.Failure) (runURL, logURL string) {
	runURL = buildRunURL(publicURL, run)
	if failure.Try == 0 {
		return runURL, runURL
	}
	return runURL, buildLogURL(runURL, engine.Key{Task: failure.Task, Index: failure.Index}, failure.Try)
}

// buildLogURL returns the value of `failure.log_url` for one try of key. It is empty if runURL is.
func buildLogURL(runURL string, key engine.Key, try int) string {
	if runURL == "" {
		return ""
	}
	query := url.Values{"try": {strconv.Itoa(try)}}
	if key.Index != engine.Unmapped {
		query.Set("index", strconv.Itoa(key.Index))
	}
	return uipath.Task(runURL, key.Task) + "?" + query.Encode()
}
