-- +goose Up
CREATE TABLE reviewer_denials (
    agent_id TEXT PRIMARY KEY,
    in_a_row BIGINT NOT NULL
);
