-- What each tree has read of the journal: `note:`, `chat:` or `card:` and an id, or `days:` and what they held.
CREATE TABLE run_sources (
    cid TEXT NOT NULL REFERENCES runs (run_id) ON DELETE CASCADE,
    source TEXT NOT NULL,
    PRIMARY KEY (cid, source)
) WITHOUT ROWID;

-- Trees that hold text which has since become private. No model and no remote client gets their texts.
CREATE TABLE withheld_trees (cid TEXT PRIMARY KEY REFERENCES runs (run_id) ON DELETE CASCADE) WITHOUT ROWID;
