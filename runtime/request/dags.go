package request

import (
	"encoding/json"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// Pause pauses or unpauses DagIDs atomically. A paused dag starts no runs; its active runs continue.
type Pause struct {
	withReply[Done]
	DagIDs []string `json:"dag_ids"`
	Paused bool     `json:"paused"`
}

var _ = register[Pause]()

// Declare implements Request.
func (r Pause) Declare() Declaration {
	operation := auth.UnpauseDag
	if r.Paused {
		operation = auth.PauseDag
	}
	targets := make([]auth.Target, len(r.DagIDs))
	for i, dagID := range r.DagIDs {
		targets[i].DagID = dagID
	}
	return newAudited("Pause", operation, targets...).withResources(auth.DagResource, r.DagIDs...)
}

// DeleteDag removes a dag's history and logs, and the dag too if its file is
// gone. It is ErrConflict while a run is in progress.
type DeleteDag struct {
	withReply[Done]
	DagID string `json:"dag_id"`
}

var _ = register[DeleteDag]()

// Declare implements Request.
func (r DeleteDag) Declare() Declaration {
	return newAudited("DeleteDag", auth.DeleteDag, auth.Target{DagID: r.DagID})
}

// PostEvent records an update of an asset that some dag names, and replies with the event's id.
type PostEvent struct {
	withReply[int64]
	URI string `json:"uri"`
	// Partition is required if the asset has partitions.
	Partition string `json:"partition,omitempty"`
	// Extra is any JSON. Consumers read it as the event's output.
	Extra json.RawMessage `json:"extra,omitempty"`
}

var _ = register[PostEvent]()

// Declare implements Request.
func (r PostEvent) Declare() Declaration {
	return newAudited("PostEvent", auth.PostAssetEvent, auth.Target{Name: r.URI}).withResources(auth.AssetResource, r.URI)
}

// Clean deletes one batch of the runs that ended before Before, with their logs. The last batch also deletes the data
// that only those runs referred to. Each dag keeps its latest ended run, its schedule position and its
// previous_output. Service.Clean repeats the request until CleanResult.More is false.
type Clean struct {
	withReply[CleanResult]
	Before time.Time `json:"before"`
	// DagID is empty for all dags.
	DagID string `json:"dag_id,omitempty"`
	// DryRun only counts the runs, all of them.
	DryRun bool `json:"dry_run,omitempty"`
	// After is the CleanResult.Last of the previous batch, so that each retained run is scanned only once.
	After int64 `json:"after,omitempty"`
}

var _ = register[Clean]()

// Declare implements Request.
func (r Clean) Declare() Declaration {
	detail := "before " + r.Before.UTC().Format(time.RFC3339)
	return newAudited("Clean", auth.CleanHistory, auth.Target{DagID: r.DagID, Detail: detail})
}

// CleanResult is what a Clean removed.
type CleanResult struct {
	Runs int  `json:"runs"`
	More bool `json:"more,omitempty"`
	// Last is where the next batch starts, if there is one.
	Last int64 `json:"last,omitempty"`
}

// Load updates the dags from Files of the served directory. The reply contains the paths of the files that declare a
// dag that another file already declares.
type Load struct {
	withReply[[]string]
	// Dir is the directory's absolute path, or a bundle.FormatLocation.
	Dir   string `json:"dir"`
	Files []File `json:"files,omitempty"`
	// Present, if not nil, contains the path of every file in the directory. The dags of any other file become stale.
	Present []string `json:"present"`
	// Deployment, if not nil, is completed and stored with Archive, the data of its bundle.
	Deployment *store.Deployment `json:"-"`
	Archive    []byte            `json:"-"`
	// IsFromDagSource exempts a server's own loads from the audit log. No other process can set it.
	IsFromDagSource bool `json:"-"`
}

var _ = register[Load]()

// File is a compiled file.
type File struct {
	// Path is slash-separated and relative to the directory.
	Path    string            `json:"path"`
	Dags    []*ir.Dag         `json:"dags,omitempty"`
	Sources map[string]string `json:"sources,omitempty"`
	// Pools contains the pools that the file declares or imports, including those that Dags do not use.
	Pools []ir.Pool `json:"pools,omitempty"`
	// Error is the compiler's report on a broken file, which keeps the dags that it had.
	Error string `json:"error,omitempty"`
	// Blank is true if the file has no text. If it had dags, it is assumed to be partially written.
	Blank bool `json:"blank,omitempty"`
	// ResolvedDir is the target of the file's directory if its path contains a symbolic link, and otherwise empty.
	ResolvedDir string `json:"resolved_dir,omitempty"`
}
