-- +goose Up
-- A row is written before a message is first sent, and goes once the message shows the request's end.
CREATE TABLE chat_messages (
    -- A hash of the place, since a webhook's URL may hold a secret.
    target      TEXT NOT NULL,
    approval_id TEXT NOT NULL,
    -- reins.v1.Approval, brief and redacted. A resolved request no longer has the values that redacting needs.
    summary     BYTEA NOT NULL,
    -- The service's id of the message, or '' until it is known.
    ref         TEXT NOT NULL,
    -- The stage of the request that the message shows.
    stage       TEXT NOT NULL,
    -- The service asked for nothing to be sent to this target until then.
    quiet_until BIGINT NOT NULL,
    keep_until  BIGINT NOT NULL,
    PRIMARY KEY (target, approval_id)
);

-- The signed callbacks that were taken, for as long as their signatures are good.
CREATE TABLE chat_callbacks (
    id         TEXT PRIMARY KEY,
    keep_until BIGINT NOT NULL
);
