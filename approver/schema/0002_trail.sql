-- +goose Up
-- Audit entries that the gateway has yet to confirm.
CREATE TABLE trail (
    id      TEXT PRIMARY KEY,
    refusal BOOLEAN NOT NULL,
    -- reins.v1.AuditEntry
    entry   BYTEA NOT NULL
);
