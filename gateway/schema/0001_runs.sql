-- +goose Up
CREATE TABLE runs (
    id           TEXT PRIMARY KEY,
    agent_id     TEXT NOT NULL,
    host_id      TEXT NOT NULL DEFAULT '',
    -- 0 unfinished, 1 finished, 2 output expired, 3 key expired too
    stage        SMALLINT NOT NULL,
    ended_at     BIGINT,
    -- An idempotency or resume key, and a keyed hash of its request.
    retry_key    TEXT,
    request_hash BYTEA,
    -- Set only for sessions.
    listed_until BIGINT,
    -- The last poll: its key, where it began and where it ended.
    poll_key     TEXT NOT NULL DEFAULT '',
    poll_from    BIGINT NOT NULL DEFAULT 0,
    poll_cursor  BIGINT NOT NULL DEFAULT 0,
    collected    BOOLEAN NOT NULL DEFAULT FALSE,
    forgotten    BOOLEAN NOT NULL DEFAULT FALSE,
    -- reins.v1.RunRecord
    record       BYTEA NOT NULL,
    -- reins.v1.Capture
    capture      BYTEA
);
-- In this order a run that ends stays on the same page.
CREATE INDEX runs_by_stage ON runs (stage DESC, ended_at);
CREATE UNIQUE INDEX runs_by_key ON runs (agent_id, retry_key) WHERE retry_key IS NOT NULL;
CREATE INDEX runs_listed ON runs (agent_id, listed_until) WHERE listed_until IS NOT NULL;

CREATE TABLE events (
    seq         BIGINT PRIMARY KEY,
    agent_id    TEXT NOT NULL,
    session_key TEXT NOT NULL,
    run_id      TEXT NOT NULL,
    -- 0 the run ended, 1 it asked for approval, 2 its request was resolved
    kind        SMALLINT NOT NULL,
    created_at  BIGINT NOT NULL
);
CREATE INDEX events_by_agent ON events (agent_id, seq);

CREATE TABLE tokens (
    id          TEXT PRIMARY KEY,
    secret_hash BYTEA NOT NULL UNIQUE,
    -- reins.v1.Token
    token       BYTEA NOT NULL
);

CREATE TABLE conversations (
    agent_id    TEXT NOT NULL,
    session_key TEXT NOT NULL,
    -- reins.v1.Conversation
    settings    BYTEA NOT NULL,
    PRIMARY KEY (agent_id, session_key)
);

CREATE TABLE members (
    id     TEXT PRIMARY KEY,
    -- reins.v1.Member
    member BYTEA NOT NULL,
    -- The part of a reins.v1.Member that a node brings when it connects. It is apart so that it can't undo a change.
    seen   BYTEA
);

CREATE TABLE invitations (
    id          TEXT PRIMARY KEY,
    secret_hash BYTEA NOT NULL UNIQUE,
    expires_at  BIGINT NOT NULL,
    -- reins.v1.Invitation
    invitation  BYTEA NOT NULL
);
