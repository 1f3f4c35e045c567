// This program uses nothing of dagc: only the packages airflow and login, which
// the test generates from Airflow's OpenAPI files.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"client/airflow"
	"client/login"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, url := context.Background(), os.Args[1]
	token := must(must(login.NewClientWithResponses(url)).CreateTokenWithResponse(ctx, nil, login.LoginBody{Username: "admin", Password: os.Args[2]})).JSON201
	client := must(airflow.NewClientWithResponses(url, airflow.WithRequestEditorFn(func(_ context.Context, r *http.Request) error {
		r.Header.Set("Authorization", "Bearer "+token.AccessToken)
		return nil
	})))
	run := must(client.TriggerDagRunWithResponse(ctx, "sales", airflow.TriggerDAGRunPostBody{Conf: &map[string]any{"rows": 41}})).JSON200
	for run.State == "queued" || run.State == "running" {
		time.Sleep(10 * time.Millisecond)
		run = must(client.GetDagRunWithResponse(ctx, "sales", run.DagRunId)).JSON200
	}
	fmt.Println(run.State)
	text := must(client.GetLogWithResponse(ctx, "sales", run.DagRunId, "extract", 1, nil)).JSON200
	for _, line := range must(text.Content.AsTaskInstancesLogResponseContent0()) {
		fmt.Println(line.Event)
	}
}
