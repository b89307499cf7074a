-- The mirror

-- `rules` stands for the settings that the files were read under, and `exclusions` for those that the
-- journal's own notes were screened under. `template` is the vault's, for daily notes.
ALTER TABLE mirror ADD COLUMN rules TEXT;
ALTER TABLE mirror ADD COLUMN exclusions TEXT NOT NULL DEFAULT '';
ALTER TABLE mirror ADD COLUMN template TEXT NOT NULL DEFAULT '';
UPDATE mirror SET fingerprint = NULL;

-- Why a file holds no daily note, and whether that is a fault.
ALTER TABLE mirror_files ADD COLUMN reason TEXT;
ALTER TABLE mirror_files ADD COLUMN is_fault INTEGER NOT NULL DEFAULT 0;

-- The files of notes_dir that have no day.
CREATE TABLE pages (entry_id TEXT NOT NULL UNIQUE, content TEXT NOT NULL, tags TEXT NOT NULL, metadata TEXT NOT NULL);

-- Privacy. What users' SQL can read holds no private text: that is moved to these tables, which it cannot.

CREATE TABLE private_notes AS SELECT * FROM notes WHERE false;
-- Also those whose copy in note_revisions has lost its comments.
CREATE TABLE private_revisions AS SELECT * FROM note_revisions WHERE false;
CREATE UNIQUE INDEX private_revisions_by_note ON private_revisions (entry_id, revision);
CREATE TABLE private_cards AS SELECT * FROM cards WHERE false;
CREATE TABLE private_card_revisions (card_id TEXT, revision INTEGER, content TEXT, PRIMARY KEY (card_id, revision));

-- What the owner's own commands show: everything, and whole.
CREATE VIEW private_and_other_notes AS
SELECT entry_id, date, coalesce((SELECT content FROM private_revisions WHERE entry_id = notes.entry_id
        AND revision = (SELECT max(revision) FROM note_revisions WHERE entry_id = notes.entry_id)), content) AS content,
    entry_type, tags, metadata, created_at, id FROM notes
UNION ALL SELECT * FROM private_notes
UNION ALL SELECT entry_id, NULL, content, 'text', tags, metadata, NULL, NULL FROM pages;

CREATE VIEW private_and_other_revisions AS
SELECT * FROM private_revisions
UNION ALL SELECT * FROM note_revisions AS shared
WHERE NOT EXISTS (SELECT 1 FROM private_revisions WHERE entry_id = shared.entry_id AND revision = shared.revision);

CREATE VIEW private_and_other_cards AS
SELECT * FROM cards UNION ALL SELECT * FROM private_cards WHERE card_id NOT IN (SELECT card_id FROM cards);

CREATE VIEW private_and_other_card_revisions AS
SELECT card_id, revision, coalesce(private.content, shared.content) AS content, created_at
FROM card_revisions AS shared LEFT JOIN private_card_revisions AS private USING (card_id, revision);

-- The journal's own notes that have changed since they were last looked at for private text.
CREATE TABLE unscreened (entry_id TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO unscreened SELECT DISTINCT entry_id FROM note_revisions;

-- A source is `note:`, `chat:` or `card:` and an id. These have left, and what was made from them has yet to follow.
CREATE TABLE withdrawals (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, text TEXT NOT NULL, is_forgotten INTEGER NOT NULL);

-- Digests of what must not come back: sources, and the text of files.
CREATE TABLE forgotten (digest TEXT PRIMARY KEY) WITHOUT ROWID;

-- What cards were made from

CREATE TABLE card_sources (card_id TEXT, revision INTEGER, source TEXT, PRIMARY KEY (card_id, revision, source)) WITHOUT ROWID;
INSERT INTO card_sources
SELECT card_id, revision, source FROM card_revisions
JOIN (SELECT date, 'note:' || entry_id AS source FROM notes UNION SELECT date, 'chat:' || session_id FROM messages)
    ON date = substr(card_id, -10);

-- The days that a card tells of, as they were when it was made. A NULL version is filled in at the next look.
CREATE TABLE card_days (card_id TEXT NOT NULL, first TEXT NOT NULL, last TEXT NOT NULL, version TEXT);
CREATE INDEX card_days_by_card ON card_days (card_id);
INSERT INTO card_days SELECT card_id, date, date, NULL FROM cards WHERE card_id IN (SELECT card_id FROM card_sources);

-- The files written to cards_dir. `digest` is of the text that was written.
CREATE TABLE card_files (path TEXT PRIMARY KEY, card_id TEXT NOT NULL, revision INTEGER NOT NULL, digest TEXT NOT NULL, is_withheld INTEGER NOT NULL DEFAULT 0);
CREATE INDEX card_files_by_card ON card_files (card_id, revision);

-- Search. A document is a note or a chat. Triggers only say what has changed, and the next search indexes it.

CREATE TABLE unindexed (source TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO unindexed SELECT 'note:' || entry_id FROM notes UNION SELECT 'chat:' || session_id FROM chats;

-- `layout` has two 32-bit numbers for each passage: the word at which it ends, and its day.
CREATE TABLE search_documents (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL UNIQUE, tags TEXT NOT NULL, layout BLOB NOT NULL);

-- One row per document, of words that are stemmed already.
CREATE VIRTUAL TABLE search_words USING fts5 (words, content = '', contentless_delete = 1, tokenize = ascii);
CREATE VIRTUAL TABLE search_positions USING fts5vocab (search_words, instance);

-- `id` is the document's, shifted by 24 bits, plus the passage's number. `digest` is of its text.
CREATE TABLE search_passages (id INTEGER PRIMARY KEY, digest INTEGER NOT NULL, vector BLOB);
CREATE INDEX search_passages_unembedded ON search_passages (id) WHERE vector IS NULL;
-- The signs of all the vectors of a document.
CREATE TABLE search_sketches (id INTEGER PRIMARY KEY, bits BLOB NOT NULL);
CREATE TABLE search_model (name TEXT NOT NULL);
INSERT INTO search_model VALUES ('');

CREATE TRIGGER note_to_index AFTER INSERT ON notes BEGIN
    INSERT INTO unindexed VALUES ('note:' || new.entry_id) ON CONFLICT DO NOTHING;
    INSERT INTO unscreened SELECT new.entry_id WHERE new.entry_id NOT GLOB 'file:*' ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER note_to_reindex AFTER UPDATE ON notes BEGIN
    INSERT INTO unindexed VALUES ('note:' || new.entry_id) ON CONFLICT DO NOTHING;
    INSERT INTO unscreened SELECT new.entry_id WHERE new.entry_id NOT GLOB 'file:*' ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER note_to_unindex AFTER DELETE ON notes BEGIN
    INSERT INTO unindexed VALUES ('note:' || old.entry_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER page_to_index AFTER INSERT ON pages BEGIN
    INSERT INTO unindexed VALUES ('note:' || new.entry_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER page_to_unindex AFTER DELETE ON pages BEGIN
    INSERT INTO unindexed VALUES ('note:' || old.entry_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER chat_to_index AFTER INSERT ON chats BEGIN
    INSERT INTO unindexed VALUES ('chat:' || new.session_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER chat_to_reindex AFTER UPDATE ON chats BEGIN
    INSERT INTO unindexed VALUES ('chat:' || old.session_id), ('chat:' || new.session_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER chat_to_unindex AFTER DELETE ON chats BEGIN
    INSERT INTO unindexed VALUES ('chat:' || old.session_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER message_to_index AFTER INSERT ON messages BEGIN
    INSERT INTO unindexed VALUES ('chat:' || new.session_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER message_to_reindex AFTER UPDATE ON messages BEGIN
    INSERT INTO unindexed VALUES ('chat:' || old.session_id), ('chat:' || new.session_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER message_to_unindex AFTER DELETE ON messages BEGIN
    INSERT INTO unindexed VALUES ('chat:' || old.session_id) ON CONFLICT DO NOTHING;
END;

CREATE INDEX messages_in_order ON messages (session_id, created_at);
