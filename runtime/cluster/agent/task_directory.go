package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"dagc/runtime/bundle"
	"dagc/runtime/cluster/protocol"
)

// tryBundles is a bundle.Source that queries the server, which serves only the bundle of the try's run.
type tryBundles struct{ *Try }

func (t tryBundles) ReadBundleChunk(ctx context.Context, _ string, index int) (chunk []byte, err error) {
	_, err = t.call(ctx, protocol.BundlePath, index, &chunk)
	return chunk, err
}

// resolveTaskDir returns the task's working directory on this machine, or its location in a bundle.
func (r *Runner) resolveTaskDir(workload *protocol.Workload) (string, error) {
	dir := workload.Dir
	if _, _, isBundle := bundle.ParseLocation(dir); isBundle {
		return dir, nil
	}
	if link := workload.Link; link != nil && (r.dagDir != "" || link.IsCurrent && !isDirectory(dir)) {
		dir = link.Path // This machine has a copy of its own, so the target of the server's link does not apply.
	}
	if relativePath, err := filepath.Rel(workload.Dags, dir); r.dagDir != "" && err == nil && filepath.IsLocal(relativePath) {
		dir = filepath.Join(r.dagDir, relativePath)
	}
	if !isDirectory(dir) {
		return "", fmt.Errorf("the task's directory %s is missing; copy or mount the server's dag directory %s, and pass it to `dagc worker --dags`", dir, workload.Dags)
	}
	return dir, nil
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
