-- Times are microseconds since 1970 in UTC.

CREATE TABLE users (
  name       TEXT PRIMARY KEY,
  role       TEXT NOT NULL,
  password   TEXT NOT NULL, -- its hash
  created_at BIGINT NOT NULL
);

-- API tokens and browser sessions.
CREATE TABLE tokens (
  hash       TEXT PRIMARY KEY,
  id         TEXT NOT NULL UNIQUE,
  user_name  TEXT NOT NULL REFERENCES users (name) ON DELETE CASCADE,
  kind       TEXT NOT NULL,
  name       TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  expires_at BIGINT
);
CREATE INDEX tokens_by_user ON tokens (user_name, kind);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);

CREATE TABLE audit (
  id        INTEGER PRIMARY KEY AUTOINCREMENT,
  at        BIGINT NOT NULL,
  user_name TEXT NOT NULL,
  via       TEXT NOT NULL,
  address   TEXT NOT NULL,
  operation TEXT NOT NULL,
  dag_id    TEXT NOT NULL,
  run_id    TEXT NOT NULL,
  task      TEXT NOT NULL,
  name      TEXT NOT NULL,
  detail    TEXT NOT NULL
);
CREATE INDEX audit_by_dag ON audit (dag_id, id);

-- Variables, secrets and connections, encrypted with a key that is not stored here.
CREATE TABLE vault (
  kind   TEXT NOT NULL,
  name   TEXT NOT NULL,
  sealed BYTEA NOT NULL,
  PRIMARY KEY (kind, name)
);

CREATE TABLE sources (
  hash TEXT PRIMARY KEY,
  body TEXT NOT NULL
);

CREATE TABLE versions (
  hash       TEXT PRIMARY KEY,
  dag_id     TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  number     INTEGER NOT NULL,
  sources    TEXT NOT NULL, -- JSON: the hash of the text of each path
  ir         TEXT NOT NULL
);
CREATE INDEX versions_by_dag ON versions (dag_id, number);

-- Each task that a version of a dag has had, to list instances by their task.
CREATE TABLE dag_tasks (
  task   TEXT NOT NULL,
  dag_id TEXT NOT NULL,
  PRIMARY KEY (task, dag_id)
) WITHOUT ROWID;

CREATE TABLE runs (
  id             INTEGER PRIMARY KEY AUTOINCREMENT,
  dag_id         TEXT NOT NULL,
  run_id         TEXT NOT NULL,
  origin         TEXT NOT NULL, -- the file of a local run, else empty
  run_type       TEXT NOT NULL,
  version        TEXT NOT NULL REFERENCES versions (hash),
  dir            TEXT NOT NULL,
  timezone       TEXT NOT NULL,
  logical_date   BIGINT NOT NULL,
  interval_start BIGINT,
  interval_end   BIGINT,
  run_after      BIGINT,
  created_at     BIGINT NOT NULL,
  only_tasks     TEXT,          -- JSON
  given_params   TEXT,          -- JSON
  owner          TEXT NOT NULL,
  triggered_by   TEXT NOT NULL,
  backfill       BIGINT NOT NULL, -- zero for none
  state          TEXT NOT NULL, -- these five repeat parts of status, to filter and sort by
  done           BOOLEAN NOT NULL,
  late           BOOLEAN NOT NULL DEFAULT FALSE,
  started_at     BIGINT,
  ended_at       BIGINT,
  status         TEXT,          -- JSON
  note           TEXT NOT NULL,
  params         TEXT,
  UNIQUE (dag_id, run_id)
);
CREATE INDEX runs_by_dag ON runs (dag_id, id);
CREATE INDEX runs_by_date ON runs (dag_id, origin, logical_date);
CREATE INDEX runs_unfinished ON runs (dag_id, origin, state, backfill, logical_date) WHERE NOT done;
CREATE INDEX runs_by_state ON runs (state, id);
CREATE INDEX runs_by_version ON runs (version);
CREATE INDEX runs_by_backfill ON runs (backfill, state) WHERE backfill <> 0;
CREATE INDEX runs_late ON runs (id) WHERE late;
CREATE INDEX runs_by_logical_date ON runs (logical_date);
CREATE INDEX runs_by_run_after ON runs (run_after);

-- The attempts that have gone to a queue, until their results are recorded.
CREATE TABLE claims (
  attempt   TEXT PRIMARY KEY,
  run       BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  worker    TEXT NOT NULL,
  process   TEXT NOT NULL,
  holder    TEXT NOT NULL,
  runner    TEXT NOT NULL,
  log_start BIGINT NOT NULL
);

CREATE TABLE join_tokens (
  id         TEXT PRIMARY KEY,
  queue      TEXT NOT NULL,
  hash       TEXT NOT NULL,
  created_at BIGINT NOT NULL
);

-- Its one row says which of several servers schedules.
CREATE TABLE lease (
  epoch       BIGINT NOT NULL,
  url         TEXT NOT NULL,
  certificate BYTEA,
  expires_at  BIGINT NOT NULL
);
INSERT INTO lease (epoch, url, expires_at) VALUES (0, '', 0);

-- Logs, where several servers must read them. Beside SQLite they are files.
CREATE TABLE log_chunks (
  run       BYTEA NOT NULL,
  task      BYTEA NOT NULL,
  map_index INTEGER NOT NULL,
  try       INTEGER NOT NULL,
  upto      BIGINT NOT NULL, -- the size of the log with this chunk
  body      BYTEA NOT NULL,
  PRIMARY KEY (run, task, map_index, try, upto)
);

CREATE TABLE instances (
  run        BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  task       TEXT NOT NULL,
  map_index  INTEGER NOT NULL,
  hook       TEXT NOT NULL,
  state      TEXT NOT NULL,
  try        INTEGER NOT NULL,
  started_at BIGINT,
  detail     TEXT, -- JSON
  PRIMARY KEY (run, task, map_index, hook)
) WITHOUT ROWID;
CREATE INDEX instances_by_state ON instances (state, run) WHERE state <> 'success';

-- A row is written when its try ends, and never changes. The large columns come last.
CREATE TABLE tries (
  run           BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  task          TEXT NOT NULL,
  map_index     INTEGER NOT NULL,
  hook          TEXT NOT NULL,
  try           INTEGER NOT NULL,
  state         TEXT NOT NULL,
  cause         TEXT NOT NULL,
  started_at    BIGINT,
  ended_at      BIGINT,
  cached        BOOLEAN NOT NULL,
  label         TEXT NOT NULL,
  message       TEXT NOT NULL,
  rendered      TEXT, -- JSON
  output        TEXT,
  sealed_output BYTEA,
  PRIMARY KEY (run, task, map_index, hook, try)
);

CREATE TABLE expansions (
  run         BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  mapped      TEXT NOT NULL, -- the id of a task or group
  axes        TEXT,
  sealed_axes BYTEA,
  PRIMARY KEY (run, mapped)
);

-- The outputs of tasks that read previous_output. They outlive their runs.
CREATE TABLE watermarks (
  dag_id        TEXT NOT NULL,
  origin        TEXT NOT NULL,
  task          TEXT NOT NULL,
  map_index     INTEGER NOT NULL,
  logical_date  BIGINT NOT NULL,
  run           BIGINT NOT NULL,
  element       TEXT NOT NULL,
  output        TEXT,
  sealed_output BYTEA,
  PRIMARY KEY (dag_id, origin, task, map_index, logical_date, run)
);
CREATE INDEX watermarks_by_element ON watermarks (dag_id, origin, task, element, logical_date, run);

CREATE TABLE cache (
  origin        TEXT NOT NULL,
  dag_id        TEXT NOT NULL,
  task          TEXT NOT NULL,
  cache_key     TEXT NOT NULL,
  run_id        TEXT NOT NULL,
  created_at    BIGINT NOT NULL,
  choice        TEXT, -- JSON
  halt          BOOLEAN NOT NULL,
  output        TEXT,
  sealed_output BYTEA,
  PRIMARY KEY (origin, dag_id, task, cache_key)
);
CREATE INDEX cache_by_age ON cache (origin, dag_id, task, created_at);

-- The dags of the served folder. A row outlives its file, as stale.
CREATE TABLE dags (
  dag_id          TEXT PRIMARY KEY,
  file            TEXT NOT NULL,
  dir             TEXT NOT NULL,
  version         TEXT NOT NULL,
  stale           BOOLEAN NOT NULL,
  paused          BOOLEAN NOT NULL,
  loaded_at       BIGINT NOT NULL,
  due_at          BIGINT, -- when the scheduler must next look at it
  next_run_at     BIGINT, -- repeats a part of next_run, to sort by
  max_active_runs INTEGER NOT NULL,
  owner           TEXT NOT NULL,
  description     TEXT NOT NULL,
  tags            TEXT, -- JSON
  schedule        TEXT, -- JSON
  last_tick       TEXT, -- JSON: the dates of the last run that the schedule made
  next_run        TEXT  -- JSON
);
CREATE INDEX dags_by_file ON dags (file);
CREATE INDEX dags_due ON dags (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE dag_tags (
  dag_id TEXT NOT NULL REFERENCES dags (dag_id) ON DELETE CASCADE,
  tag    TEXT NOT NULL,
  PRIMARY KEY (dag_id, tag)
);
CREATE INDEX dag_tags_by_tag ON dag_tags (tag, dag_id);

CREATE TABLE import_errors (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  file       TEXT NOT NULL UNIQUE,
  created_at BIGINT NOT NULL,
  report     TEXT NOT NULL
);

CREATE TABLE assets (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  uri        TEXT NOT NULL UNIQUE,
  created_at BIGINT NOT NULL
);

CREATE TABLE asset_links (
  dag_id TEXT NOT NULL REFERENCES dags (dag_id) ON DELETE CASCADE,
  task   TEXT NOT NULL, -- the producer; empty if the dag is scheduled on the asset
  uri    TEXT NOT NULL,
  PRIMARY KEY (dag_id, task, uri)
);
CREATE INDEX asset_links_by_uri ON asset_links (uri, task);

CREATE TABLE asset_events (
  id            INTEGER PRIMARY KEY AUTOINCREMENT,
  uri           TEXT NOT NULL,
  created_at    BIGINT NOT NULL,
  dag_id        TEXT NOT NULL, -- these are empty for an event that was posted
  run_id        TEXT NOT NULL,
  task          TEXT NOT NULL,
  map_index     INTEGER NOT NULL,
  posted_by     TEXT NOT NULL,
  output        TEXT,
  sealed_output BYTEA
);
CREATE INDEX asset_events_by_uri ON asset_events (uri, id);
CREATE INDEX asset_events_by_source ON asset_events (dag_id, run_id);

-- An event for each dag that is scheduled on its asset.
CREATE TABLE deliveries (
  event  BIGINT NOT NULL REFERENCES asset_events (id) ON DELETE CASCADE,
  dag_id TEXT NOT NULL REFERENCES dags (dag_id) ON DELETE CASCADE,
  uri    TEXT NOT NULL,
  run    BIGINT REFERENCES runs (id) ON DELETE CASCADE, -- NULL until a run takes it
  PRIMARY KEY (event, dag_id)
);
CREATE INDEX deliveries_by_run ON deliveries (run, dag_id, uri);

CREATE TABLE pools (
  name        TEXT PRIMARY KEY,
  slots       INTEGER NOT NULL,
  description TEXT NOT NULL
);
INSERT INTO pools (name, slots, description) VALUES ('default_pool', 128, 'For the tasks that name no pool');

CREATE TABLE backfills (
  id              INTEGER PRIMARY KEY AUTOINCREMENT,
  dag_id          TEXT NOT NULL,
  from_date       BIGINT NOT NULL,
  to_date         BIGINT NOT NULL,
  max_active_runs INTEGER NOT NULL,
  reprocess       TEXT NOT NULL,
  backwards       BOOLEAN NOT NULL,
  paused          BOOLEAN NOT NULL,
  cancelled       BOOLEAN NOT NULL,
  created_at      BIGINT NOT NULL,
  created_by      TEXT NOT NULL,
  completed_at    BIGINT,
  params          TEXT -- JSON, masked
);
CREATE INDEX backfills_by_dag ON backfills (dag_id, id);

CREATE TABLE approvals (
  run         BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  task        TEXT NOT NULL,
  map_index   INTEGER NOT NULL,
  try         INTEGER NOT NULL,
  question    TEXT NOT NULL,
  choices     TEXT, -- JSON
  asked_at    BIGINT NOT NULL,
  answer      TEXT NOT NULL,
  answered_by TEXT NOT NULL,
  answered_at BIGINT,
  PRIMARY KEY (run, task, map_index, try)
);
