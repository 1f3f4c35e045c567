package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"dagc/cmd/internal/workerflags"
	"dagc/runtime/cluster/agent"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/engine"
	"dagc/runtime/worker"
)

// launcher is the worker that starts Jobs.
type launcher struct {
	member       *agent.Member
	servers      *workerflags.Servers
	api          *apiClient
	template     string
	startTimeout time.Duration
	pullTimeout  time.Duration
	log          *slog.Logger

	// existingNonces contains the nonce of each Job that an earlier launcher made, by attempt.
	existingNonces sync.Map
}

// serve runs until ctx is done. Running Jobs are left for the next launcher.
func (l *launcher) serve(ctx context.Context) error {
	existingAttempts, err := l.findExistingAttempts(ctx)
	if err != nil {
		return err
	}
	return l.member.Serve(ctx, existingAttempts, func(attempt string) {
		if err := l.runAttempt(ctx, attempt); err != nil && ctx.Err() == nil {
			l.log.Warn("abandoned a Job", "job", jobPrefix+attempt, "error", err)
		}
	})
}

// findExistingAttempts checks the template, and returns the attempts of this queue that have a Job.
func (l *launcher) findExistingAttempts(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	template, err := l.readTemplate(ctx)
	if err == nil {
		_, err = findTaskContainer(template)
	}
	var jobs batch.JobList
	if err == nil {
		err = doWithRetry(ctx, l.api.newRequest("GET", "jobs").Param("labelSelector", managedLabel+"="+managedBy), &jobs)
	}
	var existingAttempts []string
	for _, job := range jobs.Items {
		if attempt := strings.TrimPrefix(job.Name, jobPrefix); job.Annotations[queueAnnotation] == l.member.Status.Queue {
			l.existingNonces.Store(attempt, job.Annotations[nonceAnnotation])
			existingAttempts = append(existingAttempts, attempt)
		}
	}
	return existingAttempts, err
}

func (l *launcher) readTemplate(ctx context.Context) (*core.PodTemplate, error) {
	template := new(core.PodTemplate)
	return template, doWithRetry(ctx, l.api.newRequest("GET", "podtemplates").Name(l.template), template)
}

// runAttempt handles attempt from its claim to the deletion of its Job.
func (l *launcher) runAttempt(ctx context.Context, attempt string) error {
	storedNonce, hasJob := l.existingNonces.LoadAndDelete(attempt)
	nonce, _ := storedNonce.(string)
	nonce = cmp.Or(nonce, rand.Text())
	for {
		try, err := l.member.Claim(ctx, attempt, nonce, true)
		switch {
		case agent.IsAttemptEnded(err) && hasJob:
			return l.api.deleteJob(ctx, jobPrefix+attempt)
		case agent.IsAttemptEnded(err):
			return nil
		case err == nil:
			hasJob = true
			err = l.superviseJob(ctx, try, attempt, nonce)
		}
		if !errors.Is(err, agent.ErrLeaseLost) || ctx.Err() != nil {
			return err
		}
		// The Pod has a lease of its own, and may contain a result for the server.
		l.log.Warn("no server responds; keeping the Job", "job", jobPrefix+attempt)
	}
}

// superviseJob creates and watches the Job of a claimed attempt for the duration of one lease.
func (l *launcher) superviseJob(ctx context.Context, try *agent.Try, attempt, nonce string) error {
	defer try.Close()
	attemptCtx, cancel := context.WithCancel(try.Context())
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	var failure *worker.Result
	if err := l.createJob(attemptCtx, attempt, nonce, try.Launch); err != nil {
		failure = &worker.Result{Outcome: engine.Errored, Message: "cannot create the Job: " + err.Error()}
	} else {
		failure = l.watchJob(attemptCtx, jobPrefix+attempt)
	}
	switch cause := context.Cause(try.Context()); {
	case ctx.Err() != nil:
		return nil
	case errors.Is(cause, agent.ErrStopRequested):
		failure = &worker.Result{Outcome: engine.Stopped, Message: cause.Error()}
	case errors.Is(cause, agent.ErrLeaseLost):
		return cause
	case cause != nil:
		failure = nil
	}
	var err error
	if failure != nil {
		if err = try.Report(ctx, protocol.Report{Result: *failure}); agent.IsAttemptEnded(err) {
			err = nil
		}
	}
	return errors.Join(err, l.api.deleteJob(ctx, jobPrefix+attempt))
}

// createJob creates the Job and Secret of attempt, unless they exist.
func (l *launcher) createJob(ctx context.Context, attempt, nonce string, launch *protocol.Launch) error {
	ctx, cancel := context.WithTimeout(ctx, l.startTimeout)
	defer cancel()
	template, err := l.readTemplate(ctx)
	if err != nil {
		return err
	}
	job, err := l.buildJob(template, attempt, nonce, launch)
	if err != nil {
		return err
	}
	if err = doWithRetry(ctx, l.api.newRequest("POST", "jobs").Body(job), job); apierrors.IsAlreadyExists(err) {
		err = doWithRetry(ctx, l.api.newRequest("GET", "jobs").Name(jobPrefix+attempt), job)
	}
	if err != nil {
		return err
	}
	if err = doWithRetry(ctx, l.api.newRequest("POST", "secrets").Body(buildSecret(job, launch.Handoff)), nil); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("its Secret: %w", err)
	}
	return nil
}
