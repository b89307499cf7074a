-- Background work, from when it is accepted until its run stops.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, -- the order of arrival
    kind TEXT NOT NULL,
    name TEXT NOT NULL, -- of its trigger, else of its tool
    keeper INTEGER NOT NULL, -- while this owner lives, only it may claim the job; 0 for anyone
    key TEXT NOT NULL,
    width INTEGER, -- how many of its lane may run at once, unless a trigger's `overlap` says
    run_id TEXT NOT NULL, -- made beforehand: after a crash, that run says whether the job began
    is_first INTEGER NOT NULL DEFAULT 0, -- set on the oldest waiting job of each lane
    owner INTEGER, -- once claimed
    work TEXT NOT NULL,
    UNIQUE (kind, name, key)
);
CREATE INDEX jobs_waiting ON jobs (kind, name, keeper) WHERE owner IS NULL;
CREATE INDEX jobs_first ON jobs (kind) WHERE is_first;
CREATE INDEX jobs_claimed ON jobs (run_id) WHERE owner IS NOT NULL;

-- How often something was seen lately: an event's key, or a loop among triggers.
CREATE TABLE tallies (key TEXT PRIMARY KEY, count INTEGER NOT NULL, since TEXT NOT NULL) WITHOUT ROWID;

-- Who holds each lock, and who waits for it, in order. A row counts for as long as its run has not ended.
CREATE TABLE locks (name TEXT NOT NULL, run_id TEXT NOT NULL, is_held INTEGER NOT NULL);

-- What a tool's sources were at its last success. `key` stands for its patterns.
CREATE TABLE fingerprints (tool_name TEXT NOT NULL, key TEXT NOT NULL, fingerprint TEXT NOT NULL, digests TEXT NOT NULL,
    PRIMARY KEY (tool_name, key));

-- The runs that have begun, and have not yet done their `finally`.
CREATE TABLE owed_cleanups (run_id TEXT NOT NULL, cid TEXT NOT NULL);

-- These two and `whole_output` are sealed: JSON with a reference in place of each secret.
ALTER TABLE runs ADD COLUMN whole_scope TEXT; -- where `scope` had to be masked
ALTER TABLE runs ADD COLUMN bookmarks TEXT; -- of a parked run: where its executor stood

ALTER TABLE watched_files ADD COLUMN identity INTEGER; -- stands for its inode and time of birth

-- Where the cursor stood before the clock went far back.
ALTER TABLE triggers ADD COLUMN left_at TEXT;

-- Format 1 left some fields out of `preview`.
ALTER TABLE approvals ADD COLUMN is_abridged INTEGER NOT NULL DEFAULT 0;
UPDATE approvals SET is_abridged = 1;
CREATE INDEX approvals_undecided ON approvals (expires_at) WHERE decision IS NULL;

-- A run that waits for nothing is first written as running.
DROP TRIGGER run_added;
CREATE TRIGGER run_added AFTER INSERT ON runs BEGIN
    INSERT INTO run_counts VALUES (new.tool_name, 1) ON CONFLICT DO UPDATE SET runs = runs + 1;
    INSERT INTO changes VALUES (NULL, new.run_id, 'queued', new.queued_at);
    INSERT INTO changes SELECT NULL, new.run_id, new.status, new.changed_at WHERE new.status = 'running';
    DELETE FROM changes WHERE id <= last_insert_rowid() - 10000;
END;

-- Open slots and pending events become jobs. One whose run was recorded has had its turn.
UPDATE slots SET state = iif(run_id IN (SELECT run_id FROM runs), 'running', 'waiting') WHERE state = 'starting';
UPDATE slots SET run_id = NULL WHERE state = 'waiting';
UPDATE slots SET state = 'ran' WHERE state = 'running'
    AND NOT EXISTS (SELECT 1 FROM runs WHERE run_id = slots.run_id AND status IN ('queued', 'running'));
INSERT INTO jobs (kind, name, keeper, key, run_id, owner, work)
SELECT iif(is_catch_up, 'catch_up', 'slot'), trigger_name, 0, scheduled_for,
       coalesce(run_id, lower(hex(randomblob(8)))), iif(state = 'running', owner, NULL), json_quote(scheduled_for)
FROM slots WHERE state IN ('waiting', 'running') ORDER BY scheduled_for, trigger_name;

INSERT OR IGNORE INTO tallies SELECT key, 1, created_at FROM events WHERE key IS NOT NULL;
INSERT INTO jobs (kind, name, keeper, key, width, run_id, work)
SELECT iif(trigger_name IS NULL, 'unaddressed', 'event'), coalesce(trigger_name, 'any'), 0, id, 1,
       coalesce(run_id, lower(hex(randomblob(8)))),
       json_object('name', name, 'created_at', created_at, 'payload', payload || '',
                   'causes', json_object('event_depth', depth + (trigger_name IS NOT NULL)))
FROM events WHERE NOT EXISTS (SELECT 1 FROM runs WHERE run_id = events.run_id) ORDER BY id;
UPDATE jobs SET is_first = 1 WHERE id IN (SELECT min(id) FROM jobs WHERE owner IS NULL GROUP BY kind, name);

-- Without these two, a scheduler of format 1 that is still running can start nothing.
DROP TABLE events;
DROP INDEX slots_open;
