-- The blocks of shared files that can be referred to, and the references. A note's own text never holds another's block,
-- so a block that becomes private is gone from every note at once.
CREATE TABLE blocks (entry_id TEXT, key TEXT, text TEXT NOT NULL, PRIMARY KEY (entry_id, key)) WITHOUT ROWID;
CREATE INDEX blocks_by_key ON blocks (key);
CREATE TABLE block_references (entry_id TEXT, written TEXT, key TEXT NOT NULL, PRIMARY KEY (entry_id, written)) WITHOUT ROWID;

CREATE VIEW notes_and_blocks AS
SELECT *, (SELECT json_group_object(written, text) FROM block_references JOIN blocks USING (key)
           WHERE block_references.entry_id = notes.entry_id) AS blocks
FROM notes;

-- The files are read again, for their blocks and for days in other languages. Words are folded in a new way.
UPDATE mirror SET rules = NULL, fingerprint = NULL;
INSERT OR IGNORE INTO unindexed SELECT source FROM search_documents;
