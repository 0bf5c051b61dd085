-- +goose Up
CREATE TABLE grants (
    approval_id TEXT PRIMARY KEY,
    pool        TEXT NOT NULL,
    expires_at  BIGINT NOT NULL,
    -- reins.v1.Grant
    signed      BYTEA NOT NULL
);
CREATE INDEX grants_by_pool ON grants (pool);
