package main

import (
	"time"

	core "k8s.io/api/core/v1"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
)

// pullTracker tracks a container whose image pull failed and is being retried by the kubelet.
type pullTracker struct {
	container string
	// failure is nil unless there is such a container.
	failure *worker.Result
	timer   *time.Timer
}

// observePod calls onTimeout once the same container has waited for timeout since its first failure.
func (p *pullTracker) observePod(pod *core.Pod, timeout time.Duration, onTimeout func()) {
	for _, c := range listContainerStatuses(pod) {
		switch w, isTracked := c.State.Waiting, p.failure != nil && c.Name == p.container; {
		case isTracked && w == nil:
			p.stop()
		case isTracked && w.Reason == "ErrImagePull": // A back-off status may omit the registry's error.
			p.failure = newPullFailure(&c)
		case p.failure == nil && w != nil && (w.Reason == "ErrImagePull" || w.Reason == "ImagePullBackOff"):
			*p = pullTracker{c.Name, newPullFailure(&c), time.AfterFunc(timeout, onTimeout)}
		}
	}
}

func (p *pullTracker) stop() {
	if p.failure != nil {
		p.failure = nil
		p.timer.Stop()
	}
}

func newPullFailure(c *core.ContainerStatus) *worker.Result {
	return newFailure(engine.Errored, "cannot pull the image %s (%s): %s", c.Image, c.State.Waiting.Reason, c.State.Waiting.Message)
}
