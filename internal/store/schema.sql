-- Version 1, for SQLite and PostgreSQL alike. Times are Unix microseconds.

-- One row. The generation grows whenever a translation is evicted.
CREATE TABLE sluice_store (
  version    BIGINT NOT NULL,
  generation BIGINT NOT NULL
);

CREATE TABLE sluice_translations (
  id            TEXT PRIMARY KEY,
  created       BIGINT NOT NULL,
  used          BIGINT NOT NULL,
  database_name TEXT NOT NULL,
  body          TEXT NOT NULL
);
CREATE INDEX sluice_translations_used ON sluice_translations (used);

CREATE TABLE sluice_leases (
  id      TEXT PRIMARY KEY,
  holder  TEXT NOT NULL,
  expires BIGINT NOT NULL
);

CREATE TABLE sluice_traces (
  id        TEXT PRIMARY KEY,
  created   BIGINT NOT NULL,
  user_name TEXT NOT NULL,
  database_name TEXT NOT NULL,
  subject   TEXT NOT NULL,
  flagged   BOOLEAN NOT NULL,
  body      TEXT NOT NULL
);
CREATE INDEX sluice_traces_created ON sluice_traces (created);
CREATE INDEX sluice_traces_subject ON sluice_traces (subject);

CREATE TABLE sluice_feedback (
  id        TEXT PRIMARY KEY,
  created   BIGINT NOT NULL,
  user_name TEXT NOT NULL,
  database_name TEXT NOT NULL,
  subject   TEXT NOT NULL,
  flagged   BOOLEAN NOT NULL,
  body      TEXT NOT NULL
);
CREATE INDEX sluice_feedback_created ON sluice_feedback (created);
CREATE INDEX sluice_feedback_subject ON sluice_feedback (subject);

-- due is when the user's allowance of model calls will be full again.
CREATE TABLE sluice_rates (
  user_name TEXT PRIMARY KEY,
  due       BIGINT NOT NULL
);

CREATE TABLE sluice_spend (
  user_name TEXT NOT NULL,
  day       TEXT NOT NULL,
  dollars   DOUBLE PRECISION NOT NULL,
  PRIMARY KEY (user_name, day)
);

CREATE TABLE sluice_counts (
  name  TEXT PRIMARY KEY,
  total BIGINT NOT NULL
);

CREATE TABLE sluice_vectors (
  id      TEXT PRIMARY KEY,
  created BIGINT NOT NULL,
  vector  BYTEA NOT NULL
);

-- Messages between instances, kept for a few seconds.
CREATE TABLE sluice_messages (
  id      TEXT PRIMARY KEY,
  created BIGINT NOT NULL,
  body    TEXT NOT NULL
);
