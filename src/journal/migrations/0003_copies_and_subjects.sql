-- More counts as private now, so everything is judged again.
UPDATE mirror SET rules = NULL, fingerprint = NULL;
INSERT OR IGNORE INTO unscreened SELECT entry_id FROM note_revisions UNION SELECT entry_id FROM private_notes;
ALTER TABLE mirror_files ADD COLUMN is_private INTEGER NOT NULL DEFAULT 0;

-- Private chats. `private_messages` also has the whole text of each message that has lost its comments.

CREATE TABLE private_chats (session_id TEXT NOT NULL UNIQUE, title TEXT, summary TEXT, id INTEGER PRIMARY KEY);
CREATE TABLE private_messages (
    session_id TEXT NOT NULL, role TEXT, content TEXT, date TEXT, created_at TEXT, import_key TEXT, id INTEGER PRIMARY KEY
);
CREATE INDEX private_messages_by_key ON private_messages (session_id, import_key);

CREATE VIEW private_and_other_chats AS
SELECT * FROM private_chats UNION ALL SELECT * FROM chats WHERE session_id NOT IN (SELECT session_id FROM private_chats);

CREATE VIEW private_and_other_messages AS
SELECT * FROM private_messages UNION ALL SELECT * FROM messages WHERE id NOT IN (SELECT id FROM private_messages);

CREATE TABLE unscreened_chats (session_id TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO unscreened_chats SELECT session_id FROM chats;

CREATE TRIGGER chat_to_screen AFTER INSERT ON chats BEGIN
    INSERT INTO unscreened_chats VALUES (new.session_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER chat_to_rescreen AFTER UPDATE OF session_id, title ON chats BEGIN
    INSERT INTO unscreened_chats VALUES (new.session_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER message_to_screen AFTER INSERT ON messages BEGIN
    INSERT INTO unscreened_chats VALUES (new.session_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER message_to_rescreen AFTER UPDATE ON messages BEGIN
    INSERT INTO unscreened_chats VALUES (new.session_id) ON CONFLICT DO NOTHING;
END;

-- What the notes that tools wrote were made from. `run:` names each tree that wrote one, and `first:` the one that began it.
CREATE TABLE note_sources (entry_id TEXT, source TEXT, PRIMARY KEY (entry_id, source)) WITHOUT ROWID;
CREATE INDEX notes_by_source ON note_sources (source);
CREATE INDEX cards_by_source ON card_sources (source);

-- The notes that are private because of what they were made from.
CREATE TABLE taken_notes (entry_id TEXT PRIMARY KEY) WITHOUT ROWID;

-- Digests of the sentences of private texts, and of those that were cut from shared notes.
CREATE TABLE sentences (digest INTEGER, is_private INTEGER, source TEXT, PRIMARY KEY (digest, is_private, source)) WITHOUT ROWID;
CREATE INDEX sentences_by_source ON sentences (source, is_private);

-- The text was cut from the source and is in a private one. Only words show that, so it stops no run.
ALTER TABLE withdrawals ADD COLUMN is_moved INTEGER NOT NULL DEFAULT 0;

-- The names under which runs read a file that has moved since.
CREATE TABLE former_names (source TEXT, former TEXT, PRIMARY KEY (source, former)) WITHOUT ROWID;

-- For a forgotten file's name: which file had it, or '' once none has. NULL until the next look.
ALTER TABLE forgotten ADD COLUMN file TEXT;

-- The folders that `backup` wrote, for `forget` to name.
CREATE TABLE backups (folder TEXT PRIMARY KEY) WITHOUT ROWID;

-- The note that each imported file became, by the digest of the file's path and its day. `supplied` lists digests of the
-- tags and properties that the file gave it.
CREATE TABLE imported_files (digest TEXT PRIMARY KEY, entry_id TEXT NOT NULL, supplied TEXT NOT NULL) WITHOUT ROWID;

-- Cards get a subject. An id still ends in its day, and is as it was where there is no subject.

DROP VIEW private_and_other_cards;

CREATE TABLE new_cards (
    card_id TEXT GENERATED ALWAYS AS (tool_name || ':' || card_type || ':' || iif(subject = '', '', subject || ':') || date)
        STORED UNIQUE ON CONFLICT REPLACE,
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
    subject TEXT NOT NULL ON CONFLICT REPLACE DEFAULT ''
        CONSTRAINT "a card's subject must be one line of at most 100 characters" CHECK (length(subject) <= 100 AND instr(subject, char(10)) = 0),
    UNIQUE (date, tool_name, card_type, subject) ON CONFLICT REPLACE
);
INSERT INTO new_cards (tool_name, card_type, date, content, created_at, read_at)
SELECT tool_name, card_type, date, content, created_at, read_at FROM cards;
DROP TABLE cards;
ALTER TABLE new_cards RENAME TO cards;
ALTER TABLE private_cards ADD COLUMN subject TEXT NOT NULL DEFAULT '';

CREATE VIEW private_and_other_cards AS
SELECT * FROM cards UNION ALL SELECT * FROM private_cards WHERE card_id NOT IN (SELECT card_id FROM cards);

-- It is set while `card_revisions` has no row for that text, whose id would give its subject away.
ALTER TABLE private_card_revisions ADD COLUMN created_at TEXT;
DROP VIEW private_and_other_card_revisions;
CREATE VIEW private_and_other_card_revisions AS
SELECT card_id, revision, iif(private.created_at IS NULL, coalesce(private.content, shared.content), shared.content) AS content, shared.created_at
FROM card_revisions AS shared LEFT JOIN private_card_revisions AS private USING (card_id, revision)
UNION ALL SELECT * FROM private_card_revisions WHERE created_at IS NOT NULL;

CREATE TRIGGER card_added AFTER INSERT ON cards BEGIN
    INSERT INTO card_revisions (card_id, revision, content)
    SELECT new.card_id, (SELECT ifnull(max(revision), 0) + 1 FROM card_revisions WHERE card_id = new.card_id), new.content
    WHERE new.content IS NOT (SELECT content FROM card_revisions WHERE card_id = new.card_id ORDER BY revision DESC LIMIT 1);
    INSERT INTO outbox (name, payload) VALUES ('card.written', json_object(
        'card_id', new.card_id, 'tool_name', new.tool_name, 'card_type', new.card_type, 'date', new.date, 'subject', new.subject));
END;

CREATE TRIGGER card_changed AFTER UPDATE OF tool_name, card_type, subject, date, content ON cards BEGIN
    SELECT RAISE(ABORT, 'a card''s tool, type, subject and date cannot change: write a new card') WHERE new.card_id <> old.card_id;
    UPDATE cards SET read_at = NULL WHERE card_id = new.card_id;
    INSERT INTO card_revisions (card_id, revision, content)
    SELECT new.card_id, (SELECT ifnull(max(revision), 0) + 1 FROM card_revisions WHERE card_id = new.card_id), new.content
    WHERE new.content <> old.content;
    INSERT INTO outbox (name, payload) VALUES ('card.written', json_object(
        'card_id', new.card_id, 'tool_name', new.tool_name, 'card_type', new.card_type, 'date', new.date, 'subject', new.subject));
END;
