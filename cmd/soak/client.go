package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// errNoResponse means that it is unknown whether the request took effect.
var errNoResponse = errors.New("no response")

// client calls the REST API and records the responses in observedState.
type client struct {
	server        *server
	observedState *observedState
	// isKillEnabled makes errNoResponse an expected error.
	isKillEnabled bool
	token         string
}

// sendRequest POSTs body to path, or sends a GET if body is empty.
func (c *client) sendRequest(ctx context.Context, path, body string) ([]byte, error) {
	url, method := c.server.url.Load(), http.MethodGet
	if url == nil {
		return nil, fmt.Errorf("%s: %w: the server is down", path, errNoResponse)
	}
	if body != "" {
		method = http.MethodPost
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, *url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoResponse, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", path, errNoResponse, err)
	}
	// The database may be down.
	if response.StatusCode == http.StatusServiceUnavailable || response.StatusCode >= http.StatusInternalServerError && c.server.databaseURL != "" {
		return nil, fmt.Errorf("%s: %w: %s", path, errNoResponse, text)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return text, nil
}

func decodeResponse[T any](text []byte, err error) (T, error) {
	var response T
	if err == nil {
		err = json.Unmarshal(text, &response)
	}
	return response, err
}

func (c *client) setUp(ctx context.Context) error {
	login, err := decodeResponse[struct {
		Token string `json:"access_token"`
	}](c.sendRequest(ctx, "/auth/token", fmt.Sprintf(`{"username": "admin", "password": %q}`, password)))
	if err != nil {
		return err
	}
	c.token = login.Token
	_, err = c.sendRequest(ctx, "/api/v2/pools", `{"name": "narrow", "slots": 3}`)
	return err
}

// generateLoad triggers a run, posts an event and reads, once a second until the last tick.
func (c *client) generateLoad(ctx context.Context) error {
	e := c.observedState
	e.triggeredRuns = map[string]bool{}
	e.postedEvents = map[string]bool{}
	e.reportedSuccesses = map[instance]int{}
	asset, err := c.waitForAsset(ctx)
	if err != nil {
		return err
	}
	for i := 0; time.Now().Before(e.lastTick) && sleep(ctx, time.Second); i++ {
		id := fmt.Sprint("api", i)
		_, triggerErr := c.sendRequest(ctx, "/api/v2/dags/manual/dagRuns", fmt.Sprintf(`{"dag_run_id": %q}`, id))
		_, postErr := c.sendRequest(ctx, "/api/v2/assets/events", fmt.Sprintf(`{"asset_id": %d, "extra": {"id": %q}}`, asset, id))
		e.triggeredRuns[id] = triggerErr == nil
		e.postedEvents[id] = postErr == nil
		for _, err := range []error{triggerErr, postErr, c.recordSuccesses(ctx), c.sampleMetrics(ctx)} {
			if err != nil && (!c.isKillEnabled || !errors.Is(err, errNoResponse)) {
				e.requestErrors = append(e.requestErrors, err)
			}
		}
	}
	return ctx.Err()
}

// waitForAsset returns the id of the only asset in load.dag, retrying until a server responds.
func (c *client) waitForAsset(ctx context.Context) (int, error) {
	for deadline := time.Now().Add(waitTimeout); ; {
		response, err := decodeResponse[struct{ Assets []struct{ ID int } }](c.sendRequest(ctx, "/api/v2/assets", ""))
		if len(response.Assets) == 1 {
			return response.Assets[0].ID, nil
		}
		if !errors.Is(err, errNoResponse) || time.Now().After(deadline) || !sleep(ctx, time.Second) {
			return 0, errors.Join(errors.New("the load's asset is not listed"), err)
		}
	}
}

// recordSuccesses records the latest successful tries, which must remain successful, and fetches the log of
// one.
func (c *client) recordSuccesses(ctx context.Context) error {
	response, err := decodeResponse[struct {
		Items []struct {
			instance
			Try int `json:"try_number"`
		} `json:"task_instances"`
	}](c.sendRequest(ctx, "/api/v2/dags/~/dagRuns/~/taskInstances?state=success&limit=50&order_by=-start_date", ""))
	if err != nil || len(response.Items) == 0 {
		return err
	}
	for _, item := range response.Items {
		if _, isRecorded := c.observedState.reportedSuccesses[item.instance]; !isRecorded {
			c.observedState.reportedSuccesses[item.instance] = item.Try
		}
	}
	firstItem := response.Items[0]
	_, err = c.sendRequest(ctx, fmt.Sprintf("/api/v2/dags/%s/dagRuns/%s/taskInstances/%s/logs/%d?map_index=%d", firstItem.Dag, firstItem.Run, firstItem.Task, firstItem.Try, firstItem.Index), "")
	return err
}

func (c *client) sampleMetrics(ctx context.Context) error {
	text, err := c.sendRequest(ctx, "/metrics", "")
	if err == nil && !c.isKillEnabled {
		c.observedState.gauges.add(string(text))
	}
	return err
}

// waitUntilIdle returns once no run has been queued or running for 3 seconds, or after waitTimeout, in which
// case the checks report the unfinished runs.
func (c *client) waitUntilIdle(ctx context.Context) error {
	for idleSeconds, deadline := 0, time.Now().Add(waitTimeout); idleSeconds < 3 && time.Now().Before(deadline) && sleep(ctx, time.Second); idleSeconds++ {
		response, err := decodeResponse[struct {
			Total int `json:"total_entries"`
		}](c.sendRequest(ctx, "/api/v2/dags/~/dagRuns?state=queued&state=running&limit=1", ""))
		if err != nil && !errors.Is(err, errNoResponse) {
			return err
		}
		if err != nil || response.Total > 0 {
			idleSeconds = -1
		}
	}
	return ctx.Err()
}
