-- +goose Up
CREATE TABLE approvals (
    id          TEXT PRIMARY KEY,
    run_id      TEXT NOT NULL UNIQUE,
    -- NULL while it is pending.
    resolved_at BIGINT,
    -- reins.v1.Approval
    approval    BYTEA NOT NULL,
    -- reins.v1.Ticket
    ticket      BYTEA
);
CREATE INDEX approvals_by_resolution ON approvals (resolved_at);
