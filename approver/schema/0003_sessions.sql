-- +goose Up
CREATE TABLE links (
    secret_hash BYTEA PRIMARY KEY,
    expires_at  BIGINT NOT NULL,
    used        BOOLEAN NOT NULL DEFAULT FALSE,
    -- reins.v1.Person
    person      BYTEA NOT NULL
);

-- The certificate's key is derived from what the browser holds, and is stored nowhere.
CREATE TABLE sessions (
    proof_hash  BYTEA PRIMARY KEY,
    cookie_hash BYTEA NOT NULL,
    expires_at  BIGINT NOT NULL,
    certificate BYTEA NOT NULL,
    -- reins.v1.Person
    person      BYTEA NOT NULL
);
