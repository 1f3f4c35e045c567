// Package deployer is the source of dags of a server that runs bundles.
//
// It compiles each bundle in a temporary directory, with the server's actions and defines. Only a bundle without
// errors is sent to the scheduler, in one request.Load that stores it and replaces every dag.
package deployer

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"runtime/debug"
	"sync"
	"time"

	"dagc/cmd/internal/gitsource"
	"dagc/cmd/internal/loader"
	"dagc/compiler"
	"dagc/runtime/bundle"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// Deployer implements service.DagSource and service.Deployer.
type Deployer struct {
	Service *service.Service
	Loader  loader.Loader
	// TemporaryDir is a directory that only this Deployer uses.
	TemporaryDir string
	// Repository, if it is not nil, is polled every PollInterval.
	Repository   *gitsource.Repository
	PollInterval time.Duration
	Log          *slog.Logger

	// mu serializes deploys, so that the live deployment does not change during one.
	mu sync.Mutex
}

func (d *Deployer) getStore() *store.Store {
	db, _ := d.Service.Storage()
	return db
}

// Watch implements service.DagSource.
func (d *Deployer) Watch(ctx context.Context, target request.Dispatcher, onLoaded func()) error {
	hasDeployment, err := d.reloadLiveBundle(ctx, target)
	if err != nil {
		return err
	}
	follower := &follower{Deployer: d, target: target}
	if !hasDeployment && d.Repository != nil {
		follower.pollRepository(ctx)
	} else if !hasDeployment {
		d.Log.Warn("nothing is deployed yet; run `dagc deploy DIR`, or give `dagc serve` a DIR")
	}
	onLoaded()
	debug.FreeOSMemory() // An idle server would keep the compiler's garbage for minutes.
	if d.Repository != nil {
		follower.pollUntilDone(ctx)
	}
	<-ctx.Done()
	return ctx.Err()
}

// reloadLiveBundle compiles the live bundle again, since the defines or the compiler may have changed. A file that no
// longer compiles keeps its dags.
func (d *Deployer) reloadLiveBundle(ctx context.Context, target request.Dispatcher) (hasDeployment bool, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := os.RemoveAll(d.TemporaryDir); err != nil {
		return false, err
	}
	live, err := d.getStore().GetLatestDeployment(ctx, store.DeploymentFilter{})
	if live == nil {
		return false, err
	}
	archive, err := bundle.Download(ctx, d.getStore(), live.Bundle)
	if err != nil {
		return true, err
	}
	compiled, err := d.compileArchive(archive)
	if err != nil {
		return true, err
	}
	if err := d.checkDefines(compiled); err != nil && !compiled.Diagnostics.HasErrors() {
		return true, err
	}
	if _, err := request.Do(ctx, target, "", buildLoad(archive, compiled)); err != nil {
		return true, err
	}
	d.Log.Info("bundle loaded", "bundle", live.Bundle[:12], "commit", live.Commit, "files", len(compiled.Units))
	return true, nil
}

// commitPattern admits a hash, a tag and the output of `git describe`.
var commitPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w./+-]{0,100}$`) })

// Deploy implements service.Deployer.
func (d *Deployer) Deploy(ctx context.Context, target request.Dispatcher, req request.Deploy) (request.DeployResult, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer debug.FreeOSMemory()
	var (
		change *candidate
		err    error
	)
	switch {
	case req.Rollback:
		change, err = d.prepareRollback(ctx, req.ExpectedLiveID)
	case d.Repository != nil && !req.DryRun:
		err = errcode.New(errcode.ErrConflict, "the server follows %s; push a commit to deploy it", d.Repository)
	case !commitPattern().MatchString(req.Commit):
		err = errcode.Invalid("commit", "a commit has at most 100 letters, digits and characters of ._/+-")
	default:
		change, err = d.prepareUpload(req)
	}
	if err != nil {
		return request.DeployResult{}, err
	}
	return d.deployCandidate(ctx, target, change, req.DryRun)
}

// candidate is a bundle, and the deployment that would make it live.
type candidate struct {
	archive    *bundle.Archive
	deployment store.Deployment
	// compiled is nil until archive has been compiled.
	compiled *compiler.Result
}

func (d *Deployer) prepareRollback(ctx context.Context, expectedLiveID int64) (*candidate, error) {
	db := d.getStore()
	live, err := db.GetLatestDeployment(ctx, store.DeploymentFilter{})
	if err != nil {
		return nil, err
	} else if live == nil || live.PreviousID == 0 {
		return nil, errcode.New(errcode.ErrConflict, "there is no earlier deployment to roll back to")
	}
	if expectedLiveID != 0 && expectedLiveID != live.ID {
		return nil, errcode.New(errcode.ErrConflict, "deployment %d has become live since the preview, so nothing was changed", live.ID)
	}
	previous, err := db.GetLatestDeployment(ctx, store.DeploymentFilter{ID: live.PreviousID})
	if err != nil {
		return nil, err
	}
	archive, err := bundle.Download(ctx, db, previous.Bundle)
	if errors.Is(err, errcode.ErrNotFound) {
		return nil, errcode.New(errcode.ErrConflict, "retention has removed the bundle of deployment %d; deploy its files again", previous.ID)
	}
	restored := store.Deployment{Source: previous.Source, Commit: previous.Commit, PreviousID: previous.PreviousID, IsRollback: true}
	return &candidate{archive: archive, deployment: restored}, err
}

// deployCandidate checks change, and makes it live unless isDryRun is true. The caller must hold d.mu.
func (d *Deployer) deployCandidate(ctx context.Context, target request.Dispatcher, change *candidate, isDryRun bool) (result request.DeployResult, err error) {
	if change.compiled == nil {
		if change.compiled, err = d.compileArchive(change.archive); err != nil {
			return result, err
		}
	}
	load := buildLoad(change.archive, change.compiled)
	if err := d.checkCandidate(ctx, change, load); err != nil {
		return result, err
	}
	result.Warnings = formatDiagnostics(change.compiled)
	if result.Diff, err = d.diffAgainstLive(ctx, load); err != nil {
		return result, err
	}
	live, err := d.getStore().GetLatestDeployment(ctx, store.DeploymentFilter{})
	if err != nil {
		return result, err
	}
	result.Deployment = change.deployment
	result.Deployment.Bundle = change.archive.Hash
	result.IsUnchanged = live != nil && live.Bundle == change.archive.Hash
	if result.IsUnchanged && !change.deployment.IsRollback {
		result.Deployment.PreviousID = live.PreviousID // A rollback must change the code.
	} else if live != nil && !change.deployment.IsRollback {
		result.Deployment.PreviousID = live.ID
	}
	if isDryRun {
		return result, nil
	}
	load.Deployment = &result.Deployment
	load.Archive = change.archive.Data
	// The scheduler writes load.Deployment, so a cancelled caller must still wait for it.
	if _, err := request.Do(context.WithoutCancel(ctx), target, "", load); err != nil {
		return request.DeployResult{}, err
	}
	d.Log.Info("deployed", "deployment", result.Deployment.ID, "bundle", change.archive.Hash[:12], "commit", result.Deployment.Commit)
	return result, nil
}
