-- Indexes for the API's sorted lists. dagc 0.1 created them outside a migration, on the first
-- `dagc serve` or on a new PostgreSQL database, so a schema 1 database may already have them.
CREATE INDEX IF NOT EXISTS instances_by_index ON instances (map_index, run) WHERE map_index >= 0;
CREATE INDEX IF NOT EXISTS instances_by_start ON instances (started_at) WHERE started_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS instances_by_try ON instances (try, run) WHERE try > 1;
CREATE INDEX IF NOT EXISTS instances_untried ON instances (run DESC, task, map_index) WHERE try = 0;
CREATE INDEX IF NOT EXISTS dag_tasks_by_dag ON dag_tasks (dag_id, task);
CREATE INDEX IF NOT EXISTS runs_by_start ON runs (started_at);
CREATE INDEX IF NOT EXISTS runs_by_end ON runs (ended_at);
CREATE INDEX IF NOT EXISTS runs_verdicts ON runs (dag_id, origin, logical_date, ended_at, state) WHERE ended_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS tries_by_end ON tries (ended_at);

-- The dates of a backfill whose run does not have the backfill's id in runs.backfill: existing runs that
-- it has not started yet (state 'queued'), that it never started, or that a later backfill has reprocessed.
CREATE TABLE backfill_dates (
  backfill     BIGINT NOT NULL REFERENCES backfills (id) ON DELETE CASCADE,
  run          BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  logical_date BIGINT NOT NULL,
  state        TEXT NOT NULL, -- under which the backfill counts the date
  version      TEXT,          -- these five replace the run's when the backfill starts it
  dir          TEXT,
  timezone     TEXT,
  given_params TEXT,          -- JSON
  params       TEXT,          -- JSON
  PRIMARY KEY (backfill, run)
);
CREATE INDEX backfill_dates_by_state ON backfill_dates (backfill, state, logical_date);
CREATE INDEX backfill_dates_by_run ON backfill_dates (run);

-- runs.state distinguishes cancelled runs from failed ones.
UPDATE runs SET state = 'cancelled' WHERE state = 'failed' AND status LIKE '%"stop":"cancelled"%';

-- The --define values of a local run, as a JSON object. NULL if they are unknown.
ALTER TABLE runs ADD COLUMN defines TEXT;

-- Retention leaves a tombstone without the output, so that no run mistakes a removed predecessor for none.
ALTER TABLE watermarks ADD COLUMN removed BOOLEAN NOT NULL DEFAULT FALSE;

-- Schema 1 deleted watermarks without a tombstone. The earliest one that it kept then has no run, so such a
-- watermark gets a tombstone before it, at Go's zero time, unless only `runs delete` can have removed the run.
INSERT INTO watermarks (dag_id, origin, task, map_index, logical_date, run, element, removed)
SELECT dag_id, origin, task, map_index, -62135596800000000, run, element, TRUE FROM watermarks w
WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = w.run)
  AND NOT EXISTS (SELECT 1 FROM watermarks e WHERE e.dag_id = w.dag_id AND e.origin = w.origin AND e.task = w.task
    AND e.element = w.element AND e.logical_date < w.logical_date)
  AND (EXISTS (SELECT 1 FROM audit WHERE operation = 'db.clean' AND dag_id = '')
    OR w.dag_id NOT IN (SELECT dag_id FROM audit WHERE operation = 'run.delete'));

-- The XComs and links of an instance. A row is valid while `try` is the instance's latest try and has not been cleared.
CREATE TABLE xcoms (
  run            BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  task           TEXT NOT NULL,
  map_index      INTEGER NOT NULL,
  kind           TEXT NOT NULL, -- 'xcom', 'link', or 'state', which outlives its try
  name           TEXT NOT NULL,
  try            INTEGER NOT NULL,
  created_at     BIGINT NOT NULL,
  content        TEXT NOT NULL, -- JSON, with its secrets masked
  sealed_content BYTEA,
  PRIMARY KEY (run, task, map_index, kind, name)
);

ALTER TABLE approvals ADD COLUMN form TEXT; -- JSON
ALTER TABLE approvals ADD COLUMN form_response TEXT; -- JSON

-- The archive of each bundle. A dir of the form bundle:HASH/PATH pins a dag or a run to it.
CREATE TABLE bundle_chunks (
  hash        TEXT NOT NULL,
  chunk_index INTEGER NOT NULL,
  body        BYTEA NOT NULL,
  PRIMARY KEY (hash, chunk_index)
);

-- The row with the greatest id is live. A row outlives its bundle.
CREATE TABLE deployments (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  bundle      TEXT NOT NULL,
  source      TEXT NOT NULL,
  commit_hash TEXT NOT NULL,
  deployed_by TEXT NOT NULL,
  created_at  BIGINT NOT NULL,
  is_rollback BOOLEAN NOT NULL,
  previous_id BIGINT NOT NULL -- the deployment that a rollback restores, or zero
);
CREATE INDEX deployments_by_bundle ON deployments (bundle, id);

-- The target of dir, if its path contains a symbolic link.
ALTER TABLE dags ADD COLUMN resolved_dir TEXT NOT NULL DEFAULT '';

-- A partition_name is empty where there is no partition. partition_start is Go's zero time without a period.
ALTER TABLE runs ADD COLUMN partition_name TEXT NOT NULL DEFAULT '';
ALTER TABLE asset_events ADD COLUMN partition_name TEXT NOT NULL DEFAULT '';
ALTER TABLE asset_events ADD COLUMN logical_date BIGINT;
ALTER TABLE asset_links ADD COLUMN partitioning TEXT; -- JSON, as the dag declares it
UPDATE asset_events SET logical_date = (SELECT r.logical_date FROM runs r
  WHERE r.dag_id = asset_events.dag_id AND r.run_id = asset_events.run_id);

-- The latest event of each partition of an asset. Retention keeps that event.
CREATE TABLE asset_partitions (
  uri             TEXT NOT NULL,
  partition_start BIGINT NOT NULL,
  partition_name  TEXT NOT NULL,
  event           BIGINT NOT NULL,
  updated_at      BIGINT NOT NULL,
  PRIMARY KEY (uri, partition_start, partition_name)
) WITHOUT ROWID;
CREATE INDEX asset_partitions_by_event ON asset_partitions (event);

-- Each partition of a dag that has had an input event or a run. A row outlives its run.
CREATE TABLE dag_partitions (
  dag_id          TEXT NOT NULL REFERENCES dags (dag_id) ON DELETE CASCADE,
  partition_start BIGINT NOT NULL,
  partition_name  TEXT NOT NULL,
  state           TEXT NOT NULL,   -- 'waiting', 'ready' or 'started'
  run             BIGINT NOT NULL, -- its latest run, or zero
  input_event     BIGINT NOT NULL, -- the greatest event id among the inputs of that run
  PRIMARY KEY (dag_id, partition_start, partition_name)
) WITHOUT ROWID;
-- Unless it has every column, SQLite prefers to scan all the partitions of a dag.
CREATE INDEX dag_partitions_by_state ON dag_partitions (state, dag_id, partition_start, partition_name, run, input_event);

-- The events that the run of a partition reads: the latest of each input partition, when the run was created.
CREATE TABLE run_inputs (
  run   BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  event BIGINT NOT NULL,
  PRIMARY KEY (run, event)
) WITHOUT ROWID;
CREATE INDEX run_inputs_by_event ON run_inputs (event);

-- The team that owns the dag under the server's access file, or empty.
ALTER TABLE dags ADD COLUMN team TEXT NOT NULL DEFAULT '';

-- The browser sessions of OpenID Connect users, who have no row in users.
CREATE TABLE oidc_sessions (
  hash        TEXT PRIMARY KEY,
  user_name   TEXT NOT NULL,
  group_names TEXT, -- JSON
  expires_at  BIGINT NOT NULL
);

-- What the served source says about the pool, as JSON. NULL if no file declares it.
ALTER TABLE pools ADD COLUMN declaration TEXT;

-- The starts in the latest period of each pool that has a rate. A local run's pool has no row in pools.
CREATE TABLE pool_starts (
  pool       TEXT NOT NULL,
  started_at BIGINT NOT NULL
);
CREATE INDEX pool_starts_by_time ON pool_starts (pool, started_at);

-- The ticks that `overlap` has skipped, as JSON.
ALTER TABLE dags ADD COLUMN skipped_ticks TEXT;

-- The encrypted JSON object of the params that are secrets, which the column params has masked.
ALTER TABLE runs ADD COLUMN sealed_params BYTEA;
ALTER TABLE backfill_dates ADD COLUMN sealed_params BYTEA;

-- The assets for which a dag declares a freshness.
CREATE TABLE asset_freshness (
  dag_id         TEXT NOT NULL REFERENCES dags (dag_id) ON DELETE CASCADE,
  uri            TEXT NOT NULL,
  freshness      BIGINT NOT NULL, -- nanoseconds
  declared_at    BIGINT NOT NULL,
  notified_event BIGINT NOT NULL, -- the asset's latest event when the dag last ran its on_late hooks, or -1
  PRIMARY KEY (dag_id, uri)
);
CREATE INDEX asset_freshness_by_uri ON asset_freshness (uri);

CREATE TABLE rebuilds (
  id              INTEGER PRIMARY KEY AUTOINCREMENT,
  uri             TEXT NOT NULL,
  first_partition TEXT NOT NULL,
  last_partition  TEXT NOT NULL,
  upstream        BOOLEAN NOT NULL,
  downstream      BOOLEAN NOT NULL,
  max_active_runs INTEGER NOT NULL,
  paused          BOOLEAN NOT NULL,
  cancelled       BOOLEAN NOT NULL,
  created_at      BIGINT NOT NULL,
  created_by      TEXT NOT NULL,
  completed_at    BIGINT
);

-- One run that a rebuild has planned.
CREATE TABLE rebuild_steps (
  rebuild        BIGINT NOT NULL REFERENCES rebuilds (id) ON DELETE CASCADE,
  step_index     INTEGER NOT NULL,
  dag_id         TEXT NOT NULL,
  partition_name TEXT NOT NULL, -- empty if the dag is not partitioned
  logical_date   BIGINT,
  state          TEXT NOT NULL,
  run_id         TEXT NOT NULL, -- empty until the step starts
  message        TEXT NOT NULL,
  blocker_count  INTEGER NOT NULL, -- the unfinished steps that have this one in their dependents
  dependents     TEXT, -- JSON: step indexes
  PRIMARY KEY (rebuild, step_index)
);
CREATE INDEX rebuild_steps_by_state ON rebuild_steps (rebuild, state, dag_id, blocker_count, step_index);
CREATE INDEX rebuild_steps_by_partition ON rebuild_steps (dag_id, partition_name, state);

-- The iteration of the loop in which the try started, or zero outside a loop.
ALTER TABLE tries ADD COLUMN iteration INTEGER NOT NULL DEFAULT 0;

-- The watchers of the assets that each dag names. watcher_id is a digest of uri and name.
CREATE TABLE dag_watchers (
  dag_id     TEXT NOT NULL REFERENCES dags (dag_id) ON DELETE CASCADE,
  watcher_id TEXT NOT NULL,
  uri        TEXT NOT NULL,
  name       TEXT NOT NULL,
  PRIMARY KEY (dag_id, watcher_id)
);

CREATE TABLE watcher_statuses (
  watcher_id    TEXT PRIMARY KEY,
  state         TEXT NOT NULL,
  changed_at    BIGINT,
  message       TEXT NOT NULL,
  log_tail      TEXT NOT NULL,
  last_event_at BIGINT,
  last_digest   TEXT NOT NULL
);

-- The list elements that each watcher has posted. A row is committed with its event, and outlives it.
CREATE TABLE watcher_results (
  watcher_id TEXT NOT NULL,
  digest     TEXT NOT NULL,
  PRIMARY KEY (watcher_id, digest)
);

CREATE TABLE webhooks (
  name                   TEXT PRIMARY KEY,
  uri                    TEXT NOT NULL, -- one of uri and dag_id is empty
  dag_id                 TEXT NOT NULL,
  ignores_unknown_fields BOOLEAN NOT NULL,
  secret_name            TEXT NOT NULL, -- one of secret_name and token_hash is empty
  token_hash             TEXT NOT NULL,
  created_by             TEXT NOT NULL,
  created_at             BIGINT NOT NULL
);

-- The deliveries that had an idempotency key. A row is committed with its event or run, and outlives it.
CREATE TABLE webhook_receipts (
  webhook     TEXT NOT NULL,
  key_digest  TEXT NOT NULL,
  body_digest TEXT NOT NULL,
  event_id    BIGINT NOT NULL,
  dag_id      TEXT NOT NULL,
  run_id      TEXT NOT NULL,
  created_at  BIGINT NOT NULL,
  PRIMARY KEY (webhook, key_digest)
);

-- For an event of an asset alias, the asset that its producer updated through the alias.
CREATE TABLE alias_events (
  event BIGINT NOT NULL REFERENCES asset_events (id) ON DELETE CASCADE,
  uri   TEXT NOT NULL,
  PRIMARY KEY (event)
);
CREATE INDEX alias_events_by_uri ON alias_events (uri);

CREATE TABLE favorites (
  user_name TEXT NOT NULL,
  dag_id    TEXT NOT NULL REFERENCES dags (dag_id) ON DELETE CASCADE,
  PRIMARY KEY (dag_id, user_name)
);

-- The tasks that a clear or a mark changed, in the format of the column task.
ALTER TABLE audit ADD COLUMN affected_tasks TEXT NOT NULL DEFAULT '';
CREATE INDEX audit_by_run ON audit (run_id, id);
CREATE INDEX audit_by_user ON audit (user_name, id);
CREATE INDEX audit_by_operation ON audit (operation, id);
CREATE INDEX audit_by_time ON audit (at);

CREATE INDEX dags_by_next_run ON dags (next_run_at, dag_id) WHERE next_run_at IS NOT NULL;

-- Each time that a version became the live version of its dag.
CREATE TABLE activations (
  id               INTEGER PRIMARY KEY AUTOINCREMENT,
  dag_id           TEXT NOT NULL,
  hash             TEXT NOT NULL REFERENCES versions (hash) ON DELETE CASCADE,
  previous_version TEXT NOT NULL, -- empty for the first; it may have been deleted
  activated_at     BIGINT NOT NULL
);
CREATE INDEX activations_by_dag ON activations (dag_id, id);
CREATE INDEX activations_by_hash ON activations (hash, id);

-- Schema 1 has only the order in which versions were first seen, which includes those of local runs, and the live one.
INSERT INTO activations (dag_id, hash, previous_version, activated_at)
SELECT v.dag_id, v.hash, COALESCE(LAG(v.hash) OVER (PARTITION BY v.dag_id ORDER BY v.number), ''), v.created_at
FROM versions v JOIN dags d ON d.dag_id = v.dag_id
WHERE v.hash = d.version OR EXISTS (SELECT 1 FROM runs WHERE version = v.hash AND origin = '')
  OR NOT EXISTS (SELECT 1 FROM runs WHERE version = v.hash)
ORDER BY v.dag_id, v.number;
INSERT INTO activations (dag_id, hash, previous_version, activated_at)
SELECT d.dag_id, d.version, a.hash, d.loaded_at FROM dags d JOIN activations a ON a.dag_id = d.dag_id
WHERE a.hash <> d.version AND a.id = (SELECT MAX(l.id) FROM activations l WHERE l.dag_id = d.dag_id);
