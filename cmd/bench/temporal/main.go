// Command temporal runs the benchmark's workload on a Temporal server, and prints its duration in nanoseconds.
// It is both the worker and the clients, and fails unless every workflow succeeds.
//
// It is a separate module, so that Temporal's SDK is no dependency of dagc.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"
)

const taskQueue = "bench"

func main() {
	address := flag.String("address", "", "the server's `HOST:PORT`")
	runCount := flag.Int("runs", 1, "the number of workflows")
	clientCount := flag.Int("clients", 1, "the number of concurrent workflows")
	activityCount := flag.Int("activities", 1, "the number of activities in a workflow")
	flag.Parse()
	elapsed, err := timeWorkflows(*address, *runCount, *clientCount, *activityCount)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(elapsed.Nanoseconds())
}

func timeWorkflows(address string, runCount, clientCount, activityCount int) (time.Duration, error) {
	temporal, err := client.Dial(client.Options{HostPort: address, Logger: sdklog.NewStructuredLogger(slog.Default())})
	if err != nil {
		return 0, err
	}
	defer temporal.Close()
	w := worker.New(temporal, taskQueue, worker.Options{
		MaxConcurrentWorkflowTaskPollers: clientCount, MaxConcurrentActivityTaskPollers: clientCount,
	})
	w.RegisterWorkflow(runChain)
	w.RegisterActivity(doNothing)
	if err := w.Start(); err != nil {
		return 0, err
	}
	defer w.Stop()
	executeWorkflow := func() error {
		options := client.StartWorkflowOptions{TaskQueue: taskQueue, WorkflowExecutionTimeout: 5 * time.Minute}
		run, err := temporal.ExecuteWorkflow(context.Background(), options, runChain, activityCount)
		if err != nil {
			return err
		}
		return run.Get(context.Background(), nil)
	}
	// The first workflow loads the task queue and the server's caches.
	if err := executeWorkflow(); err != nil {
		return 0, err
	}
	var clients errgroup.Group
	clients.SetLimit(clientCount)
	start := time.Now()
	for range runCount {
		clients.Go(executeWorkflow)
	}
	err = clients.Wait()
	return time.Since(start), err
}

func runChain(ctx workflow.Context, activityCount int) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	for range activityCount {
		if err := workflow.ExecuteActivity(ctx, doNothing).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func doNothing(context.Context) error { return nil }
