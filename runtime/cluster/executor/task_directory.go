package executor

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"

	"dagc/runtime/bundle"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/errcode"
)

func (e *Executor) handleBundleChunk(ctx context.Context, principal caller, index *int) ([]byte, error) {
	hash, _, isBundle := bundle.ParseLocation(principal.work.Dir)
	if !isBundle {
		return nil, statusError{http.StatusNotFound, "the try's run is not pinned to a bundle"}
	}
	return e.cfg.Store.ReadBundleChunk(ctx, hash, *index)
}

// findDirectoryLink returns the link that led to the directory of a, or nil if that is in a bundle or in the dag
// directory itself.
func (e *Executor) findDirectoryLink(a *attempt) (*protocol.DirectoryLink, error) {
	_, _, isBundle := bundle.ParseLocation(a.work.Dir)
	if relativePath, _ := filepath.Rel(e.cfg.Dags, a.work.Dir); isBundle || filepath.IsLocal(relativePath) {
		return nil, nil
	}
	dag, err := e.cfg.Store.GetDag(e.termCtx, a.work.Env.Context.DagID)
	if errors.Is(err, errcode.ErrNotFound) || err == nil && dag.ResolvedDir == "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &protocol.DirectoryLink{Path: dag.Dir, IsCurrent: dag.ResolvedDir == a.work.Dir}, nil
}
