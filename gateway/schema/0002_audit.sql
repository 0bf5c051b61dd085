-- +goose Up
-- Entries that are committed, and have yet to get their place in the chain.
CREATE TABLE audit_pending (
    id    TEXT PRIMARY KEY,
    -- reins.v1.AuditEntry, and a keyed hash of it
    entry BYTEA NOT NULL,
    mac   BYTEA NOT NULL
);

CREATE TABLE audit (
    seq         BIGINT PRIMARY KEY,
    -- The latest time of any entry so far, so that it can be searched without an index.
    at          BIGINT NOT NULL,
    -- Its own time, if that is well before at.
    late        BIGINT,
    kind        SMALLINT NOT NULL,
    run_id      TEXT NOT NULL,
    approval_id TEXT NOT NULL,
    hash        BYTEA NOT NULL,
    -- reins.v1.AuditEntry
    entry       BYTEA NOT NULL
);
CREATE INDEX audit_by_run ON audit (run_id, seq) WHERE run_id <> '';
-- An ordinary command is in none of these.
CREATE INDEX audit_by_approval ON audit (approval_id) WHERE approval_id <> '';
CREATE INDEX audit_late ON audit (late) WHERE late IS NOT NULL;
CREATE INDEX audit_uncommon ON audit (seq) WHERE kind > 2;

-- The chain's two ends, signed.
CREATE TABLE audit_ends (
    name   TEXT PRIMARY KEY,
    seq    BIGINT NOT NULL,
    signed BYTEA NOT NULL
);

-- The ids of the entries that the approver has delivered.
CREATE TABLE audit_receipts (
    id TEXT PRIMARY KEY,
    at BIGINT NOT NULL
);

-- Each policy file as the log last saw it, one setting a line.
CREATE TABLE audit_policies (
    name     TEXT PRIMARY KEY,
    settings TEXT NOT NULL
);
