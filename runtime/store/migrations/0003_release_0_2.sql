-- At most one row, by which a server's retention detects a jump of the clock.
CREATE TABLE retention_clock (
  checked_at BIGINT NOT NULL,
  delay_ns   BIGINT NOT NULL
);

-- If it is set, body is a Snappy block. upto counts the bytes of the text.
ALTER TABLE log_chunks ADD COLUMN is_compressed BOOLEAN NOT NULL DEFAULT FALSE;

-- The few runs that were created before they were due.
CREATE INDEX runs_delayed ON runs (dag_id, run_after) WHERE run_after > created_at;
