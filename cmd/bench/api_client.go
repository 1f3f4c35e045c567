package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// clientCount is the number of concurrent API clients, each with one persistent connection.
const clientCount = 16

// apiClient uses only the routes that the baseline serves too.
type apiClient struct {
	ctx        context.Context
	url, token string
	client     http.Client
}

func newAPIClient(ctx context.Context, url, token string) *apiClient {
	transport := &http.Transport{MaxIdleConnsPerHost: clientCount, DisableCompression: true}
	return &apiClient{ctx: ctx, url: url + "/api/v2/", token: token, client: http.Client{Transport: transport}}
}

// sendRequest copies the body of a successful response to output.
func (c *apiClient) sendRequest(method, path, body, mediaType string, output io.Writer) error {
	request, err := http.NewRequestWithContext(c.ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}, "Accept": {mediaType},
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		detail, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %.500s", method, path, response.Status, detail)
	}
	_, err = io.Copy(output, response.Body)
	return err
}

func (c *apiClient) postJSON(path, body string) error {
	return c.sendRequest(http.MethodPost, path, body, "application/json", io.Discard)
}

func (c *apiClient) getJSON[T any](path string) (result T, _ error) {
	var body strings.Builder
	if err := c.sendRequest(http.MethodGet, path, "", "application/json", &body); err != nil {
		return result, err
	}
	err := json.Unmarshal([]byte(body.String()), &result)
	return result, err
}

// triggerRuns creates the runs r1, r2… of a dag from clientCount clients. None waits for its run to end.
func (c *apiClient) triggerRuns(dagID string, runCount int) error {
	var lastNumber atomic.Int64
	var clients errgroup.Group
	for range clientCount {
		clients.Go(func() error {
			for number := lastNumber.Add(1); number <= int64(runCount); number = lastNumber.Add(1) {
				if err := c.postJSON("dags/"+dagID+"/dagRuns", fmt.Sprintf(`{"dag_run_id":"r%d"}`, number)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return clients.Wait()
}

// runSet is the runs of one type that a workload expects.
type runSet struct {
	// dagID is `~` for every dag.
	dagID, runType string
	count          int
}

type apiRun struct {
	Ended time.Time `json:"end_date"`
}

type apiRunList struct {
	Runs  []apiRun `json:"dag_runs"`
	Total int      `json:"total_entries"`
}

func (c *apiClient) listFirstRun(runs runSet, query string) (apiRunList, error) {
	return c.getJSON[apiRunList](fmt.Sprintf("dags/%s/dagRuns?limit=1&run_type=%s&%s", runs.dagID, runs.runType, query))
}

// waitUntilSucceeded returns an error unless exactly runs.count runs succeed. Otherwise it returns the last time at
// which one was seen unfinished, if any.
func (c *apiClient) waitUntilSucceeded(runs runSet) (unfinishedAt time.Time, _ error) {
	const minPollInterval, timeout = 100 * time.Millisecond, 20 * time.Minute
	for start := time.Now(); time.Since(start) < timeout; time.Sleep(max(minPollInterval, time.Since(start)/50)) {
		pollTime := time.Now()
		if isDone, err := c.haveSucceeded(runs); isDone || err != nil {
			return unfinishedAt, err
		}
		unfinishedAt = pollTime
	}
	return unfinishedAt, fmt.Errorf("%d runs of %s did not succeed within %s", runs.count, runs.dagID, timeout)
}

func (c *apiClient) haveSucceeded(runs runSet) (bool, error) {
	// Counting reads every run, so it waits until the newest has ended.
	if runs.dagID != "~" {
		if newest, err := c.getJSON[apiRun]("dags/" + runs.dagID + "/dagRuns/latest"); err != nil || newest.Ended.IsZero() {
			return false, err
		}
	}
	succeeded, err := c.listFirstRun(runs, "state=success")
	if err != nil || succeeded.Total == runs.count {
		return err == nil, err
	}
	failed, err := c.listFirstRun(runs, "state=failed")
	if err == nil && (failed.Total > 0 || succeeded.Total > runs.count) {
		err = fmt.Errorf("%d runs of %s succeeded and %d failed, expected %d and 0", succeeded.Total, runs.dagID, failed.Total, runs.count)
	}
	return false, err
}

// getLastEndTime returns the recorded end of the run that ended last.
func (c *apiClient) getLastEndTime(runs runSet) (time.Time, error) {
	list, err := c.listFirstRun(runs, "order_by=-end_date")
	if err != nil {
		return time.Time{}, err
	}
	if len(list.Runs) == 0 || list.Runs[0].Ended.IsZero() {
		return time.Time{}, fmt.Errorf("the last run of %s has no end_date", runs.dagID)
	}
	return list.Runs[0].Ended, nil
}
