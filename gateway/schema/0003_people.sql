-- +goose Up
CREATE TABLE sign_in_codes (
    code_hash  BYTEA PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    -- reins.v1.Person
    person     BYTEA NOT NULL
);

-- A row stays after its sign-out, so that its ID token can't be used again.
CREATE TABLE sign_ins (
    id         TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    ended      BOOLEAN NOT NULL DEFAULT FALSE,
    -- reins.v1.Person
    person     BYTEA NOT NULL
);
