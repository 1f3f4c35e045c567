package store

import (
	"cmp"
	"context"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// Dag is the record of a dag that a server has loaded.
type Dag struct {
	ID string `json:"dag_id"`
	// File is relative to the served directory. Dir is its absolute directory, or its location in a bundle.
	File string `json:"file"`
	Dir  string `json:"dir"`
	// ResolvedDir is the target of Dir if that contains a symbolic link, and otherwise empty.
	ResolvedDir string `json:"-"`
	// Team is the team that owns the dag, or empty.
	Team string `json:"team,omitempty"`
	// Version is the hash that new runs are pinned to, and Loaded when it became so.
	Version string    `json:"version"`
	Loaded  time.Time `json:"loaded_at"`
	// Stale is set if no file declares the dag any more.
	Stale         bool        `json:"stale"`
	Paused        bool        `json:"paused"`
	MaxActiveRuns int         `json:"max_active_runs"`
	Owner         string      `json:"owner"`
	Description   string      `json:"description"`
	Tags          []string    `json:"tags"`
	Schedule      ir.Schedule `json:"schedule"`
	// LastTick is the last run that the schedule made, and Next the one that it makes next. Either may be nil.
	LastTick     *timetable.Run `json:"-"`
	Next         *timetable.Run `json:"next_run"`
	SkippedTicks SkippedTicks   `json:"skipped_ticks,omitzero"`
	// Due is when the scheduler must next process the dag, or zero.
	Due time.Time `json:"-"`
}

const dagColumns = `dag_id, file, dir, version, loaded_at, stale, paused, max_active_runs, owner, description, tags, schedule, last_tick, next_run, due_at,
	team, skipped_ticks, resolved_dir`

func (d *Dag) fields() []any {
	return []any{
		&d.ID, &d.File, &d.Dir, &d.Version, unixMicros{&d.Loaded}, &d.Stale, &d.Paused, &d.MaxActiveRuns, &d.Owner, &d.Description,
		asJSON(&d.Tags), asJSON(&d.Schedule), asJSON(&d.LastTick), asJSON(&d.Next), unixMicros{&d.Due}, &d.Team, asJSON(&d.SkippedTicks), &d.ResolvedDir,
	}
}

// GetTaskDir returns the working directory that a new run is pinned to.
func (d *Dag) GetTaskDir() string { return cmp.Or(d.ResolvedDir, d.Dir) }

// PutDag stores a dag's record.
func (tx *Tx) PutDag(d *Dag) error {
	var next time.Time
	if d.Next != nil {
		next = d.Next.RunAfter
	}
	args := append(d.fields(), unixMicros{&next})
	_, err := tx.exec(`INSERT INTO dags (`+dagColumns+`, next_run_at) VALUES `+formatPlaceholders(len(args))+` ON CONFLICT (dag_id) DO UPDATE SET
		file = excluded.file, dir = excluded.dir, version = excluded.version, loaded_at = excluded.loaded_at, stale = excluded.stale,
		paused = excluded.paused, max_active_runs = excluded.max_active_runs, owner = excluded.owner, description = excluded.description,
		tags = excluded.tags, schedule = excluded.schedule, last_tick = excluded.last_tick, next_run = excluded.next_run,
		team = excluded.team, skipped_ticks = excluded.skipped_ticks,
		due_at = excluded.due_at, next_run_at = excluded.next_run_at, resolved_dir = excluded.resolved_dir`, args...)
	return err
}

// SetTags replaces the tags of dag that DagFilter matches.
func (tx *Tx) SetTags(dag string, tags []string) error {
	if _, err := tx.exec(`DELETE FROM dag_tags WHERE dag_id = ?`, dag); err != nil {
		return err
	}
	return tx.insertAll(`INSERT INTO dag_tags (dag_id, tag)`, ` ON CONFLICT DO NOTHING`, tags,
		func(args []any, tag *string) []any { return append(args, dag, *tag) })
}

// GetDag returns a dag's record, or ErrNotFound.
func (q Queries) GetDag(ctx context.Context, id string) (*Dag, error) {
	return q.queryOne(ctx, (*Dag).fields, `SELECT `+dagColumns+` FROM dags WHERE dag_id = ?`, id)
}

// GetDags returns the records of those of ids that exist, in no particular order.
func (q Queries) GetDags(ctx context.Context, ids []string) ([]Dag, error) {
	return q.queryByKeys(ctx, (*Dag).fields, `SELECT `+dagColumns+` FROM dags WHERE dag_id IN `, ids)
}

// DagFilter selects dags. A zero field matches all, apart from Stale.
type DagFilter struct {
	// Search matches a part of the id, case-insensitively.
	Search string
	// Pattern is Search with the wildcards % and _.
	Pattern string
	// Tags matches the dags with any of them, or with AllTags all.
	Tags    []string
	AllTags bool
	Owners  []string
	File    string
	Team    string
	Paused  *bool
	// Stale includes the dags that no file declares.
	Stale bool
	// LastState matches the Status.State of the served run with the latest logical date.
	LastState engine.RunState
	// Failing matches the dags whose latest ended served run failed, ignoring cancelled runs. The default order
	// is then by most recent failure.
	Failing bool
	// IsFavorite, unless it is nil, matches the dags that are, or are not, favorites of the user FavoriteOf.
	IsFavorite *bool
	FavoriteOf string
	// Conditions are on the fields of buildDagFields.
	Conditions Conditions
	// Order is by dag_id, file, paused, next_run_at or loaded_at.
	Order Order
	Page
}

// ListDags returns the dags that match, by default by id.
func (q Queries) ListDags(ctx context.Context, f DagFilter) (Listing[Dag], error) {
	order, err := f.Order.buildOrderClause("dag_id", "dag_id", "file", "paused", "next_run_at", "loaded_at")
	if err != nil {
		return Listing[Dag]{}, err
	}
	const latest = `(SELECT state FROM runs r WHERE r.dag_id = dags.dag_id AND origin = ''`
	var c whereBuilder
	c.addIf(!f.Stale, "NOT stale")
	c.addIf(f.File != "", "file = ?", f.File)
	c.addIf(f.Team != "", "team = ?", f.Team)
	c.addIf(f.Paused != nil, "paused = ?", f.Paused)
	c.addContains(f.Search, "dag_id")
	c.addLike(f.Pattern, "dag_id")
	c.addIn("owner", f.Owners)
	c.addConditions(f.Conditions, buildDagFields())
	if f.IsFavorite != nil {
		const favorites = `IN (SELECT dag_id FROM favorites WHERE user_name = ?)`
		c.addIf(*f.IsFavorite, "dag_id "+favorites, f.FavoriteOf)
		c.addIf(!*f.IsFavorite, "dag_id NOT "+favorites, f.FavoriteOf)
	}
	for _, tag := range f.Tags {
		c.addIf(f.AllTags, "dag_id IN (SELECT dag_id FROM dag_tags WHERE tag = ?)", tag)
	}
	if len(f.Tags) > 0 && !f.AllTags {
		c.addIf(true, "dag_id IN (SELECT dag_id FROM dag_tags WHERE tag IN "+formatPlaceholders(len(f.Tags))+")", toAnySlice(f.Tags)...)
	}
	const lastEnded = ` AND ended_at IS NOT NULL AND state <> 'cancelled' ORDER BY logical_date DESC LIMIT 1)`
	c.addIf(f.LastState != "", `REPLACE(`+latest+` ORDER BY logical_date DESC LIMIT 1), 'cancelled', 'failed') = ?`, f.LastState)
	c.addIf(f.Failing, latest+lastEnded+` = ?`, engine.RunFailed)
	if f.Failing && f.Order == "" {
		order = ` ORDER BY (SELECT ended_at FROM runs r WHERE r.dag_id = dags.dag_id AND origin = ''` + lastEnded + ` DESC, dag_id`
	}
	if f.Failing {
		return q.queryListingInOnePass(ctx, (*Dag).fields, dagColumns, "dags", c, order, f.Page)
	}
	return q.queryListing(ctx, (*Dag).fields, dagColumns, "dags", c, order, f.Page)
}

// ListTags returns the tags of the dags that are not stale, in order.
func (q Queries) ListTags(ctx context.Context) ([]NamedCount, error) {
	return q.queryAll(ctx, (*NamedCount).fields, `SELECT tag, COUNT(*) FROM dag_tags
		WHERE dag_id NOT IN (SELECT dag_id FROM dags WHERE stale) GROUP BY tag ORDER BY tag`)
}

// ListFiles returns the path of each file that has a dag or an import error.
func (q Queries) ListFiles(ctx context.Context) ([]string, error) {
	return q.queryAll(ctx, singleColumn[string], `SELECT file FROM dags WHERE NOT stale UNION SELECT file FROM import_errors`)
}

// Totals contains a server's summary counts.
type Totals struct {
	// Dags excludes stale dags.
	Dags, PausedDags, ImportErrors int
	// These count served runs that have not ended.
	QueuedRuns, RunningRuns, LateRuns int
}

// GetTotals returns the current Totals.
func (q Queries) GetTotals(ctx context.Context) (*Totals, error) {
	const runs = `(SELECT COUNT(*) FROM runs WHERE origin = '' AND `
	return q.queryOne(ctx, func(t *Totals) []any {
		return []any{&t.Dags, &t.PausedDags, &t.ImportErrors, &t.QueuedRuns, &t.RunningRuns, &t.LateRuns}
	}, `SELECT (SELECT COUNT(*) FROM dags WHERE NOT stale), (SELECT COUNT(*) FROM dags WHERE paused AND NOT stale),
		(SELECT COUNT(*) FROM import_errors), `+runs+`state = 'queued'), `+runs+`state = 'running'), `+runs+`state IN ('queued', 'running') AND late)`)
}
