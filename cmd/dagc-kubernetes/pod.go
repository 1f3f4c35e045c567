package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
)

var errStartTimeout = errors.New("the Pod did not start before the timeout")

// watchJob waits for the Pod of job to terminate. It returns nil if the Pod reported its own result, or ctx
// is done.
func (l *launcher) watchJob(ctx context.Context, job string) (failure *worker.Result) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	onTimeout := func() { cancel(errStartTimeout) }
	startTimer := time.AfterFunc(l.startTimeout, onTimeout)
	defer startTimer.Stop()
	var (
		lastPod   *core.Pod
		imagePull pullTracker
	)
	defer imagePull.stop()
	observePod := func(pod *core.Pod, isDeleted bool) {
		imagePull.observePod(pod, l.pullTimeout, onTimeout)
		lastPod = pod
		if pod.Status.Phase != core.PodPending {
			startTimer.Stop()
		}
		failure = findPodFailure(pod, isDeleted)
		if failure != nil || pod.Status.Phase == core.PodSucceeded {
			cancel(nil)
		}
	}
	for selector := batch.JobNameLabel + "=" + job; ctx.Err() == nil; {
		var pods core.PodList
		err := doWithRetry(ctx, l.api.newRequest("GET", "pods").Param("labelSelector", selector), &pods)
		switch {
		case err != nil:
		case len(pods.Items) > 0:
			observePod(&pods.Items[0], false)
		case lastPod != nil:
			observePod(lastPod, true)
		}
		if err == nil {
			err = l.watchPods(ctx, selector, pods.ResourceVersion, observePod)
		}
		if err != nil && ctx.Err() == nil {
			l.log.Warn("cannot watch a Pod; trying again", "job", job, "error", err)
			time.Sleep(retryDelay)
		}
	}
	if failure == nil && errors.Is(context.Cause(ctx), errStartTimeout) {
		return cmp.Or(imagePull.failure, newFailure(engine.Errored, "the Pod did not start within %s: %s", l.startTimeout, describePendingReason(lastPod)))
	}
	return failure
}

// watchPods calls observePod for each change of the Pods that match selector, until the watch or ctx ends.
func (l *launcher) watchPods(ctx context.Context, selector, resourceVersion string, observePod func(pod *core.Pod, isDeleted bool)) error {
	changes, err := l.api.newRequest("GET", "pods").Param("labelSelector", selector).Param("resourceVersion", resourceVersion).Param("watch", "true").Watch(ctx)
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if pod, ok := change.Object.(*core.Pod); ok && ctx.Err() == nil {
			observePod(pod, change.Type == watch.Deleted)
		}
	}
	return nil
}

func newFailure(outcome engine.Outcome, format string, args ...any) *worker.Result {
	return &worker.Result{Outcome: outcome, Message: strings.TrimRight(fmt.Sprintf(format, args...), ": \n")}
}

func listContainerStatuses(pod *core.Pod) []core.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// findPodFailure returns the reason why pod will never report a result, or nil. It returns nil for a
// terminating Pod, so that the next try does not overlap it.
func findPodFailure(pod *core.Pod, isDeleted bool) *worker.Result {
	var exit *core.ContainerStateTerminated
	for _, c := range listContainerStatuses(pod) {
		if w := c.State.Waiting; w != nil && (w.Reason == "InvalidImageName" || w.Reason == "ErrImageNeverPull") {
			return newPullFailure(&c)
		}
		if t := c.State.Terminated; t != nil && t.Reason == "OOMKilled" {
			return newFailure(engine.Errored, "the Pod ran out of memory (OOMKilled); raise `memory` in the task's `resources`")
		} else if t != nil && t.ExitCode != 0 {
			exit = cmp.Or(exit, t)
		}
	}
	if pod.Status.Phase == core.PodSucceeded || pod.Status.Phase != core.PodFailed && !isDeleted {
		return nil
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == core.DisruptionTarget && c.Status == core.ConditionTrue {
			return newFailure(engine.Lost, "the Pod was evicted (%s): %s", c.Reason, c.Message)
		}
	}
	switch {
	case pod.Status.Reason == "Evicted":
		// The kubelet evicts a Pod that exceeds its storage limit, which the next Pod would too.
		return newFailure(engine.Errored, "the Pod was evicted: %s", pod.Status.Message)
	case isDeleted || pod.DeletionTimestamp != nil:
		return newFailure(engine.Lost, "the Pod %s was deleted", pod.Name)
	case exit != nil:
		return newFailure(engine.Errored, "the Pod failed with exit code %d (%s): %s", exit.ExitCode, exit.Reason, exit.Message)
	default:
		return newFailure(engine.Errored, "the Pod failed (%s): %s", pod.Status.Reason, pod.Status.Message)
	}
}

// describePendingReason returns why pod, which may be nil, has not started.
func describePendingReason(pod *core.Pod) string {
	if pod == nil {
		return "Kubernetes made none, perhaps because of a quota or a Pod security rule; the namespace's events say why"
	}
	for _, c := range listContainerStatuses(pod) {
		if w := c.State.Waiting; w != nil && w.Message != "" {
			return w.Message
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == core.PodScheduled && c.Status == core.ConditionFalse {
			return c.Message
		}
	}
	return "it is still pending"
}
