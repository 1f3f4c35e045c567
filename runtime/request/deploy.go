package request

import (
	"strings"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

// Deploy makes a server compile a bundle and, unless it has errors, replace all of its dags with the bundle's.
// Errors in the bundle are an ErrInvalid.
type Deploy struct {
	withReply[DeployResult]
	// Archive is a gzip-compressed tar stream of the dag directory.
	Archive []byte `json:"archive,omitempty"`
	// Commit is the git commit of Archive, if it is known.
	Commit string `json:"commit,omitempty"`
	// Rollback deploys the bundle that preceded the live one, instead of Archive.
	Rollback bool `json:"rollback,omitempty"`
	// ExpectedLiveID, unless it is zero, is the id of the deployment that must be live for a rollback.
	ExpectedLiveID int64 `json:"expected_live_id,omitempty"`
	// DryRun checks and compares the bundle, and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

var _ = register[Deploy]()

// Declare implements Request. The resulting Load is audited.
func (r Deploy) Declare() Declaration {
	return Declaration{Kind: "Deploy", Operation: getDeployOperation(r.Rollback)}
}

func getDeployOperation(isRollback bool) auth.Operation {
	if isRollback {
		return auth.RollBackBundle
	}
	return auth.DeployBundle
}

// DeployResult is the outcome of a Deploy.
type DeployResult struct {
	// Deployment has no ID after a dry run.
	Deployment store.Deployment `json:"deployment"`
	// IsUnchanged is true if the bundle was already live.
	IsUnchanged bool `json:"is_unchanged"`
	// Diff is the text of `dagc diff` from the dags that were live, and Warnings that of the compiler's warnings.
	Diff     string `json:"diff"`
	Warnings string `json:"warnings"`
}

// Declare implements Request.
func (r Load) Declare() Declaration {
	if d := r.Deployment; d != nil {
		target := auth.Target{Name: d.Bundle, Detail: strings.TrimSpace(d.Source + " " + d.Commit)}
		return newAudited("Load", getDeployOperation(d.IsRollback), target)
	}
	if r.IsFromDagSource {
		return Declaration{Kind: "Load", Operation: auth.LoadDags}
	}
	return newAudited("Load", auth.LoadDags, auth.Target{Name: r.Dir})
}
