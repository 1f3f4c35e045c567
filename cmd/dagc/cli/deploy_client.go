package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/request"
	"dagc/runtime/web"
)

// sendDeployRequest sends req over the REST API, whose route for it has the size limit and the timeout of an upload.
func sendDeployRequest(ctx context.Context, endpoint *rpc.Endpoint, req request.Deploy) (result request.DeployResult, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 2*web.UploadTimeout)
	defer cancel()
	path := web.DeploymentsPath
	if req.Rollback {
		path += "/rollback"
	}
	query := url.Values{"dry_run": {strconv.FormatBool(req.DryRun)}}
	if req.Commit != "" {
		query.Set("commit", req.Commit)
	}
	// With Expect, a server that rejects the token can say so before the upload.
	header := http.Header{"Content-Type": {"application/gzip"}, "Expect": {"100-continue"}}
	response, err := endpoint.Post(ctx, path, query, header, req.Archive)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	if response.StatusCode != http.StatusOK {
		var problem struct {
			Detail any `json:"detail"`
		}
		if decoder.Decode(&problem) != nil || problem.Detail == nil {
			return result, fmt.Errorf("%s responded with %s", endpoint.Host(), response.Status)
		}
		return result, fmt.Errorf("%v", problem.Detail)
	}
	if err := decoder.Decode(&result); err != nil || result.Deployment.Bundle == "" {
		return result, fmt.Errorf("%s did not respond with a deployment; check --server", endpoint.Host())
	}
	return result, nil
}
