-- The rules live here, in constraints and triggers, so that they hold for users' SQL and in the sqlite3
-- shell alike. For the shell's sake no trigger or view calls a function of ours. A constraint's name is
-- the message that a user sees.

-- Notes

CREATE TABLE notes (
    entry_id TEXT NOT NULL UNIQUE DEFAULT (lower(hex(randomblob(6)))),
    date TEXT NOT NULL DEFAULT CURRENT_DATE
        CONSTRAINT "a note's date must be a day such as 2026-03-25" CHECK (date IS date(date, '+0 days')),
    content TEXT NOT NULL
        CONSTRAINT "a note cannot be empty" CHECK (trim(content, char(9, 10, 13, 32)) <> ''),
    entry_type TEXT NOT NULL DEFAULT 'text'
        CONSTRAINT "entry_type must be text or voice" CHECK (entry_type IN ('text', 'voice')),
    tags TEXT NOT NULL DEFAULT '[]'
        CONSTRAINT "tags must be a JSON list" CHECK (json_valid(tags) AND json_type(tags) = 'array'),
    metadata TEXT NOT NULL DEFAULT '{}'
        CONSTRAINT "metadata must be a JSON object" CHECK (json_valid(metadata) AND json_type(metadata) = 'object'),
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', CURRENT_TIMESTAMP)),
    id INTEGER PRIMARY KEY AUTOINCREMENT
);
CREATE INDEX notes_by_date ON notes (date, created_at);

-- Every text that a note has had, the present one too: a text is saved as it arrives, so no way of
-- removing a row can lose it. Revision 1 of a voice note is its raw transcription.
CREATE TABLE note_revisions (
    entry_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    date TEXT NOT NULL,
    content TEXT NOT NULL,
    entry_type TEXT NOT NULL,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', CURRENT_TIMESTAMP)),
    PRIMARY KEY (entry_id, revision)
);

CREATE VIRTUAL TABLE notes_search USING fts5 (
    content, tags, content = notes, content_rowid = id, tokenize = 'porter unicode61 remove_diacritics 2'
);

-- Ids that start with `file:` belong to the mirror, which alone writes them and keeps no revisions.
CREATE TRIGGER note_added AFTER INSERT ON notes BEGIN
    SELECT RAISE(ABORT, 'a note mirrored from notes_dir is read-only: edit its file')
    WHERE new.entry_id GLOB 'file:*' AND NOT (SELECT is_writing FROM mirror);
    INSERT INTO notes_search (rowid, content, tags) VALUES (new.id, new.content, new.tags);
    INSERT INTO outbox (name, payload)
    SELECT column1, json_object('entry_id', new.entry_id, 'date', new.date, 'entry_type', new.entry_type, 'tags', json(new.tags))
    FROM (VALUES ('note.created'), ('note.transcription_complete'))
    WHERE (column1 = 'note.created' OR new.entry_type = 'voice')
        AND NOT EXISTS (SELECT 1 FROM note_revisions WHERE entry_id = new.entry_id);
    INSERT INTO note_revisions (entry_id, revision, date, content, entry_type)
    SELECT new.entry_id, (SELECT count(*) + 1 FROM note_revisions WHERE entry_id = new.entry_id), new.date, new.content, new.entry_type
    WHERE new.entry_id NOT GLOB 'file:*';
END;

CREATE TRIGGER note_changed AFTER UPDATE ON notes BEGIN
    SELECT RAISE(ABORT, 'a note mirrored from notes_dir is read-only: edit its file')
    WHERE old.entry_id GLOB 'file:*' AND NOT (SELECT is_writing FROM mirror);
    SELECT RAISE(ABORT, 'a note''s entry_id cannot change') WHERE new.entry_id <> old.entry_id;
    INSERT INTO notes_search (notes_search, rowid, content, tags) VALUES ('delete', old.id, old.content, old.tags);
    INSERT INTO notes_search (rowid, content, tags) VALUES (new.id, new.content, new.tags);
    INSERT INTO note_revisions (entry_id, revision, date, content, entry_type)
    SELECT new.entry_id, (SELECT count(*) + 1 FROM note_revisions WHERE entry_id = new.entry_id), new.date, new.content, new.entry_type
    WHERE new.entry_id NOT GLOB 'file:*' AND new.content <> old.content;
END;

CREATE TRIGGER note_removed AFTER DELETE ON notes BEGIN
    SELECT RAISE(ABORT, 'a note mirrored from notes_dir is read-only: edit its file')
    WHERE old.entry_id GLOB 'file:*' AND NOT (SELECT is_writing FROM mirror);
    INSERT INTO notes_search (notes_search, rowid, content, tags) VALUES ('delete', old.id, old.content, old.tags);
END;

-- The mirror of notes_dir

CREATE TABLE mirror (folder TEXT, fingerprint TEXT, is_writing INTEGER NOT NULL);
INSERT INTO mirror (is_writing) VALUES (0);

-- Every Markdown file last seen, also those that hold no note. A NULL stamp means "read it again".
CREATE TABLE mirror_files (path TEXT PRIMARY KEY, stamp INTEGER) WITHOUT ROWID;

-- Chats

CREATE TABLE chats (
    session_id TEXT NOT NULL UNIQUE,
    title TEXT,
    summary TEXT,
    id INTEGER PRIMARY KEY AUTOINCREMENT
);

CREATE TABLE messages (
    session_id TEXT NOT NULL REFERENCES chats (session_id),
    role TEXT NOT NULL,
    content TEXT NOT NULL,
    date TEXT NOT NULL DEFAULT CURRENT_DATE
        CONSTRAINT "a message's date must be a day such as 2026-03-25" CHECK (date IS date(date, '+0 days')),
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', CURRENT_TIMESTAMP)),
    -- What an import knows the message by, so that importing again adds only what is new.
    import_key TEXT,
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    UNIQUE (session_id, import_key)
);
CREATE INDEX messages_by_date ON messages (date, session_id);

-- `version` is that of chat_days when the summary's messages were read.
CREATE TABLE chat_summaries (
    session_id TEXT NOT NULL,
    date TEXT NOT NULL,
    summary TEXT NOT NULL
        CONSTRAINT "a summary cannot be empty" CHECK (trim(summary, char(9, 10, 13, 32)) <> ''),
    version TEXT,
    PRIMARY KEY (session_id, date) ON CONFLICT REPLACE
);

-- One row per chat and day. `summary` is NULL unless it was made from the messages as they are now.
CREATE VIEW chat_days AS
SELECT days.*, chats.title, chat_summaries.summary
FROM (
    SELECT date, session_id, count(*) AS message_count, min(created_at) AS started_at,
        count(*) || '-' || max(id) || '-' || sum(length(content)) AS version
    FROM messages GROUP BY date, session_id
) AS days
JOIN chats USING (session_id)
LEFT JOIN chat_summaries USING (session_id, date, version);

CREATE TRIGGER summary_added AFTER INSERT ON chat_summaries BEGIN
    UPDATE chats SET summary = (SELECT summary FROM chat_summaries WHERE session_id = new.session_id ORDER BY date DESC LIMIT 1)
    WHERE session_id = new.session_id;
END;

CREATE TRIGGER summary_changed AFTER UPDATE OF summary ON chat_summaries BEGIN
    UPDATE chats SET summary = (SELECT summary FROM chat_summaries WHERE session_id = new.session_id ORDER BY date DESC LIMIT 1)
    WHERE session_id = new.session_id;
END;

CREATE VIRTUAL TABLE chats_search USING fts5 (
    title, summary, content = chats, content_rowid = id, tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE TRIGGER chat_added AFTER INSERT ON chats BEGIN
    INSERT INTO chats_search (rowid, title, summary) VALUES (new.id, new.title, new.summary);
END;

CREATE TRIGGER chat_changed AFTER UPDATE ON chats BEGIN
    INSERT INTO chats_search (chats_search, rowid, title, summary) VALUES ('delete', old.id, old.title, old.summary);
    INSERT INTO chats_search (rowid, title, summary) VALUES (new.id, new.title, new.summary);
END;

CREATE TRIGGER chat_removed AFTER DELETE ON chats BEGIN
    INSERT INTO chats_search (chats_search, rowid, title, summary) VALUES ('delete', old.id, old.title, old.summary);
END;

CREATE VIRTUAL TABLE messages_search USING fts5 (
    content, content = messages, content_rowid = id, tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE TRIGGER message_added AFTER INSERT ON messages BEGIN
    INSERT INTO chats (session_id) SELECT new.session_id WHERE NOT EXISTS (SELECT 1 FROM chats WHERE session_id = new.session_id);
    INSERT INTO messages_search (rowid, content) VALUES (new.id, new.content);
END;

CREATE TRIGGER message_changed AFTER UPDATE ON messages BEGIN
    INSERT INTO messages_search (messages_search, rowid, content) VALUES ('delete', old.id, old.content);
    INSERT INTO messages_search (rowid, content) VALUES (new.id, new.content);
    UPDATE chat_summaries SET version = NULL WHERE session_id = old.session_id AND date = old.date;
END;

CREATE TRIGGER message_removed AFTER DELETE ON messages BEGIN
    INSERT INTO messages_search (messages_search, rowid, content) VALUES ('delete', old.id, old.content);
END;

-- Cards. A plain INSERT of a card that exists is a rewrite.

CREATE TABLE cards (
    card_id TEXT GENERATED ALWAYS AS (tool_name || ':' || card_type || ':' || date) STORED UNIQUE ON CONFLICT REPLACE,
    -- The one use of a function of ours: in the shell, where no tool is running, name the tool.
    tool_name TEXT NOT NULL DEFAULT (root_tool()),
    card_type TEXT NOT NULL DEFAULT 'reflection'
        CONSTRAINT "card_type cannot be empty or contain a colon" CHECK (trim(card_type) <> '' AND instr(card_type, ':') = 0),
    date TEXT NOT NULL DEFAULT CURRENT_DATE
        CONSTRAINT "a card's date must be a day such as 2026-03-25" CHECK (date IS date(date, '+0 days')),
    content TEXT NOT NULL
        CONSTRAINT "a card's content cannot be empty" CHECK (trim(content, char(9, 10, 13, 32)) <> ''),
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', CURRENT_TIMESTAMP)),
    read_at TEXT,
    UNIQUE (date, tool_name, card_type) ON CONFLICT REPLACE
);

-- Every text that a card has had, the present one too.
CREATE TABLE card_revisions (
    card_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    content TEXT NOT NULL,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', CURRENT_TIMESTAMP)),
    PRIMARY KEY (card_id, revision)
);

CREATE TRIGGER card_added AFTER INSERT ON cards BEGIN
    INSERT INTO card_revisions (card_id, revision, content)
    SELECT new.card_id, (SELECT count(*) + 1 FROM card_revisions WHERE card_id = new.card_id), new.content
    WHERE new.content IS NOT (SELECT content FROM card_revisions WHERE card_id = new.card_id ORDER BY revision DESC LIMIT 1);
    INSERT INTO outbox (name, payload) VALUES ('card.written',
        json_object('card_id', new.card_id, 'tool_name', new.tool_name, 'card_type', new.card_type, 'date', new.date));
END;

CREATE TRIGGER card_changed AFTER UPDATE OF tool_name, card_type, date, content ON cards BEGIN
    SELECT RAISE(ABORT, 'a card''s tool, type and date cannot change: write a new card') WHERE new.card_id <> old.card_id;
    UPDATE cards SET read_at = NULL WHERE card_id = new.card_id;
    INSERT INTO card_revisions (card_id, revision, content)
    SELECT new.card_id, (SELECT count(*) + 1 FROM card_revisions WHERE card_id = new.card_id), new.content
    WHERE new.content <> old.content;
    INSERT INTO outbox (name, payload) VALUES ('card.written',
        json_object('card_id', new.card_id, 'tool_name', new.tool_name, 'card_type', new.card_type, 'date', new.date));
END;

-- Events, written in the transaction that causes them and removed once the graph has them.

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
    name TEXT NOT NULL,
    payload TEXT NOT NULL,
    depth INTEGER NOT NULL DEFAULT 0
);
