CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE, -- of its text, which is random and is stored nowhere
    scopes TEXT NOT NULL, -- a JSON list
    only TEXT NOT NULL, -- a JSON list
    max_risk TEXT,
    created_at TEXT NOT NULL
) WITHOUT ROWID;

ALTER TABLE runs ADD COLUMN caller TEXT; -- JSON, in a tree that was started through a server
