package deployer

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/bundle"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// gitActor is the user to whom the deploy of a commit is attributed.
var gitActor = auth.Actor{Name: "git", Role: auth.Admin, Via: auth.Git}

// follower deploys each new commit of the Repository.
type follower struct {
	*Deployer
	target request.Dispatcher
	// handledRevision is the last revision that was deployed or rejected, or nil.
	handledRevision *string
	// report is the import error that is stored for the repository.
	report string
}

func (f *follower) pollUntilDone(ctx context.Context) {
	for ctx.Err() == nil {
		f.pollRepository(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(f.PollInterval):
		}
	}
}

// pollRepository deploys the ref if it has changed. It publishes a failure as an import error.
func (f *follower) pollRepository(ctx context.Context) {
	revision, err := f.Repository.QueryRevision(ctx)
	if err == nil && f.handledRevision != nil && *f.handledRevision == revision {
		return
	} else if err == nil {
		err = f.withTemporaryDir(func(dir string) error { return f.deployRef(ctx, dir) })
		debug.FreeOSMemory()
	}
	f.handledRevision = nil
	if err == nil || errors.Is(err, errcode.ErrInvalid) {
		f.handledRevision = &revision
	}
	report := ""
	if err != nil {
		report = fmt.Sprintf("error: %v\nhelp: the last good deploy stays live\n", err)
	}
	if report == "" && f.report == "" {
		return
	}
	f.report = report
	load := request.Load{Files: []request.File{{Path: f.Repository.String(), Error: report}}, IsFromDagSource: true}
	if _, err := request.Do(ctx, f.target, "", load); err != nil && ctx.Err() == nil {
		f.Log.Error("cannot record the state of the repository", "error", err)
	}
}

// deployRef checks the ref out into dir, and deploys it unless its commit was the last to be deployed. A rollback
// therefore lasts until the next commit.
func (f *follower) deployRef(ctx context.Context, dir string) error {
	subdir, commit, err := f.Repository.CheckOut(ctx, dir)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	change := &candidate{deployment: store.Deployment{Source: f.Repository.String(), Commit: commit}}
	last, err := f.getStore().GetLatestDeployment(ctx, store.DeploymentFilter{ExcludeRollback: true})
	if err != nil || last != nil && last.Source == change.deployment.Source && last.Commit == commit {
		return err
	}
	// A committed file is deployed even if .gitignore matches it.
	if change.archive, err = bundle.Pack(subdir, bundle.DagcIgnoreFile); err == nil {
		_, err = f.deployCandidate(auth.WithActor(ctx, gitActor), f.target, change, false)
	}
	if err != nil {
		return fmt.Errorf("commit %.12s is not deployed: %w", commit, err)
	}
	return nil
}
