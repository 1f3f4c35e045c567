package store

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"
	"time"

	"dagc/runtime/errcode"
)

// bundleChunkBytes bounds each statement, and each response to a worker.
const bundleChunkBytes = 1 << 20

// Deployment records that a bundle became live. The one with the greatest ID is live.
type Deployment struct {
	ID     int64  `json:"id"`
	Bundle string `json:"bundle"`
	// Source is the repository, ref and subdirectory, without credentials, or empty for an uploaded directory.
	Source string `json:"source,omitempty"`
	// Commit is the git commit, if it is known.
	Commit     string    `json:"commit,omitempty"`
	DeployedBy string    `json:"deployed_by"`
	Created    time.Time `json:"created_at"`
	IsRollback bool      `json:"is_rollback"`
	// PreviousID is the deployment that a rollback of this one restores, or zero.
	PreviousID int64 `json:"previous_id,omitempty"`
}

const deploymentColumns = `bundle, source, commit_hash, deployed_by, created_at, is_rollback, previous_id`

func (d *Deployment) fields() []any {
	return []any{&d.ID, &d.Bundle, &d.Source, &d.Commit, &d.DeployedBy, unixMicros{&d.Created}, &d.IsRollback, &d.PreviousID}
}

var fullCommitHash = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([0-9a-f]{12})[0-9a-f]{28,}`)
})

// FormatShortCommit returns Commit with a full hash abbreviated. It retains a suffix such as -dirty.
func (d *Deployment) FormatShortCommit() string {
	return fullCommitHash().ReplaceAllString(d.Commit, "$1")
}

// AddDeployment stores d with the archive of its bundle, and sets d.ID.
func (tx *Tx) AddDeployment(ctx context.Context, d *Deployment, archive []byte) error {
	storedChunkCount, err := tx.queryOne(ctx, singleColumn[int], `SELECT COUNT(*) FROM bundle_chunks WHERE hash = ?`, d.Bundle)
	if err != nil {
		return err
	}
	if *storedChunkCount == 0 {
		for index, chunk := range slices.Collect(slices.Chunk(archive, bundleChunkBytes)) {
			_, err := tx.exec(`INSERT INTO bundle_chunks (hash, chunk_index, body) VALUES (?, ?, ?)`, d.Bundle, index, chunk)
			if err != nil {
				return err
			}
		}
	}
	values := d.fields()[1:]
	id, err := tx.queryOne(ctx, singleColumn[int64],
		`INSERT INTO deployments (`+deploymentColumns+`) VALUES `+formatPlaceholders(len(values))+` RETURNING id`, values...)
	if err == nil {
		d.ID = *id
	}
	return err
}

// ReadBundleChunk implements bundle.Source.
func (q Queries) ReadBundleChunk(ctx context.Context, hash string, index int) ([]byte, error) {
	chunk, err := q.queryOne(ctx, singleColumn[[]byte], `SELECT body FROM bundle_chunks WHERE hash = ? AND chunk_index = ?`, hash, index)
	if errors.Is(err, errcode.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return *chunk, nil
}

// DeploymentFilter selects deployments. A zero field matches all.
type DeploymentFilter struct {
	ID     int64
	Bundle string
	// NotAfter matches the deployments that were created at or before it.
	NotAfter        time.Time
	ExcludeRollback bool
	Page
}

// ListDeployments returns the deployments that match f, the newest first.
func (q Queries) ListDeployments(ctx context.Context, f DeploymentFilter) (Listing[Deployment], error) {
	var c whereBuilder
	c.addIf(f.ID != 0, "id = ?", f.ID)
	c.addIf(f.Bundle != "", "bundle = ?", f.Bundle)
	c.addIf(!f.NotAfter.IsZero(), "created_at <= ?", f.NotAfter.UnixMicro())
	c.addIf(f.ExcludeRollback, "NOT is_rollback")
	return q.queryListing(ctx, (*Deployment).fields, `id, `+deploymentColumns, "deployments", c, " ORDER BY id DESC", f.Page)
}

// GetLatestDeployment returns the newest deployment that matches f, or nil.
func (q Queries) GetLatestDeployment(ctx context.Context, f DeploymentFilter) (*Deployment, error) {
	f.Page = Page{Limit: 1}
	deployments, err := q.ListDeployments(ctx, f)
	if err != nil || len(deployments.Items) == 0 {
		return nil, err
	}
	return &deployments.Items[0], nil
}

// pruneBundles removes the bundles that were last deployed earlier than before, and that no dag, run or backfill is
// pinned to. It retains the live bundle, and the one that a rollback restores.
func (tx *Tx) pruneBundles(before time.Time) error {
	const pinnedHash = `SELECT substr(dir, 8, 64) FROM ` // dir is a bundle.FormatLocation with a path.
	_, err := tx.exec(`DELETE FROM bundle_chunks WHERE hash NOT IN (
		SELECT bundle FROM deployments WHERE created_at >= ? OR id = (SELECT MAX(id) FROM deployments)
			OR id = (SELECT previous_id FROM deployments ORDER BY id DESC LIMIT 1)
		UNION `+pinnedHash+`dags WHERE dir LIKE 'bundle:%' AND NOT stale
		UNION `+pinnedHash+`runs WHERE dir LIKE 'bundle:%'
		UNION `+pinnedHash+`backfill_dates WHERE dir LIKE 'bundle:%' AND state = 'queued')`, before.UnixMicro())
	return err
}
