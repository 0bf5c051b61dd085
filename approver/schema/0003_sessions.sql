-- +goose Up
CREATE TABLE links (
    secret_hash BYTEA PRIMARY KEY,
    name        TEXT NOT NULL,
    expires_at  BIGINT NOT NULL,
    used        BOOLEAN NOT NULL DEFAULT FALSE,
    -- reins.v1.Person
    person      BYTEA NOT NULL
);

-- The certificate's key is derived from what the browser holds, and is stored nowhere.
CREATE TABLE sessions (
    proof_hash  BYTEA PRIMARY KEY,
    cookie_hash BYTEA NOT NULL,
    name        TEXT NOT NULL,
    expires_at  BIGINT NOT NULL,
    certificate BYTEA NOT NULL,
    -- reins.v1.Person
    person      BYTEA NOT NULL
);

CREATE TABLE deciders (
    id          TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    secret_hash BYTEA NOT NULL UNIQUE,
    -- PKIX, DER. NULL until the code is used.
    public_key  BYTEA UNIQUE,
    -- reins.v1.Decider
    decider     BYTEA NOT NULL
);
CREATE UNIQUE INDEX deciders_by_name ON deciders (name) WHERE public_key IS NOT NULL;
